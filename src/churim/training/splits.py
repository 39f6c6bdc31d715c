"""The questions to train on, and those to report on."""

import random
from dataclasses import dataclass
from pathlib import Path

from churim.core.cache import digest
from churim.core.errors import InputError, error_location
from churim.core.records import Passage
from churim.documents.rows import read_rows
from churim.evaluation.dataset import Dataset
from churim.evaluation.labels import QUESTION_COLUMNS, Label, Question, cell_text, yes_or_no
from churim.evaluation.runs import Run

_FEWEST_QUESTIONS = 20
_HELD_OUT_SHARE = 0.25
_MOST_HELD_OUT = 300
_PAIR_COLUMNS = {
    "question": tuple(name for name in QUESTION_COLUMNS if name != "text"),
    "document": ("passage", "text", "context", "문서", "본문", "내용"),
    "label": ("relevant", "relevance", "score", "레이블", "라벨", "정답여부"),
}


@dataclass(frozen=True)
class TrainingSplit:
    """Two sets of questions, with no question's text in both.

    Attributes:
        training: The questions to train on.
        held_out: Those to compare the trained model with its base on.
        notes: What the user should know about the split.
    """

    training: list[Question]
    held_out: list[Question]
    notes: list[str]


def split_for_training(
    dataset: Dataset, split: str | None = None, report_split: str | None = None, limit: int | None = None, seed: int = 0
) -> TrainingSplit:
    """Divides a dataset by its own splits, or else by a seeded sample.

    Args:
        dataset: The labelled questions.
        split: The split to train on. Default: "train" if there is one, and otherwise every question.
        report_split: The split to report on. Default: "test" if there is one, and otherwise a sample.
        limit: The most questions on each side.
        seed: Seeds the samples.
    """
    is_beir = dataset.path is not None and dataset.path.is_dir()
    if split is None and (is_beir or dataset.has_split("train")):
        split = "train"
    if report_split is None and dataset.has_split("test"):
        report_split = "test"
    if split is not None and split == report_split:
        raise InputError(f"Training on the {split} split and reporting on it would prove nothing. Name two splits.")
    questions = [question for question in dataset.questions(split) if question.labels]
    if not any(question.answers for question in questions):
        raise InputError("No label marks a document as relevant, so there is nothing to learn from.")

    notes = []
    if report_split:
        held_out = [question for question in dataset.questions(report_split, limit) if question.labels]
        reported = {question.wording for question in dataset.questions(report_split)}
        overlap = sum(question.wording in reported for question in questions)
        if overlap:
            notes.append(f"{overlap} training questions are also in the {report_split} split, and were not trained on.")
    else:
        wordings = sorted({question.wording for question in questions if question.answers})
        sample_size = min(int(len(wordings) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
        reported = set(random.Random(seed).sample(wordings, sample_size))
        held_out = [question for question in questions if question.answers and question.wording in reported]
    training = [question for question in questions if question.wording not in reported]

    count = len({question.wording for question in training + held_out if question.answers})
    if count < _FEWEST_QUESTIONS or not held_out or not any(question.answers for question in training):
        raise InputError(
            f"Training needs at least {_FEWEST_QUESTIONS} different questions with an answer, some of them outside the "
            f"reported split, and a few hundred to help. The dataset has {count}."
        )
    if limit and limit < len(training):
        training = random.Random(seed).sample(training, limit)
    return TrainingSplit(training, held_out[:limit], notes)


def read_labelled_pairs(path: Path) -> tuple[list[Question], Run]:
    """Reads rows of question, document text and 0/1 label, as questions and the run that holds their documents.

    Args:
        path: The table.
    """
    questions = []
    run: Run = {}
    for text, documents in _read_judgements(path).items():
        labels = tuple(Label(digest(document), int(is_relevant)) for document, is_relevant in documents.items())
        questions.append(Question(digest(text), text, labels))
        # In the order of their hashes, as a file's own order tends to put the answer first.
        run[digest(text)] = [Passage(digest(document), document) for document in sorted(documents, key=digest)]
    return questions, run


def _read_judgements(path: Path) -> dict[str, dict[str, bool]]:
    """For each question's text, whether each document's text is relevant."""
    with error_location(path):
        try:
            rows = read_rows(path, _PAIR_COLUMNS, _PAIR_COLUMNS)
        except InputError as error:
            raise InputError(f"{error}. Questions with answer ids need their documents: --index or --folder") from error
    judgements: dict[str, dict[str, bool]] = {}
    for line, row in rows:
        with error_location(path, line):
            question = cell_text(row["question"])
            document = cell_text(row["document"])
            is_relevant = yes_or_no(row["label"], "label")
            if not question or not document or is_relevant is None:
                raise InputError("a row needs a question, a document and a label")
            documents = judgements.setdefault(question, {})
            if documents.setdefault(document, is_relevant) != is_relevant:
                raise InputError("this question and document already have the opposite label")
    for wanted in (True, False):
        if not any(wanted in documents.values() for documents in judgements.values()):
            raise InputError(f"{path} has no row labelled {int(wanted)}. Training needs both 0 and 1.")
    return judgements
