"""Labelled questions, from a BEIR folder or from a team's own table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from churim.core.errors import InputError, error_location
from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.documents.sheets import read_rows
from churim.text.cells import parse_day, parse_list

QUERY_IDS = ("queryid", "qid", "questionid")
QUESTION_NAMES = ("query", "질문", "text", "questions", "질의")
_QUESTION_COLUMNS = {
    "id": (*QUERY_IDS, "번호"),
    "question": QUESTION_NAMES,
    "answer_ids": ("answerid", "docid", "docids", "documentid", "정답문서", "정답", "expected", "answers", "answer"),
    "grade": ("relevance", "label"),
    "page": ("pages", "쪽", "페이지"),
    "quote": ("quotation", "인용문"),
    "tags": ("tag", "태그"),
    "groups": ("group", "그룹"),
    "date": ("asof", "기준일", "날짜"),
    "cited": ("citations", "citation", "citedids"),
    "correct": ("정답여부",),
}
_QRELS_COLUMNS = {"query_id": QUERY_IDS, "corpus_id": ("docid",), "score": ("relevance",)}
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "1", "o", "right", "correct", "예", "맞음", "정답"), True),
    **dict.fromkeys(("false", "no", "n", "0", "x", "wrong", "incorrect", "아니오", "틀림", "오답"), False),
}
_ID_SEPARATORS = ";|\n"  # a comma may be part of a file's name, which only the index can tell


@dataclass(frozen=True)
class Label:
    """`page` and `quote` narrow the answer to a part of the document."""

    id: str
    grade: int = 1
    page: int | None = None
    quote: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", canonical(self.id))

    def found_in(self, passage: Passage) -> bool:
        return (
            canonical(passage.id) == self.id
            and self.page in (None, passage.page)
            and (not self.quote or squeezed(self.quote) in squeezed(passage.text))
        )


@dataclass(frozen=True)
class Question:
    """A label may be given as a bare id. `cited` and `correct` describe another system's answer, if known."""

    id: str
    text: str
    labels: tuple[Label, ...]
    tags: tuple[str, ...] = ()
    groups: tuple[str, ...] | None = None
    as_of: date | None = None
    cited: tuple[str, ...] | None = None
    correct: bool | None = None

    def __post_init__(self) -> None:
        given: Iterable[Label | str] = [self.labels] if isinstance(self.labels, str | Label) else self.labels
        object.__setattr__(self, "labels", tuple(Label(own) if isinstance(own, str) else own for own in given))

    @property
    def answers(self) -> list[Label]:
        return [label for label in self.labels if label.grade > 0]

    def answered_by(self, passage: Passage) -> bool:
        return any(label.found_in(passage) for label in self.answers)


def squeezed(text: str) -> str:
    """A quotation is compared without case and white space, which copying and extraction both disturb."""
    return "".join(canonical(text).casefold().split())


def load_questions(dataset: str | Path, split: str = "test") -> list[Question]:
    path = Path(dataset)
    questions = _beir(path, split) if path.is_dir() else _table(path)
    if not any(question.labels for question in questions):
        raise InputError(f"{path} holds no question with an answer id.")
    return questions


def has_split(dataset: Path, split: str) -> bool:
    return (dataset / "qrels" / f"{split}.tsv").is_file()


def whole_number(value: object, what: str) -> int | None:
    if value is None or not (text := str(value).strip()):
        return None
    if not (match := re.fullmatch(r"(-?\d{1,9})(?:\.0+)?", text)):
        raise InputError(f"{what} {text!r} is not a whole number")
    return int(match[1])


def yes_or_no(value: object, what: str) -> bool | None:
    text = "" if value is None else canonical(str(value)).strip().casefold().removesuffix(".0")
    if text and text not in _TRUTH:
        raise InputError(f"{what} must be yes or no (1 or 0), not {value!r}")
    return _TRUTH.get(text)


def _records(path: Path, columns: dict[str, Any], *required: str) -> list[tuple[int, dict[str, Any]]]:
    with error_location(path):
        return read_rows(path, columns, required)


def _beir(folder: Path, split: str) -> list[Question]:
    qrels = folder / "qrels" / f"{split}.tsv"
    if not has_split(folder, split):
        raise InputError(f"{qrels} is missing. A BEIR folder holds corpus.jsonl, queries.jsonl and qrels/{split}.tsv.")
    labels: dict[str, list[Label]] = {}
    for line, row in _records(qrels, _QRELS_COLUMNS, *_QRELS_COLUMNS):
        with error_location(qrels, line):
            label = Label(row["corpus_id"], whole_number(row["score"], "score") or 0)
        labels.setdefault(canonical(row["query_id"]), []).append(label)
    queries = _records(folder / "queries.jsonl", _QUESTION_COLUMNS, "id", "question")
    by_id = {canonical(str(row["id"])): row for _, row in queries}
    if missing := [name for name in labels if name not in by_id]:
        raise InputError(f"{qrels} names {len(missing)} queries that queries.jsonl lacks, such as {missing[0]!r}.")
    return [
        Question(name, str(by_id[name]["question"]), tuple(own), tuple(parse_list(by_id[name].get("tags"))))
        for name, own in labels.items()
    ]


def _table(path: Path) -> list[Question]:
    """Rows that repeat a question add labels to it."""
    questions: dict[object, Question] = {}
    for line, row in _records(path, _QUESTION_COLUMNS, "question", "answer_ids"):
        with error_location(path, line):
            question = _question(row)
            key = question.id or (question.text, question.groups, question.as_of)
            if (earlier := questions.get(key)) is None:
                questions[key] = replace(question, id=question.id or str(len(questions) + 1))
            elif (earlier.text, earlier.groups, earlier.as_of) != (question.text, question.groups, question.as_of):
                raise InputError(f"the id {question.id!r} already belongs to another question")
            else:
                tags = tuple(dict.fromkeys(earlier.tags + question.tags))
                questions[key] = replace(earlier, labels=earlier.labels + question.labels, tags=tags)
    if len({question.id for question in questions.values()}) < len(questions):
        raise InputError(f"{path}: some questions have an id and some have none.")
    return list(questions.values())


def _question(row: dict[str, Any]) -> Question:
    def cell(name: str) -> str:
        return "" if row.get(name) is None else str(canonical(str(row[name]))).strip()

    if not cell("question"):
        raise InputError("the question is empty")
    grade = whole_number(row.get("grade"), "grade")
    pages = [whole_number(page, "page") for page in parse_list(row.get("page"))] or [None]
    labels = [
        Label(name, 1 if grade is None else grade, page, cell("quote") or None)
        for name in parse_list(row["answer_ids"], _ID_SEPARATORS)
        for page in pages
    ]
    return Question(
        id=cell("id"),
        text=cell("question"),
        labels=tuple(labels),
        tags=tuple(canonical(parse_list(row.get("tags")))),
        groups=tuple(parse_list(row["groups"])) if cell("groups") else None,
        as_of=parse_day(row.get("date"), "date"),
        cited=tuple(canonical(parse_list(row["cited"], _ID_SEPARATORS))) if cell("cited") else None,
        correct=yes_or_no(row.get("correct"), "correct"),
    )
