"""Labelled questions, from a BEIR folder or from a team's own table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from churim.core.cache import digest
from churim.core.errors import InputError, error_location
from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.documents.rows import read_rows
from churim.text.cells import parse_day, parse_list

QUERY_ID_COLUMNS = ("queryid", "qid", "questionid")
QUESTION_COLUMNS = ("query", "질문", "text", "questions", "질의")
_TABLE_COLUMNS = {
    "id": (*QUERY_ID_COLUMNS, "번호"),
    "question": QUESTION_COLUMNS,
    "answer_ids": ("answerid", "docid", "docids", "documentid", "정답문서", "정답", "expected", "answers", "answer"),
    "grade": ("relevance", "label"),
    "page": ("pages", "쪽", "페이지"),
    "quote": ("quotation", "인용문"),
    "tags": ("tag", "태그"),
    "groups": ("group", "그룹"),
    "date": ("asof", "기준일", "날짜"),
    "cited": ("citations", "citation", "citedids"),
    "correct": ("정답여부",),
    "split": (),
}
_QRELS_COLUMNS = {"query_id": QUERY_ID_COLUMNS, "corpus_id": ("docid",), "score": ("relevance",)}
_YES = ("true", "yes", "y", "1", "o", "right", "correct", "예", "맞음", "정답")
_NO = ("false", "no", "n", "0", "x", "wrong", "incorrect", "아니오", "틀림", "오답")
_ID_SEPARATORS = ";|\n"  # a comma may be part of a file's name, which only the index can tell


@dataclass(frozen=True)
class Label:
    """A relevance judgement of one document, or of a part of it.

    Attributes:
        id: The document's id.
        grade: How relevant it is. With 0 it is judged not to be.
        page: Only passages on this page count.
        quote: Only passages that hold these words in their text, title or section count.
    """

    id: str
    grade: int = 1
    page: int | None = None
    quote: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", canonical(self.id))

    @property
    def names_a_passage(self) -> bool:
        """Whether a page or a quotation narrows the label to a part of the document."""
        return bool(self.page or self.quote)

    @property
    def key(self) -> str:
        """How a ranking calls what the label marks: the document's id, with the page and the quotation if any."""
        return f"{self.id}\n{self.page}\n{squeezed(self.quote or '')}" if self.names_a_passage else self.id

    def found_in(self, passage: Passage) -> bool:
        """Returns whether the label applies to a passage.

        Args:
            passage: Any passage.
        """
        if canonical(passage.id) != self.id or self.page not in (None, passage.page):
            return False
        parts = (passage.text, passage.title, *passage.section)
        return not self.quote or any(squeezed(self.quote) in squeezed(part) for part in parts)


@dataclass(frozen=True)
class Question:
    """A query with its relevance judgements.

    Attributes:
        id: Its name in runs and exports.
        text: The query.
        labels: Its judgements. A bare id may be given for a `Label`. With none, the documents hold no answer.
        tags: The slices that it is also reported in.
        groups: The asker's groups, in the place of the evaluation's.
        as_of: The day that it is asked on, in the place of the evaluation's.
        cited: The ids that an answer to it cited, if known.
        correct: Whether that answer was right, if known.
        split: The part of the dataset that it belongs to, such as "train" or "test".
    """

    id: str
    text: str
    labels: tuple[Label, ...]
    tags: tuple[str, ...] = ()
    groups: tuple[str, ...] | None = None
    as_of: date | None = None
    cited: tuple[str, ...] | None = None
    correct: bool | None = None
    split: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", as_labels(self.labels))

    @property
    def answers(self) -> list[Label]:
        """The labels that mark a document as relevant."""
        return [label for label in self.labels if label.grade > 0]

    @property
    def is_unanswerable(self) -> bool:
        """Whether the documents hold no answer, so that a search should return nothing."""
        return not self.labels

    @property
    def names_passages(self) -> bool:
        """Whether an answer is narrowed by a page or a quotation, so that passages are measured and not documents."""
        return any(label.names_a_passage for label in self.answers)

    @property
    def wording(self) -> str:
        """The text without case and white space. Questions that share it stay on one side of a split."""
        return squeezed(self.text)

    @property
    def fingerprint(self) -> str:
        """A hash of the wording, by which a trained model's record names the question without revealing it."""
        return digest(self.wording)[:12]

    def answered_by(self, passage: Passage) -> bool:
        """Returns whether a passage is one of the answers.

        Args:
            passage: Any passage.
        """
        return any(label.found_in(passage) for label in self.answers)


def as_labels(given: Label | str | Iterable[Label | str]) -> tuple[Label, ...]:
    """Returns labels for what a caller may write in their place.

    Args:
        given: One or several labels or document ids.
    """
    items = [given] if isinstance(given, str | Label) else given
    return tuple(Label(item) if isinstance(item, str) else item for item in items)


def squeezed(text: str) -> str:
    """Removes case and white space, which copying and extraction both disturb.

    Args:
        text: A quotation, or the text that it is looked for in.
    """
    return "".join(canonical(text).casefold().split())


def load_questions(dataset: str | Path, split: str | None = None) -> list[Question]:
    """Reads labelled questions.

    Args:
        dataset: A BEIR folder, or a table of questions.
        split: Which of the folder's qrels, or which value of the table's `split` column. Default: a folder's "test",
            and every row of a table.
    """
    path = Path(dataset)
    if path.is_dir():
        questions = _read_beir(path, split or "test")
    else:
        table = _read_table(path)
        with error_location(path):
            questions = in_split(table, split)
    if not questions:
        raise InputError(f"{path} holds no question.")
    return questions


