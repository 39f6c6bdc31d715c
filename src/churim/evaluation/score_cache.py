"""Remembering scores, so that a sweep scores each pair once and an interrupted evaluation resumes."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, replace
from threading import Event

from churim.core.cache import cache_folder, digest
from churim.core.errors import StoreError
from churim.core.records import Document, Judgement
from churim.protocols import Scorer, ScoreResult


class CachedScorer:
    """Stores hashes and numbers, never text. Each pair keeps its share of the time that scoring it took."""

    def __init__(self, scorer: Scorer, budget_ms: float | None = None, fresh: bool = False) -> None:
        self.name, self.identity, self.order_only = scorer.name, scorer.identity, scorer.order_only
        self._scorer, self._budget_ms, self._fresh = scorer, budget_ms, fresh
        self._path = cache_folder("scores") / "v1.sqlite"
        self._known: dict[str, tuple[Judgement | None, float]] = {}
        self.saved_ms = 0.0  # what the last call would have taken on top, with nothing remembered
        self.reused = 0

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        texts = [(candidate.title, candidate.text) for candidate in candidates]
        company = None
        # Under a budget, or from a scorer that reads whole lists, a result holds for this very list alone.
        if deadline is not None or self.order_only or getattr(self._scorer, "reads_lists", False):
            company = digest(texts, self._budget_ms, [getattr(candidate, "advice", 0) for candidate in candidates])
        keys = [digest(self.identity, query, text, company) for text in texts]
        if not self._fresh and (unknown := [key for key in keys if key not in self._known]):
            self._recall(unknown)
        new = {key: candidate for key, candidate in zip(keys, candidates, strict=True) if key not in self._known}
        self.saved_ms = sum(self._known[key][1] for key in set(keys) if key not in new)
        judgements, known = ScoreResult([]), dict[str, Judgement | None]()
        if new:
            started = time.perf_counter()
            judgements = ScoreResult.of(self._scorer.score(query, list(new.values()), deadline, cancel))
            sizes = [1 + (judgement.tokens if judgement else 0) for judgement in judgements.judgements]
            rate = (time.perf_counter() - started) * 1000 / sum(sizes)
            known = dict(zip(new, judgements.judgements, strict=True))
            if not judgements.is_fallback and not (
                judgements.calls and judgements.notes
            ):  # repairs are reported each run
                self._store({key: (j, size * rate) for (key, j), size in zip(known.items(), sizes, strict=True)})
        return replace(judgements, judgements=[known[key] if key in known else self._known[key][0] for key in keys])

    def _recall(self, keys: list[str]) -> None:
        with self._database() as database:
            select = "SELECT key, judgement, ms FROM scores WHERE key IN (SELECT value FROM json_each(?))"
            for key, stored, ms in database.execute(select, [json.dumps(keys)]):
                fields = json.loads(stored)
                self._known[key] = fields and Judgement(fields[0], tuple(map(tuple, fields[1])), *fields[2:]), ms
                self.reused += 1

    def _store(self, scored: dict[str, tuple[Judgement | None, float]]) -> None:
        self._known |= scored
        rows = [(key, json.dumps(j and astuple(j), default=float), ms) for key, (j, ms) in scored.items()]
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
