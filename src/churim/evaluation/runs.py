"""Another system's candidates, as a TREC run or JSON Lines."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from churim.access.fields import UnclearField, with_stated_allow
from churim.core.errors import InputError, error_location
from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.documents.decoding import read_text
from churim.documents.records import from_record
from churim.documents.tables import json_records, looks_like_json, rename, sound, split_lines
from churim.evaluation.labels import QUERY_ID_COLUMNS, whole_number

Run = dict[str, list[Passage]]  # by question id or text; a passage's text is empty where the run gives none

# Only the two ids can hold spaces, so the line is read from both ends.
_TREC_LINE = re.compile(r"\s*(?P<query>.+?)\s+(?:[Qq]0|0)\s+(?P<document>.+?)\s+\d+\s+(?P<score>\S+)\s+\S+\s*")
_NEEDS_ESCAPING = re.compile(r"\s|%(?=[0-9A-Fa-f]{2})")
_OUR_TAG = "churim"
_LINE_FIELDS = {
    "query_id": QUERY_ID_COLUMNS,
    "query": ("question",),
    "candidates": ("hits", "results", "documents", "docids"),
}
_CANDIDATE_FIELDS = {
    "id": ("docid", "documentid", "corpusid"),
    "text": ("content",),
    "score": (),
    "rank": (),
    "page": (),
}


def read_run(path: Path) -> Run:
    """Reads each question's candidates, best first.

    Args:
        path: A TREC run, or JSON Lines.
    """
    text = read_text(path)
    with error_location(path):
        run = _parse_json_lines(text) if looks_like_json(text) else _parse_trec(text)
        if not run:
            raise InputError("the run is empty")
    return run


def format_run(rankings: Mapping[str, Sequence[str]]) -> str:
    """Returns a TREC run. Scores come from rank, so there are no ties, and white space in ids is percent-encoded.

    Args:
        rankings: Each question's id, with its documents' ids, best first.
    """
    lines = []
    for question_id, ranking in rankings.items():
        for rank, document_id in enumerate(ranking, 1):
            score = len(ranking) - rank + 1
            lines.append(f"{_escaped(question_id)} Q0 {_escaped(document_id)} {rank} {score} {_OUR_TAG}\n")
    return "".join(lines)


def _escaped(name: str) -> str:
    return _NEEDS_ESCAPING.sub(lambda match: quote(match[0], safe=""), name)


def _parse_trec(text: str) -> Run:
    run: Run = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        match = _TREC_LINE.fullmatch(line)
        if not match:
            raise InputError(f"line {number} is not 'query Q0 document rank score tag'")
        question_id = match["query"]
        document_id = match["document"]
        if line.rstrip().endswith(_OUR_TAG):
            question_id = unquote(question_id)
            document_id = unquote(document_id)
        passage = Passage(canonical(document_id), "", score=_parse_score(match["score"], number))
        run.setdefault(canonical(question_id), []).append(passage)
    for passages in run.values():
        # trec_eval's order: by score and then by id, both descending, whatever the rank column says.
        passages.sort(key=lambda passage: (passage.score, passage.id), reverse=True)
    return run


def _parse_json_lines(text: str) -> Run:
    """A line is one question with its candidates in order, or one candidate with its rank or score."""
    entries: dict[str, list[tuple[float, Passage]]] = {}  # each passage with the key that it is sorted by
    for number, value in sound(json_records(split_lines(text))):
        fields = rename(value, _LINE_FIELDS) if isinstance(value, dict) else {}
        listed = fields.pop("candidates", None)
        question = _pop_question(fields, number, id_is_the_questions=listed is not None)
        found = entries.setdefault(question, [])
        if listed is None:
            rank, passage = _parse_candidate(fields, number)
            found.append((-(passage.score or 0) if rank is None else rank, passage))
        elif isinstance(listed, list):
            found += [(0, _parse_candidate(item, number)[1]) for item in listed]
        else:
            raise InputError(f"line {number}: candidates must be a list")
    return {
        question: [passage for _, passage in sorted(found, key=lambda entry: entry[0])]
        for question, found in entries.items()
    }


def _pop_question(fields: dict[str, Any], line: int, id_is_the_questions: bool) -> str:
    query_id = fields.pop("query_id", None)
    query = fields.pop("query", None)
    line_id = fields.get("id") if id_is_the_questions else None
    for name in (query_id, line_id, query):
        if name is not None:
            return str(canonical(str(name))).strip()
    raise InputError(f"line {line} has no query_id")


def _parse_candidate(item: Any, line: int) -> tuple[int | None, Passage]:
    """Returns the candidate's rank, if it has one, and its passage."""
    fields = rename(item, _CANDIDATE_FIELDS) if isinstance(item, dict) else {"id": item}
    if fields.get("id") in (None, ""):
        raise InputError(f"line {line} has a candidate without an id")
    score = fields.pop("score", None)
    rank = whole_number(fields.pop("rank", None), f"line {line}: rank")
    page = whole_number(fields.pop("page", None), f"line {line}: page")
    try:
        document = with_stated_allow(from_record({"text": ""} | fields, ""))
    except UnclearField as error:
        raise InputError(f"line {line}: {error}. Give the candidate an allow field, which can be public") from error
    passage = Passage(**vars(document), page=page, score=None if score is None else _parse_score(score, line))
    return rank, replace(passage, id=canonical(passage.id))


def _parse_score(value: Any, line: int) -> float:
    try:
        score = float(value)
    except (TypeError, ValueError):
        score = math.nan
    if not math.isfinite(score):
        raise InputError(f"line {line}: the score {value!r} is not a number")
    return score
