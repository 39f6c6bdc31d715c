"""The cross-encoder as users meet it."""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churim.context.selection import cut
from churim.core.cache import digest
from churim.core.cutoff import Cutoff
from churim.core.errors import ChurimWarning, InputError
from churim.core.records import Document, Hit, Judgement, Passage, checked_query
from churim.core.settings import DEFAULT_RERANKER, Effort, Precision, Settings
from churim.core.trace import Candidate
from churim.documents.records import from_record
from churim.rerank.ordering import check_scorer, put_in_order
from churim.rerank.reading import READING_VERSION, Query, Reading
from churim.runtime.cross_encoder import CrossEncoder
from churim.runtime.scheduler import Task, run_tasks

MAX_CHARACTERS = 5_000_000
_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 5, 200


class Reranker:
    """Safe to share between threads."""

    order_only = False

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        effort: Effort | None = None,
        precision: Precision | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.settings = (settings or Settings.load()).but(
            model=model and str(model), effort=effort, precision=precision
        )
        self.name = self.settings.model
        self._model = CrossEncoder(self.name, self.settings.precision)
        self.identity = digest(self._model.identity, self.settings.effort, READING_VERSION)

    def rerank(
        self,
        query: str,
        documents: Iterable[str | Document | Mapping[str, Any]],
        top_k: int | None = None,
        *,
        cutoff: Cutoff | None = None,
        budget_ms: float | None = None,
    ) -> list[Hit]:
        """Best first. With `budget_ms`, give the documents in their first-stage order: the last may stay unread."""
        started = time.monotonic()
        settings = self.settings.but(cutoff=cutoff, budget_ms=budget_ms)
        check_scorer(self, settings)
        if top_k is not None and (not isinstance(top_k, int | np.integer) or top_k < 0):
            raise InputError(f"top_k must be a whole number from 0, not {top_k!r}.")
        if isinstance(documents, str | Mapping) or not isinstance(documents, Iterable):
            raise InputError("documents must be a list of strings, Documents or records with a text field.")
        pool = [Candidate(_passage(item, place), pool_rank=place + 1) for place, item in enumerate(documents)]
        deadline = None if settings.budget_ms is None else started + settings.budget_ms / 1000
        judgements = self.score(query, [candidate.passage for candidate in pool], deadline)
        ranking = put_in_order(pool, judgements, calibration=settings.calibration)
        return [candidate.hit((candidate.pool_rank or 0) - 1) for candidate in cut(ranking, settings.cutoff, top_k)]

    def predict(self, pairs: Iterable[Sequence[str]]) -> NDArray[np.float32]:
        """As sentence-transformers' `CrossEncoder.predict`, with its truncation and activation. Ignores `effort`."""
        given: list[Any] = list(pairs)
        single = bool(given) and isinstance(given[0], str)
        given = [given] if single else given
        if any(isinstance(pair, str) or len(pair) != 2 or not all(isinstance(t, str) for t in pair) for pair in given):
            raise InputError("predict takes pairs of strings: [(query, text), ...].")
        self._check_texts(*([pair[side] for pair in given] for side in (0, 1)))
        outputs = np.zeros((len(given), self._model.recipe.labels), np.float32)

        def fill(place: int) -> Sequence[Task]:
            outputs[place] = self._model.predict(*given[place])
            return []

        run_tasks([partial(fill, place) for place in range(len(given))])
        scores = outputs[:, 0] if outputs.shape[1] == 1 else outputs
        return scores[0] if single else scores

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> list[Judgement | None]:
        query = checked_query(query)
        self._check_texts([query], [candidate.text for candidate in candidates])
        prepared = Query(self._model, query)
        if prepared.was_cut:
            warnings.warn(f"Only the first {len(prepared.ids)} tokens of the query were read.", ChurimWarning, 3)
        readings: dict[tuple[str, str], Reading] = {}
        for candidate in candidates:
            readings.setdefault((candidate.title, candidate.text), Reading(prepared, candidate, self.settings.effort))
        run_tasks([reading.start for reading in readings.values()], deadline, cancel)
        judgements = {key: reading.judgement() for key, reading in readings.items()}
        return [judgements[candidate.title, candidate.text] for candidate in candidates]

    def _check_texts(self, queries: Sequence[str], texts: Sequence[str]) -> None:
        if (longest := max(map(len, [*queries, *texts]), default=0)) > MAX_CHARACTERS:
            raise InputError(f"A text has {longest:,} characters; the most is {MAX_CHARACTERS:,}. Split it.")
        samples = (" ".join(text[:_SAMPLED_CHARACTERS] for text in own[:_SAMPLED_TEXTS]) for own in (queries, texts))
        if not all(map(self._model.tokenizer.can_read, samples)):
            advice = f" Use a multilingual model, such as {DEFAULT_RERANKER}." * (self.name != DEFAULT_RERANKER)
            message = f"The vocabulary of {self.name} cannot read this text, so its scores mean little.{advice}"
            warnings.warn(message, ChurimWarning, 4)


def _passage(item: object, place: int) -> Passage:
    if isinstance(item, Passage):
        return item
    try:
        return Passage(**vars(item if isinstance(item, Document) else from_record(item, str(place))))
    except InputError as error:
        raise InputError(f"documents[{place}]: {error}") from error
