"""Reranking as users meet it, with any kind of scorer."""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from churim.context.selection import cut
from churim.core.cutoff import Cutoff
from churim.core.errors import ChurimWarning, InputError
from churim.core.overrides import (
    RERANKER_GROUPS,
    RerankerOverrides,
    refuse_build_settings,
    settings_in,
    shows_settings,
)
from churim.core.records import Document, Hit, LogitScale, Passage, Span, checked_query
from churim.core.settings import Settings
from churim.core.trace import Candidate
from churim.core.validation import Group
from churim.documents.records import from_record
from churim.protocols import Draft, Scorer, ScoreResult, draft_of, logit_scale, marks_of
from churim.rerank.contenders import score_best
from churim.rerank.kinds import build_scorer
from churim.rerank.ordering import check_scorer, put_in_order, without_stale_calibration

MAX_CHARACTERS = 5_000_000


class Hits(list[Hit]):
    """The hits of one call to `rerank`, best first.

    Attributes:
        notes: What the user should know, such as that an LLM's reply was repaired.
        calls: How many requests were sent to another service.
        tokens: How many tokens the scorer read.
    """

    def __init__(self, hits: Iterable[Hit], scored: ScoreResult) -> None:
        """Joins the hits and their costs.

        Args:
            hits: Best first.
            scored: What the scorer returned.
        """
        super().__init__(hits)
        self.notes = list(scored.notes)
        self.calls = scored.calls
        self.tokens = scored.tokens