def in_split(questions: Sequence[Question], split: str | None) -> list[Question]:
    """Returns the questions of one split, and refuses a split that has none.

    Args:
        questions: All the questions.
        split: Its name, in any case. `None` takes them all.
    """
    if split is None:
        return list(questions)
    chosen = [question for question in questions if (question.split or "").casefold() == split.casefold()]
    if not chosen:
        splits = sorted({question.split for question in questions if question.split})
        known = f"The splits are {', '.join(splits)}." if splits else "A column called split would name one."
        raise InputError(f"No question is in the split {split!r}. {known}")
    return chosen


def has_split(folder: Path, split: str) -> bool:
    """Returns whether a BEIR folder has judgements for a split.

    Args:
        folder: The folder.
        split: The name of a file in its `qrels`, without the ending.
    """
    return (folder / "qrels" / f"{split}.tsv").is_file()


def whole_number(value: object, what: str) -> int | None:
    """Reads a cell as a whole number, also as a spreadsheet writes it ("2.0"). An empty cell gives `None`.

    Args:
        value: The cell.
        what: The column's name, for the message.
    """
    text = cell_text(value)
    if not text:
        return None
    match = re.fullmatch(r"(-?\d{1,9})(?:\.0+)?", text)
    if not match:
        raise InputError(f"{what} {text!r} is not a whole number")
    return int(match[1])


def yes_or_no(value: object, what: str) -> bool | None:
    """Reads a cell as a truth value, in English or Korean. An empty cell gives `None`.

    Args:
        value: The cell.
        what: The column's name, for the message.
    """
    text = cell_text(value).casefold().removesuffix(".0")
    if not text:
        return None
    if text not in _YES + _NO:
        raise InputError(f"{what} must be yes or no (1 or 0), not {value!r}")
    return text in _YES


def cell_text(value: object) -> str:
    """Returns a cell as normalised text without white space around it.

    Args:
        value: The cell, or `None` for a missing one.
    """
    return "" if value is None else str(canonical(str(value))).strip()


def _read_rows(path: Path, columns: Mapping[str, Any], required: Sequence[str]) -> list[tuple[int, dict[str, Any]]]:
    with error_location(path):
        return read_rows(path, columns, required)


def _read_beir(folder: Path, split: str) -> list[Question]:
    qrels = folder / "qrels" / f"{split}.tsv"
    if not has_split(folder, split):
        raise InputError(f"{qrels} is missing. A BEIR folder holds corpus.jsonl, queries.jsonl and qrels/{split}.tsv.")
    labels: dict[str, list[Label]] = {}
    for line, row in _read_rows(qrels, _QRELS_COLUMNS, list(_QRELS_COLUMNS)):
        with error_location(qrels, line):
            label = Label(row["corpus_id"], whole_number(row["score"], "score") or 0)
        labels.setdefault(canonical(row["query_id"]), []).append(label)

    rows = _read_rows(folder / "queries.jsonl", _TABLE_COLUMNS, ["id", "question"])
    queries = {canonical(str(row["id"])): row for _, row in rows}
    missing = [query_id for query_id in labels if query_id not in queries]
    if missing:
        raise InputError(f"{qrels} names {len(missing)} queries that queries.jsonl lacks, such as {missing[0]!r}.")

    questions = []
    for query_id, judgements in labels.items():
        query = queries[query_id]
        tags = tuple(parse_list(query.get("tags")))
        questions.append(Question(query_id, str(query["question"]), tuple(judgements), tags, split=split))
    return questions


def _read_table(path: Path) -> list[Question]:
    """Rows that repeat a question add labels and tags to it."""
    questions: dict[object, Question] = {}
    for line, row in _read_rows(path, _TABLE_COLUMNS, ["question", "answer_ids"]):
        with error_location(path, line):
            question = _parse_row(row)
            key = question.id or _request(question)
            earlier = questions.get(key)
            if earlier is None:
                questions[key] = replace(question, id=question.id or str(len(questions) + 1))
                continue
            if _request(earlier) != _request(question):
                raise InputError(f"the id {question.id!r} already belongs to another question")
            tags = tuple(dict.fromkeys(earlier.tags + question.tags))
            labels = earlier.labels + question.labels
            questions[key] = replace(earlier, labels=labels, tags=tags, split=earlier.split or question.split)
    if len({question.id for question in questions.values()}) < len(questions):
        raise InputError(f"{path}: some questions have an id and some have none.")
    return list(questions.values())


def _request(question: Question) -> tuple[object, ...]:
    return question.text, question.groups, question.as_of


def _parse_row(row: dict[str, Any]) -> Question:
    def cell(name: str) -> str:
        return cell_text(row.get(name))

    if not cell("question"):
        raise InputError("the question is empty")
    grade = whole_number(row.get("grade"), "grade")
    pages = [whole_number(page, "page") for page in parse_list(row.get("page"))] or [None]
    document_ids = parse_list(row["answer_ids"], _ID_SEPARATORS)
    if not document_ids and (cell("quote") or cell("page")):
        raise InputError("a page or a quotation needs the id of its document")
    labels = [
        Label(document_id, 1 if grade is None else grade, page, cell("quote") or None)
        for document_id in document_ids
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
        split=cell("split").casefold() or None,
    )
