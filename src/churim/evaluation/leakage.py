"""Noticing that a model is evaluated on questions that it was trained on."""

from collections.abc import Sequence
from pathlib import Path

from churim.core.cache import digest
from churim.evaluation.labels import Question, squeezed
from churim.runtime.files import ModelFiles

RECORD = "churim_training.json"  # in a trained model's folder


def question_key(question: Question) -> str:
    return digest(squeezed(question.text))[:12]


def leakage_notes(model: str, questions: Sequence[Question]) -> list[str]:
    if not (folder := Path(model).expanduser()).is_dir():
        return []
    trained = set(ModelFiles(model, folder).json(RECORD).get("questions", ()))
    seen = sum(question_key(question) in trained for question in questions)
    return [f"The model was trained on {seen} of these questions, so its figures are too good."] * bool(seen)
