"""Reading one version of the table. A search uses one snapshot throughout, so writers cannot race it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from lancedb.query import MatchQuery

from churim.access.eligibility import Eligibility
from churim.core.records import UNREAD_PAGES, Passage
from churim.core.unicode import canonical
from churim.index import filters
from churim.index.policy import Policy
from churim.index.schema import ACCESS_COLUMNS, PASSAGE_COLUMNS, POLICY, Layout, Row, to_passage
from churim.protocols import Vectors

_PARTITIONS_SEARCHED = 32
_REFINE_FACTOR = 4  # the vector index is coarse, so this many times the limit are compared exactly


class Snapshot:
    def __init__(self, table: Any, layout: Layout, storage: Callable[[], AbstractContextManager[None]]) -> None:
        self._table, self.layout, self._storage = table, layout, storage
        self.version: int = table.version
        self._series_on = lru_cache(maxsize=4)(self._derive_series)
        self._matches_any = lru_cache(maxsize=8)(lambda where: self.count(where) > 0)

    @cached_property
    def versions(self) -> list[Passage]:
        """The access fields of every document that belongs to a series."""
        return [to_passage(row) for row in self.rows("series IS NOT NULL AND number = 0", ACCESS_COLUMNS)]

    @cached_property
    def is_ready(self) -> bool:
        """A run that was killed while it created the table leaves it without the term index, and empty."""
        with self._storage():
            return any(index.columns == ["terms"] for index in self._table.list_indices())

    @cached_property
    def policies(self) -> Mapping[str, Policy]:
        rows = self.rows(f"problem = 'policy' AND number = {POLICY}", ["metadata"])
        return {policy.source: policy for policy in (Policy.from_json(row["metadata"]) for row in rows)}

    def informed(self, eligibility: Eligibility) -> Eligibility:
        """The same eligibility, knowing which version of each series is current here."""
        return replace(eligibility, current=self._series_on(eligibility.as_of)[0])

    def _derive_series(self, day: date) -> tuple[Mapping[str, date], list[str]]:
        anyone = Eligibility(frozenset(), day).knowing(self.versions)
        return anyone.current, [version.id for version in self.versions if anyone.superseded(version)]

    def rows(self, where: str, columns: list[str]) -> list[Row]:
        with self._storage():
            found: list[Row] = self._table.search().where(where).select(columns).limit(None).to_list()
        return found

    def problems(self, where: str = "true") -> dict[str, str]:
        rows = self.rows(f"problem IS NOT NULL AND number = 0 AND {where}", ["id", "problem"])
        return dict(sorted((row["id"], row["problem"]) for row in rows))

    def stream(self, where: str, columns: list[str]) -> Iterator[Row]:
        for batch in self._table.search().where(where).select(columns).limit(None).to_batches():
            yield from batch.to_pylist()

    def fingerprints(self, where: str) -> dict[str, dict[str, int]]:
        """For each file, how many of its documents carry each fingerprint."""
        columns, found = ["file", "fingerprint"], dict[str, dict[str, int]]()
        table = self._table.search().where(f"number = 0 AND {where}").select(columns).limit(None).to_arrow()
        for row in table.group_by(columns).aggregate([([], "count_all")]).to_pylist():
            found.setdefault(row["file"], {})[row["fingerprint"]] = row["count_all"]
        return found

    def vectors(self, text_hashes: Iterable[str]) -> dict[str, Vectors]:
        search = self._table.search().where(filters.among("text_hash", text_hashes))
        return {
            text_hash: vector.values.to_numpy()
            for batch in search.select(["text_hash", "vector"]).limit(None).to_batches()
            for text_hash, vector in dict(zip(batch["text_hash"].to_pylist(), batch["vector"], strict=True)).items()
        }

    def count(self, where: str) -> int:
        with self._storage():
            return int(self._table.count_rows(where))

    def look_up(self, ids: Iterable[str]) -> dict[str, list[tuple[Passage, str | None]]]:
        """These documents' passages whoever may see them, each with its problem. For the index's holder only."""
        found: dict[str, list[tuple[Passage, str | None]]] = {}
        names = [canonical(name) + ending for name in ids for ending in ("", UNREAD_PAGES)]
        rows = self.rows(filters.among("id", names), [*PASSAGE_COLUMNS, "problem"])
        for row in sorted(rows, key=lambda row: row["number"]):
            found.setdefault(row["id"], []).append((to_passage(row), row["problem"]))
        return found

    def match(self, terms: list[str], eligibility: Eligibility, limit: int) -> list[Passage]:
        if not terms or not self.is_ready:
            return []
        search = self._table.search(MatchQuery(" ".join(terms), "terms"), query_type="fts")
        return self._best(search, eligibility, limit, "_score")

    def nearest(self, vector: Vectors, eligibility: Eligibility, limit: int) -> list[Passage]:
        search = self._table.search(vector, vector_column_name="vector").distance_type("dot")
        # With no maximum, the search widens until a narrow filter has let enough rows through.
        search = search.minimum_nprobes(_PARTITIONS_SEARCHED).maximum_nprobes(0).refine_factor(_REFINE_FACTOR)
        return self._best(search, eligibility, limit, "_distance")

    def _best(self, search: Any, eligibility: Eligibility, limit: int, measure: str) -> list[Passage]:
        _, superseded = self._series_on(eligibility.as_of)
        search = search.where(filters.eligible(eligibility, superseded, self._matches_any), prefilter=True)
        with self._storage():
            rows = search.select([*PASSAGE_COLUMNS, measure]).limit(limit).to_list()
        passages = [to_passage(row, row[measure] if measure == "_score" else 1 - row[measure]) for row in rows]
        return sorted(passages, key=lambda passage: (-(passage.score or 0), passage.key))
