"""Reranking as users meet it, with any kind of scorer."""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churim.context.selection import cut
from churim.core.cutoff import Cutoff
from churim.core.errors import ChurimWarning, InputError
from churim.core.records import Document, Hit, Passage, checked_query
from churim.core.settings import Settings
from churim.core.trace import Candidate
from churim.documents.records import from_record
from churim.protocols import Scorer, ScoreResult
from churim.rerank.kinds import build_scorer
from churim.rerank.ordering import check_scorer, put_in_order

MAX_CHARACTERS = 5_000_000


class Hits(list[Hit]):
    """The hits of one call to `rerank`, best first, with the scorer's `notes`, `calls` and `tokens`."""

    def __init__(self, hits: Iterable[Hit], scored: ScoreResult) -> None:
        super().__init__(hits)
        self.notes = list(scored.notes)
        self.calls = scored.calls
        self.tokens = scored.tokens


class Reranker:
    """`changes` are fields of `Settings`, such as `effort` and `precision`. Safe to share between threads."""

    def __init__(
        self, model: str | Path | Scorer | None = None, *, settings: Settings | None = None, **changes: Any
    ) -> None:
        named = str(model) if isinstance(model, str | Path) else None
        self.settings = (settings or Settings.load()).with_changes(model=named, **changes)
        self.scorer = build_scorer(self.settings) if model is None or isinstance(model, str | Path) else model
        self.name, self.identity, self.order_only = self.scorer.name, self.scorer.identity, self.scorer.order_only
        self.reads_lists: bool = getattr(self.scorer, "reads_lists", False)

    def rerank(
        self,
        query: str,
        documents: Iterable[str | Document | Mapping[str, Any]],
        top_k: int | None = None,
        *,
        cutoff: Cutoff | None = None,
        budget_ms: float | None = None,
    ) -> Hits:
        """Best first. With `budget_ms`, give the documents in their first-stage order: the last may stay unread."""
        started = time.monotonic()
        settings = self.settings.with_changes(cutoff=cutoff, budget_ms=budget_ms)
        check_scorer(self, settings)
        if top_k is not None and (not isinstance(top_k, int | np.integer) or top_k < 0):
            raise InputError(f"top_k must be a whole number from 0, not {top_k!r}.")
        if isinstance(documents, str | Mapping) or not isinstance(documents, Iterable):
            raise InputError("documents must be a list of strings, Documents or records with a text field.")
        deadline = None if settings.budget_ms is None else started + settings.budget_ms / 1000
        ranking, scored = self.ranking(query, [_passage(item, place) for place, item in enumerate(documents)], deadline)
        for note in scored.notes:
            warnings.warn(note, ChurimWarning, 2)
        return Hits((own.hit(own.fused_rank - 1) for own in cut(ranking, settings.cutoff, top_k)), scored)

    def ranking(
        self, query: str, passages: Sequence[Passage], deadline: float | None = None, cancel: Event | None = None
    ) -> tuple[list[Candidate], ScoreResult]:
        """Every passage, uncut. Each one's `fused_rank` is its place in the input, from 1."""
        pool = [Candidate(passage, fused_rank=place) for place, passage in enumerate(passages, 1)]
        judged = self.score(query, passages, deadline, cancel)
        return put_in_order(pool, judged.judgements, 0, self.settings.calibration, self.order_only), judged

    def predict(self, pairs: Iterable[Sequence[str]]) -> NDArray[np.float32]:
        """As sentence-transformers' `CrossEncoder.predict`, with its truncation and activation. Ignores `effort`."""
        if not hasattr(self.scorer, "predict"):
            raise InputError(f"predict needs a local cross-encoder, and {self.name} is not one. Use rerank.")
        given: list[Any] = list(pairs)
        single = bool(given) and isinstance(given[0], str)
        given = [given] if single else given
        if any(isinstance(pair, str) or len(pair) != 2 or not all(isinstance(t, str) for t in pair) for pair in given):
            raise InputError("predict takes pairs of strings: [(query, text), ...].")
        _check_lengths(text for pair in given for text in pair)
        scores: NDArray[np.float32] = self.scorer.predict(given)
        return scores[0] if single else scores

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        query = checked_query(query)
        _check_lengths(candidate.text for candidate in candidates)
        return ScoreResult.of(self.scorer.score(query, candidates, deadline, cancel) if candidates else [])


def _check_lengths(texts: Iterable[str]) -> None:
    if (longest := max(map(len, texts), default=0)) > MAX_CHARACTERS:
        raise InputError(f"A text has {longest:,} characters; the most is {MAX_CHARACTERS:,}. Split it.")


def _passage(item: object, place: int) -> Passage:
    if isinstance(item, Passage):
        return item
    try:
        return Passage(**vars(item if isinstance(item, Document) else from_record(item, str(place))))
    except InputError as error:
        raise InputError(f"documents[{place}]: {error}") from error
