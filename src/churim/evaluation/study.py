"""Labelled questions joined to the pipeline, corpus or run that they are about."""

import random
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError, error_location
from churim.core.records import Passage
from churim.core.settings import Settings
from churim.core.unicode import canonical
from churim.documents.datasets import all_sound
from churim.documents.readers import read_file
from churim.evaluation.diagnosis import Stored
from churim.evaluation.labels import Question, load_questions
from churim.evaluation.runs import Run, read_run
from churim.pipeline import Pipeline
from churim.protocols import Retriever, Scorer
from churim.rerank.reranker import Reranker

if TYPE_CHECKING:
    from churim.index.store import Index

Progress = Callable[[str, int, int], None]  # the task, done, and in all
_MOST_FROM_A_RUN = 100  # reranked unless a pool is set; runs are often a thousand deep


@dataclass(frozen=True)
class _Given:
    passages: Sequence[Passage]
    name = "run"

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> Sequence[Passage]:
        return self.passages


class Study:
    """`groups`, `as_of` and `where` apply to every question that does not bring its own."""

    def __init__(
        self,
        dataset: str | Path | Sequence[Question],
        index: "Index | None" = None,
        *,
        run: str | Path | Run | None = None,
        reranker: Scorer | Literal["default"] | None = "default",
        retrievers: Sequence[Retriever] = (),
        settings: Settings | None = None,
        groups: Iterable[str] | None = None,
        as_of: date | None = None,
        where: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        **changes: Any,
    ) -> None:
        self.path = Path(dataset) if isinstance(dataset, str | Path) else None
        self.name = self.path.resolve().name if self.path else "questions"
        self._given = () if isinstance(dataset, str | Path) else dataset
        self._corpus = self.path / "corpus.jsonl" if self.path and self.path.is_dir() else None
        self.index, self._retrievers = index, retrievers
        self._run = read_run(Path(run)) if isinstance(run, str | Path) else run
        self._asker = Eligibility.of(groups, as_of or (index.today() if index else date.today()), where)
        self.progress: Progress = progress or (lambda *_: None)
        self.settings = (settings or Settings.load()).with_changes(**changes)
        if self._run and self.settings.pool is None:
            self.settings = self.settings.with_changes(
                pool=max(1, min(_MOST_FROM_A_RUN, max(map(len, self._run.values()))))
            )
        self._reranker = reranker if self.settings.rerank else None
        self.stored: Stored | None = None
        self.notes: list[str] = []
        self.unknown_labels: list[str] = []
        self.unjudged = 0

    def questions(self, split: str = "test", limit: int | None = None) -> list[Question]:
        """The judged questions, checked against the documents. `limit` takes a seeded sample."""
        everyone = load_questions(self.path, split) if self.path else list(self._given)
        questions = [question for question in everyone if question.labels]
        if not questions or (limit is not None and limit < 1):
            raise InputError("There is no question with an answer id to evaluate.")
        self.unjudged += len(everyone) - len(questions)
        if limit and limit < len(questions):
            questions = random.Random(0).sample(questions, limit)
        listed = {passage.id for question in questions for passage in self._listed(question)}
        if self._run and not listed:
            raise InputError(
                f"The run's query ids (such as {next(iter(self._run))!r}) match no question ({questions[0].id!r})."
            )
        named = {label.id for question in questions for label in question.labels}
        found = self._look_up(named | listed | {part for name in named for part in _comma_parts(name)})
        if found is not None:
            self.stored = {**(self.stored or {}), **found}
        known = listed if found is None else found
        questions = [_split_commas(question, known) for question in questions]
        self._check_ids(questions, listed, found)
        return [self._widened(question) for question in questions] if self._run else questions

    def scorer(self, **changes: Any) -> Scorer | None:
        if self._run and not self.stored and not any(p.text for found in self._run.values() for p in found):
            self._note("The run's texts are unknown, so nothing was reranked. Add text to the run, or give an index.")
            return None
        if isinstance(self._reranker, str):
            return Reranker(settings=self.settings.with_changes(**changes))
        return self._reranker

    @property
    def has_run(self) -> bool:
        return self._run is not None

    @property
    def builds_its_scorer(self) -> bool:
        return isinstance(self._reranker, str)

    def pipeline(self, question: Question, scorer: Scorer | None) -> Pipeline:
        if self._run:
            return Pipeline(None, scorer, retrievers=[_Given(self.foreign(question))], settings=self.settings)
        return Pipeline(self.index, scorer, retrievers=self._retrievers, settings=self.settings)

    def eligibility(self, question: Question) -> Eligibility:
        asker = self._asker
        groups = asker.groups if question.groups is None else question.groups
        eligibility = Eligibility.of(groups, question.as_of or asker.as_of, asker.where)
        snapshot = self.index.snapshot() if self.index else None
        return (snapshot.informed(eligibility) if snapshot else eligibility).knowing(self.foreign(question))

    def foreign(self, question: Question) -> list[Passage]:
        """The run's candidates, with the text and access that the corpus holds for them."""
        return [self._filled(passage) for passage in self._listed(question)]

    def answers(self, question: Question) -> list[Passage]:
        """The labelled passages whose text is known."""
        stored = [p for label in question.answers for p, _ in (self.stored or {}).get(label.id, ())]
        return [p for p in stored or self._listed(question) if p.text and question.answered_by(p)]

    def _listed(self, question: Question) -> list[Passage]:
        run: Run = self._run or {}
        return run.get(question.id) or run.get(question.text, [])

    def _filled(self, listed: Passage) -> Passage:
        if not (own := [passage for passage, _ in (self.stored or {}).get(listed.id, ())]):
            return listed
        text = listed.text or "\n".join(p.text for p in own if listed.page is None or p.page in (None, listed.page))
        access = {name: getattr(listed, name) for name in ("allow", "valid_from", "valid_until", "series")}
        missing = {name: value for name, value in access.items() if getattr(own[0], name) is None}
        return replace(own[0], text=text, page=listed.page, score=listed.score, **missing)

    def _look_up(self, ids: set[str]) -> Stored | None:
        if self._corpus and not self.index and (self._run or self._retrievers):
            with error_location(self._corpus):
                documents = all_sound(read_file(self._corpus, self._corpus.name))
                return {name: [(Passage(**vars(own)), None)] for own in documents if (name := canonical(own.id)) in ids}
        if self._corpus and not self.index:
            from churim.index.sync import cached_index, sync

            self.index = cached_index(self._corpus, vectors=self.settings.retrieval != "bm25")
            report = sync(self.index, self._corpus, progress=lambda done, of: self.progress("Indexing", done, of))
            if problem := report.skipped.get(self._corpus.name):
                raise InputError(f"{self._corpus}: {problem}.")
            for name, problem in list(report.skipped.items())[:1]:
                self._note(f"{len(report.skipped)} records of the corpus were skipped, such as {name!r}: {problem}.")
        if not self.index and not self._run and not self._retrievers:
            raise InputError("A file of questions needs the index that it is about (--index), or a run (--run).")
        return look_up(ids, self.index, self._retrievers)

    def _check_ids(self, questions: list[Question], listed: set[str], found: Stored | None) -> None:
        named = dict.fromkeys(label.id for question in questions for label in question.labels)
        if (found is not None or listed) and not any(name in listed or name in (found or ()) for name in named):
            example = f", where ids look like {min(listed)!r}" if listed else ""
            raise InputError(f"No answer id (such as {next(iter(named))!r}) matches any document{example}.")
        if found is None:
            return
        if listed and listed.isdisjoint(found) and not any(p.text for q in questions for p in self._listed(q)):
            raise InputError(f"None of the run's document ids (such as {min(listed)!r}) is in the corpus.")
        if strangers := sorted(listed - set(found)):
            self._note(f"{len(strangers)} of the run's documents are not in the corpus, such as {strangers[0]!r}.")
        if unknown := [name for name in named if name not in found]:
            self.unknown_labels += unknown
            self._note(
                f"Answer ids that name no document, and count as misses: {len(unknown)}, such as {unknown[0]!r}."
            )

    def _widened(self, question: Question) -> Question:
        """A run of whole documents cannot be judged by page, nor one without text by quotation."""
        foreign, labels = self.foreign(question), question.labels
        if foreign and all(passage.page is None for passage in foreign):
            labels = tuple(replace(label, page=None) for label in labels)
        if foreign and not any(passage.text for passage in foreign):
            labels = tuple(replace(label, quote=None) for label in labels)
        if labels != question.labels:
            self._note("The run lacks pages or text, so some narrowed labels were judged by document alone.")
        return replace(question, labels=labels)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def look_up(ids: set[str], index: "Index | None", retrievers: Sequence[Retriever]) -> Stored | None:
    """These documents whoever may see them. `None` if nothing can be asked; a retriever can if it has `look_up`."""
    holders = [own for own in (*retrievers, index and index.existing()) if own and hasattr(own, "look_up")]
    return {name: own for holder in holders for name, own in holder.look_up(ids).items()} if holders else None


def _comma_parts(name: str) -> list[str]:
    return [part.strip() for part in name.split(",") if part.strip()]


def _split_commas(question: Question, known: Container[str]) -> Question:
    """Commas separate ids, unless the whole cell is one."""

    def ids(name: str) -> list[str]:
        return [name] if name in known or not any(part in known for part in _comma_parts(name)) else _comma_parts(name)

    labels = tuple(replace(label, id=name) for label in question.labels for name in ids(label.id))
    cited = question.cited and tuple(name for cell in question.cited for name in [cell, *_comma_parts(cell)])
    return replace(question, labels=labels, cited=cited)