class Reranker:
    """Orders texts by how well they answer a query. It is a scorer itself, and safe to share between threads."""

    @shows_settings(RERANKER_GROUPS)
    def __init__(
        self,
        model: str | Path | Scorer | None = None,
        *,
        settings: Settings | None = None,
        **overrides: Unpack[RerankerOverrides],
    ) -> None:
        """Loads the model.

        Args:
            model: A hub id, a folder, a URL or a scorer. Default: the model of the settings.
            settings: The settings to start from. Default: `Settings.load()`. Their `top_k` is the search's, so only
                the keyword `top_k` limits `rerank`.
        """
        for name in overrides:
            if name == "profile" or name in settings_in([Group.SEARCH]):
                raise InputError(
                    f"{name} is a setting of a search, which a Reranker would ignore. Give it to Pipeline."
                )
        self.settings = (settings or Settings.load()).with_changes(**overrides)
        if isinstance(model, str | Path):
            self.settings = self.settings.with_changes(model=str(model))
        if model is None or isinstance(model, str | Path):
            self.scorer = build_scorer(self.settings)
        else:
            refuse_build_settings(overrides, settings_in([Group.LLM]))
            self.scorer = model
        self.name = self.scorer.name
        self.identity = self.scorer.identity
        self.order_only = self.scorer.order_only
        self.reads_lists: bool = getattr(self.scorer, "reads_lists", False)
        self._top_k = None if overrides.get("top_k") is None else self.settings.top_k

    @property
    def scale(self) -> LogitScale | None:
        """The scorer's usual logits, if it declares them."""
        return logit_scale(self.scorer)

    def rerank(
        self,
        query: str,
        documents: Iterable[str | Document | Mapping[str, Any]],
        top_k: int | None = None,
        *,
        cutoff: Cutoff | None = None,
        budget_ms: float | None = None,
    ) -> Hits:
        """Returns the documents as hits, best first.

        Args:
            query: The question.
            documents: Strings, `Document`s, or mappings with a `text` field.
            top_k: The most hits. Default: the `top_k` that the reranker was given, or else all. Fewer are found faster.
            cutoff: Thresholds that hits must pass.
            budget_ms: The time for the call. Give the documents in their first-stage order: the last may stay unread.
        """
        started = time.monotonic()
        settings = self.settings.with_changes(cutoff=cutoff, budget_ms=budget_ms)
        check_scorer(self, settings)
        settings, _ = without_stale_calibration(self, settings)  # `ranking` adds the note
        if top_k is None:
            top_k = self._top_k
        elif not isinstance(top_k, int | np.integer) or top_k < 0:
            raise InputError(f"top_k must be a whole number from 0, not {top_k!r}.")
        if isinstance(documents, str | Mapping) or not isinstance(documents, Iterable):
            raise InputError("documents must be a list of strings, Documents or records with a text field.")
        deadline = None if settings.budget_ms is None else started + settings.budget_ms / 1000
        passages = [_as_passage(document, place) for place, document in enumerate(documents)]
        wanted = None if settings.cutoff.needs_every_score else settings.cutoff.limit(top_k)
        ranking, scored = self.ranking(query, passages, deadline, wanted=wanted)
        for note in scored.notes:
            warnings.warn(note, ChurimWarning, stacklevel=2)
        delivered = cut(ranking, settings.cutoff, top_k)
        return Hits((candidate.hit(candidate.fused_rank - 1) for candidate in delivered), scored)

    def ranking(
        self,
        query: str,
        passages: Sequence[Passage],
        deadline: float | None = None,
        cancel: Event | None = None,
        wanted: int | None = None,
    ) -> tuple[list[Candidate], ScoreResult]:
        """Returns every passage, best first, and what the scorer returned. `fused_rank` is its input place, from 1.

        Args:
            query: The question.
            passages: In the first stage's order.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
            wanted: How many of the best must be scored. Default: all.
        """
        pool = [Candidate(passage, fused_rank=place) for place, passage in enumerate(passages, 1)]
        settings, notes = without_stale_calibration(self, self.settings)
        scored = score_best(self, query, passages, wanted, deadline, cancel)
        ranking = put_in_order(pool, scored.judgements, calibration=settings.calibration, order_only=self.order_only)
        return ranking, replace(scored, notes=[*notes, *scored.notes])

    def predict(self, pairs: Iterable[Sequence[str]]) -> NDArray[np.float32]:
        """Scores pairs as sentence-transformers' `CrossEncoder.predict` does, whatever the `effort`.

        Args:
            pairs: Each a query and a text. One pair alone gives one number.
        """
        if not hasattr(self.scorer, "predict"):
            raise InputError(f"predict needs a local cross-encoder, and {self.name} is not one. Use rerank.")
        given: list[Any] = list(pairs)
        is_one_pair = bool(given) and isinstance(given[0], str)
        if is_one_pair:
            given = [given]
        if not all(map(_is_pair, given)):
            raise InputError("predict takes pairs of strings: [(query, text), ...].")
        _check_lengths(text for pair in given for text in pair)
        scores: NDArray[np.float32] = self.scorer.predict(given)
        return scores[0] if is_one_pair else scores

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        """Checks the input, and returns the scorer's judgements in the candidates' order.

        Args:
            query: The question.
            candidates: In the first stage's order.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        query = checked_query(query)
        _check_lengths(candidate.text for candidate in candidates)
        return ScoreResult.of(self.scorer.score(query, candidates, deadline, cancel) if candidates else [])

    def draft(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> Draft | None:
        """Checks the input, and returns the scorer's draft if it makes one.

        Args:
            query: The question.
            candidates: In the first stage's order.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        query = checked_query(query)
        _check_lengths(candidate.text for candidate in candidates)
        draft = draft_of(self.scorer, query, candidates, deadline, cancel)
        if draft is None:
            return None
        return replace(draft, finish=lambda _, *request: draft.finish(query, *request))  # with the checked query

    def mark(
        self, query: str, passages: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> Sequence[Span | None]:
        """Returns the range of each passage's text that answers, or `None` if the scorer cannot tell.

        Args:
            query: The question.
            passages: The most urgent first.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        _check_lengths(passage.text for passage in passages)
        return marks_of(self.scorer, checked_query(query), passages, deadline, cancel)


def _is_pair(pair: Any) -> bool:
    if isinstance(pair, str) or not hasattr(pair, "__len__"):
        return False
    return len(pair) == 2 and all(isinstance(part, str) for part in pair)


def _check_lengths(texts: Iterable[str]) -> None:
    longest = max(map(len, texts), default=0)
    if longest > MAX_CHARACTERS:
        raise InputError(f"A text has {longest:,} characters; the most is {MAX_CHARACTERS:,}. Split it.")


def _as_passage(item: object, place: int) -> Passage:
    if isinstance(item, Passage):
        return item
    try:
        document = item if isinstance(item, Document) else from_record(item, str(place))
        return Passage.whole(document)
    except InputError as error:
        raise InputError(f"documents[{place}]: {error}") from error
