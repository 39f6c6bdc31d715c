"""Labelled questions, checked against the documents that they name."""

import random
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

from churim.core.errors import InputError
from churim.evaluation.corpus import Corpus, Stored
from churim.evaluation.labels import Question, has_split, in_split, load_questions


class Dataset:
    """Gives the questions of a split, and notes the labels that cannot be used.

    Attributes:
        path: The BEIR folder or the table. `None` for questions that were given as objects.
        name: How reports call it.
        corpus: The documents that the questions are about.
        unknown_labels: The answer ids that name no document.
    """

    def __init__(self, source: str | Path | Sequence[Question], corpus: Corpus) -> None:
        """Reads nothing yet.

        Args:
            source: A BEIR folder, a table of questions, or the questions themselves.
            corpus: The documents that they are about.
        """
        self.path = Path(source) if isinstance(source, str | Path) else None
        self.name = self.path.resolve().name if self.path else "questions"
        self.corpus = corpus
        self.unknown_labels: list[str] = []
        self._given = () if isinstance(source, str | Path) else source
        self._notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        """What the user should know about the corpus and the labels, each thing once."""
        return list(dict.fromkeys(self.corpus.notes + self._notes))

    def has_split(self, split: str) -> bool:
        """Returns whether any question belongs to a split.

        Args:
            split: Its name, such as "train".
        """
        if self.path and self.path.is_dir():
            return has_split(self.path, split)
        return any((question.split or "").casefold() == split.casefold() for question in self._read(None))

    def questions(self, split: str | None = None, limit: int | None = None) -> list[Question]:
        """Returns the questions, and has the corpus load the documents that they name.

        Args:
            split: Default: a BEIR folder's "test", and otherwise every question.
            limit: Takes a seeded sample of this many.
        """
        if limit is not None and limit < 1:
            raise InputError(f"limit must be at least 1, not {limit}.")
        questions = self._read(split)
        if not questions:
            raise InputError("There is no question to evaluate.")
        if limit and limit < len(questions):
            questions = random.Random(0).sample(questions, limit)

        run = self.corpus.run
        run_ids = {passage.id for question in questions for passage in self.corpus.listed(question)}
        if run and not run_ids:
            example = next(iter(run))
            raise InputError(f"The run's query ids (such as {example!r}) match no question ({questions[0].id!r}).")
        label_ids = {label.id for question in questions for label in question.labels}
        label_parts = {part for label_id in label_ids for part in _comma_parts(label_id)}
        found = self.corpus.load(label_ids | label_parts | run_ids)

        questions = [_split_at_commas(question, run_ids if found is None else found) for question in questions]
        self._check_labels(questions, run_ids, found)
        if run:
            self._check_run(questions, run_ids, found)
            questions = [self._fitted_to_run(question) for question in questions]
        return questions

    def _read(self, split: str | None) -> list[Question]:
        return load_questions(self.path, split) if self.path else in_split(self._given, split)

    def _check_labels(self, questions: Sequence[Question], run_ids: set[str], found: Stored | None) -> None:
        label_ids = list(dict.fromkeys(label.id for question in questions for label in question.labels))
        can_check = found is not None or bool(run_ids)
        if can_check and label_ids and run_ids.union(found or ()).isdisjoint(label_ids):
            example = f", where ids look like {min(run_ids)!r}" if run_ids else ""
            raise InputError(f"No answer id (such as {label_ids[0]!r}) matches any document{example}.")
        unknown = [label_id for label_id in label_ids if found is not None and label_id not in found]
        if unknown:
            self.unknown_labels += unknown
            self._notes.append(
                f"Answer ids that name no document, and count as misses: {len(unknown)}, such as {unknown[0]!r}."
            )

    def _check_run(self, questions: Sequence[Question], run_ids: set[str], found: Stored | None) -> None:
        if found is None:
            return
        brings_text = any(passage.text for question in questions for passage in self.corpus.listed(question))
        if run_ids.isdisjoint(found) and not brings_text:
            raise InputError(f"None of the run's document ids (such as {min(run_ids)!r}) is in the corpus.")
        unknown = sorted(run_ids - set(found))
        if unknown:
            self._notes.append(f"{len(unknown)} of the run's documents are not in the corpus, such as {unknown[0]!r}.")

    def _fitted_to_run(self, question: Question) -> Question:
        """A run of whole documents cannot be judged by page, nor one without text by quotation."""
        candidates = self.corpus.run_candidates(question)
        labels = question.labels
        if candidates and all(passage.page is None for passage in candidates):
            labels = tuple(replace(label, page=None) for label in labels)
        if candidates and not any(passage.text for passage in candidates):
            labels = tuple(replace(label, quote=None) for label in labels)
        if labels != question.labels:
            self._notes.append("The run lacks pages or text, so some narrowed labels were judged by document alone.")
        return replace(question, labels=labels)


def _comma_parts(cell: str) -> list[str]:
    return [part.strip() for part in cell.split(",") if part.strip()]


def _split_at_commas(question: Question, known_ids: Container[str]) -> Question:
    """Commas separate ids, unless the whole cell is one."""

    def ids_in(cell: str) -> list[str]:
        parts = _comma_parts(cell)
        is_a_list = cell not in known_ids and any(part in known_ids for part in parts)
        return parts if is_a_list else [cell]

    labels = tuple(replace(label, id=document_id) for label in question.labels for document_id in ids_in(label.id))
    cited = question.cited and tuple(name for cell in question.cited for name in [cell, *_comma_parts(cell)])
    return replace(question, labels=labels, cited=cited)
