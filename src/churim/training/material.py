"""The questions to train on, and those to report on."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from churim.core.cache import digest
from churim.core.errors import InputError, error_location
from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.documents.sheets import read_rows
from churim.evaluation.labels import QUESTION_NAMES, Label, Question, has_split, squeezed, yes_or_no
from churim.evaluation.runs import Run
from churim.evaluation.study import Study

if TYPE_CHECKING:
    from churim.index.store import Index

FEWEST_QUESTIONS = 20
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 300
_PAIR_COLUMNS = {
    "question": tuple(name for name in QUESTION_NAMES if name != "text"),
    "document": ("passage", "text", "context", "문서", "본문", "내용"),
    "label": ("relevant", "relevance", "score", "레이블", "라벨", "정답여부"),
}


@dataclass(frozen=True)
class Material:
    study: Study
    training: list[Question]
    held_out: list[Question]
    notes: list[str]


def gather_material(
    dataset: Path, index: "Index | None", split: str, report_split: str, limit: int | None, seed: int, **options: Any
) -> Material:
    """No question text is on both sides."""
    if dataset.is_file() and not index and not options.get("run"):
        questions, run = _labelled_pairs(dataset)
        options |= {"run": run, "prior_weight": 0}
        study = Study(questions, **options)
    else:
        study = Study(dataset, index, **options)
    if dataset.is_dir() and split == report_split:
        raise InputError(f"Training on the {split} split and reporting on it would prove nothing. Name two splits.")
    training = study.questions(split)
    if not any(question.answers for question in training):
        raise InputError("No label marks a document as relevant, so there is nothing to learn from.")
    notes = []
    if has_split(dataset, report_split):
        held_out = study.questions(report_split, limit)
        reported = {squeezed(question.text) for question in study.questions(report_split)}
        if overlap := sum(squeezed(question.text) in reported for question in training):
            notes.append(f"{overlap} training questions are also in the {report_split} split, and were not trained on.")
    else:
        texts = sorted({squeezed(question.text) for question in training if question.answers})
        reported = set(random.Random(seed).sample(texts, min(int(len(texts) * _HELD_OUT_SHARE), _MOST_HELD_OUT)))
        held_out = [question for question in training if question.answers and squeezed(question.text) in reported]
    training = [question for question in training if squeezed(question.text) not in reported]
    count = len({squeezed(question.text) for question in training + held_out if question.answers})
    if count < FEWEST_QUESTIONS or not any(question.answers for question in training):
        raise InputError(
            f"Training needs at least {FEWEST_QUESTIONS} different questions with an answer, some of them outside the "
            f"reported split, and a few hundred to help. {dataset} has {count}."
        )
    if limit and limit < len(training):
        training = random.Random(seed).sample(training, limit)
    return Material(study, training, held_out[:limit], notes)


def _labelled_pairs(path: Path) -> tuple[list[Question], Run]:
    """Rows of question, document text and 0/1 label, as questions and the run that holds their documents."""
    labels: dict[str, dict[str, bool]] = {}
    with error_location(path):
        try:
            records = read_rows(path, _PAIR_COLUMNS, _PAIR_COLUMNS)
        except InputError as error:
            raise InputError(f"{error}. Questions with answer ids need their documents: --index or --folder") from error
    for line, row in records:
        with error_location(path, line):
            question, document = (canonical(str(row[name] or "")).strip() for name in ("question", "document"))
            relevant = yes_or_no(row["label"], "label")
            if not question or not document or relevant is None:
                raise InputError("a row needs a question, a document and a label")
            if labels.setdefault(question, {}).setdefault(document, relevant) != relevant:
                raise InputError("this question and document already have the opposite label")
    if len(classes := {relevant for own in labels.values() for relevant in own.values()}) < 2:
        raise InputError(f"{path} has no row labelled {int(True not in classes)}. Training needs both 0 and 1.")
    questions = [
        Question(digest(question), question, tuple(Label(digest(text), int(own[text])) for text in own))
        for question, own in labels.items()
    ]
    # In the order of their hashes, as a file's own order tends to put the answer first.
    run = {digest(q): [Passage(digest(text), text) for text in sorted(own, key=digest)] for q, own in labels.items()}
    return questions, run
