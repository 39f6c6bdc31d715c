"""Another system's candidates, as a TREC run or JSON Lines."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from churim.core.errors import InputError, error_location
from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.documents.decoding import read_text
from churim.documents.records import from_record
from churim.documents.tables import json_records, looks_like_json, rename, sound, split_lines
from churim.evaluation.labels import QUERY_IDS, whole_number

Run = dict[str, list[Passage]]  # by question id or text; a passage's text is empty where the run gives none

# Only the two ids can hold spaces, so the line is read from both ends.
_TREC_LINE = re.compile(r"\s*(.+?)\s+(?:[Qq]0|0)\s+(.+?)\s+\d+\s+(\S+)\s+\S+\s*")
_ESCAPE = re.compile(r"\s|%(?=[0-9A-Fa-f]{2})")
_OUR_TAG = "churim"
_LINE_FIELDS = {"query_id": QUERY_IDS, "query": ("question",), "candidates": ("hits", "results", "documents", "docids")}
_CANDIDATE_FIELDS = {
    "id": ("docid", "documentid", "corpusid"),
    "text": ("content",),
    "score": (),
    "rank": (),
    "page": (),
}


def read_run(path: Path) -> Run:
    text = read_text(path)
    with error_location(path):
        run = _json(text) if looks_like_json(text) else _trec(text)
        if not run:
            raise InputError("the run is empty")
    return run


def write_run(path: Path, rankings: Mapping[str, Sequence[str]]) -> None:
    """Scores come from rank, so that there are no ties. White space in ids is percent-encoded, as trec_eval needs."""
    lines = [
        f"{_escaped(question)} Q0 {_escaped(name)} {rank} {len(ranking) - rank + 1} {_OUR_TAG}\n"
        for question, ranking in rankings.items()
        for rank, name in enumerate(ranking, 1)
    ]
    path.write_text("".join(lines), encoding="utf-8")


def _escaped(name: str) -> str:
    return _ESCAPE.sub(lambda match: quote(match[0], safe=""), name)


def _trec(text: str) -> Run:
    run: Run = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        if not (match := _TREC_LINE.fullmatch(line)):
            raise InputError(f"line {number} is not 'query Q0 document rank score tag'")
        ours = line.rstrip().endswith(_OUR_TAG)
        question, name = (canonical(unquote(part) if ours else part) for part in match.groups()[:2])
        run.setdefault(question, []).append(Passage(name, "", score=_score(match[3], number)))
    # trec_eval's order: by score and then by id, both descending, whatever the rank column says.
    return {question: sorted(found, key=lambda p: (p.score, p.id), reverse=True) for question, found in run.items()}


def _json(text: str) -> Run:
    """A line is one question with its candidates in order, or one candidate with its rank or score."""
    placed: dict[str, list[tuple[float, Passage]]] = {}
    for number, value in sound(json_records(split_lines(text))):
        fields = rename(value, _LINE_FIELDS) if isinstance(value, dict) else {}
        listed = fields.pop("candidates", None)
        names = [fields.pop("query_id", None), None if listed is None else fields.get("id"), fields.pop("query", None)]
        if (question := next((name for name in names if name is not None), None)) is None:
            raise InputError(f"line {number} has no query_id")
        if not isinstance(listed, list | None):
            raise InputError(f"line {number}: candidates must be a list")
        found = placed.setdefault(canonical(str(question)).strip(), [])
        for item in [fields] if listed is None else listed:
            rank, passage = _candidate(item, number)
            found.append((0 if listed else -(passage.score or 0) if rank is None else rank, passage))
    return {question: [p for _, p in sorted(found, key=lambda pair: pair[0])] for question, found in placed.items()}


def _candidate(item: Any, line: int) -> tuple[int | None, Passage]:
    fields = rename(item, _CANDIDATE_FIELDS) if isinstance(item, dict) else {"id": item}
    if fields.get("id") in (None, ""):
        raise InputError(f"line {line} has a candidate without an id")
    score, rank, page = (fields.pop(name, None) for name in ("score", "rank", "page"))
    passage = Passage(**vars(from_record({"text": ""} | fields, "")), page=whole_number(page, f"line {line}: page"))
    scored = replace(passage, id=canonical(passage.id), score=None if score is None else _score(score, line))
    return whole_number(rank, f"line {line}: rank"), scored


def _score(value: Any, line: int) -> float:
    try:
        if math.isfinite(score := float(value)):
            return score
    except (TypeError, ValueError):
        pass
    raise InputError(f"line {line}: the score {value!r} is not a number")
