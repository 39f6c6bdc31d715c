"""A cache of scores, so that a sweep scores each pair once and an interrupted evaluation resumes."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, replace
from threading import Event
from typing import NamedTuple

from churim.core.cache import cache_folder, digest
from churim.core.errors import StoreError
from churim.core.places import place_fields
from churim.core.records import Document, Judgement, LogitScale
from churim.protocols import Draft, Scorer, ScoreResult, draft_of, logit_scale


class _Entry(NamedTuple):
    judgement: Judgement | None
    ms: float  # the pair's share of the time that scoring its list took


class _NoDraft(Exception):
    """The scorer makes no drafts."""


class CachedScorer:
    """A scorer that keeps its results on disk. It stores hashes and numbers, never text.

    Attributes:
        saved_ms: How much longer its calls would have taken without the cache. A caller may reset it.
        reused: How many scores came from earlier runs.
        caches_pairs: Whether a score holds for its pair in any list. Otherwise it holds for one very list.
    """

    def __init__(self, scorer: Scorer, budget_ms: float | None = None, fresh: bool = False) -> None:
        """Wraps a scorer.

        Args:
            scorer: Scores what is not in the cache.
            budget_ms: The time budget of the searches, which decides what stays unread.
            fresh: Whether to score again what earlier runs scored.
        """
        self.name = scorer.name
        self.identity = scorer.identity
        self.order_only = scorer.order_only
        self.saved_ms = 0.0
        self.reused = 0
        self.caches_pairs = not scorer.order_only and not getattr(scorer, "reads_lists", False)
        self._scorer = scorer
        self._budget_ms = budget_ms
        self._fresh = fresh
        self._path = cache_folder("scores") / "v1.sqlite"
        self._entries: dict[str, _Entry] = {}

    @property
    def scale(self) -> LogitScale | None:
        """The wrapped scorer's usual logits, if it declares them."""
        return logit_scale(self._scorer)

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        """Returns one judgement for each candidate, from the cache where it has one.

        Args:
            query: The question.
            candidates: In the first stage's order.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        keys = self._keys(self.identity, query, candidates, deadline)
        return self._from_cache(keys, candidates, lambda missing: self._scorer.score(query, missing, deadline, cancel))

    def draft(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> Draft | None:
        """Returns the scorer's draft if it makes one. Estimates are cached pair by pair, apart from the scores.

        Args:
            query: The question.
            candidates: In the first stage's order.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        fresh_draft: Draft | None = None

        def draft_missing(missing: Sequence[Document]) -> Sequence[Judgement | None]:
            nonlocal fresh_draft
            fresh_draft = draft_of(self._scorer, query, missing, deadline, cancel)
            if fresh_draft is None:
                raise _NoDraft
            return fresh_draft.judgements

        def finish(query: str, chosen: Sequence[Document], deadline: float | None, cancel: Event | None) -> ScoreResult:
            score = fresh_draft.finish if fresh_draft else self._scorer.score
            keys = self._keys(self.identity, query, chosen, deadline)
            return self._from_cache(keys, chosen, lambda missing: score(query, missing, deadline, cancel))

        keys = self._keys(f"draft of {self.identity}", query, candidates, deadline)
        try:
            return Draft(self._from_cache(keys, candidates, draft_missing).judgements, finish)
        except _NoDraft:
            return None

    def _from_cache(
        self,
        keys: list[str],
        candidates: Sequence[Document],
        compute: Callable[[Sequence[Document]], ScoreResult | Sequence[Judgement | None]],
    ) -> ScoreResult:
        if not self._fresh:
            self._load([key for key in keys if key not in self._entries])
        entries = {key: self._entries[key] for key in keys if key in self._entries}
        self.saved_ms += sum(entry.ms for entry in entries.values())

        missing = {key: candidate for key, candidate in zip(keys, candidates, strict=True) if key not in entries}
        result = ScoreResult([])
        if missing:
            started = time.perf_counter()
            result = ScoreResult.of(compute(list(missing.values())))
            scored = _share_time(list(missing), result.judgements, (time.perf_counter() - started) * 1000)
            entries |= scored
            was_repaired = result.calls and result.notes  # left out of the cache, so that each run reports it
            if not result.is_fallback and not was_repaired:
                self._save(scored)
        return replace(result, judgements=[entries[key].judgement for key in keys])

    def _keys(self, identity: str, query: str, candidates: Sequence[Document], deadline: float | None) -> list[str]:
        texts = [(place_fields(candidate), candidate.text) for candidate in candidates]
        whole_list = None
        # Under a budget, or from a scorer that reads whole lists, a result holds for this very list alone.
        if deadline is not None or not self.caches_pairs:
            advice = [getattr(candidate, "advice", 0) for candidate in candidates]
            whole_list = digest(texts, self._budget_ms, advice)
        return [digest(identity, query, text, whole_list) for text in texts]

    def _load(self, keys: list[str]) -> None:
        if not keys:
            return
        with self._database() as database:
            select = "SELECT key, judgement, ms FROM scores WHERE key IN (SELECT value FROM json_each(?))"
            for key, stored, ms in database.execute(select, [json.dumps(keys)]):
                self._entries[key] = _Entry(_from_json(stored), ms)
                self.reused += 1

    def _save(self, entries: Mapping[str, _Entry]) -> None:
        self._entries.update(entries)
        rows = [(key, _to_json(entry.judgement), entry.ms) for key, entry in entries.items()]
        with self._database() as database:
            database.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?, ?)", rows)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS scores (key TEXT PRIMARY KEY, judgement TEXT, ms REAL)")
                yield database
        except sqlite3.Error as error:
            raise StoreError(f"The score cache {self._path} cannot be used ({error}). It is safe to delete.") from error


def _share_time(keys: Sequence[str], judgements: Sequence[Judgement | None], ms: float) -> dict[str, _Entry]:
    """Divides the time of one call among its pairs, by the tokens that each took."""
    sizes = [1 + (judgement.tokens if judgement else 0) for judgement in judgements]
    ms_a_token = ms / sum(sizes)
    return {
        key: _Entry(judgement, size * ms_a_token) for key, judgement, size in zip(keys, judgements, sizes, strict=True)
    }


def _to_json(judgement: Judgement | None) -> str:
    return json.dumps(judgement and astuple(judgement), default=float)


def _from_json(stored: str) -> Judgement | None:
    fields = json.loads(stored)
    if fields is None:
        return None
    judgement = Judgement(*fields)
    spans = tuple((start, end) for start, end in judgement.spans)
    terms = tuple((term, share) for term, share in judgement.terms)
    return replace(judgement, spans=spans, terms=terms)
