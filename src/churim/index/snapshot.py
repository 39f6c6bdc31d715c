"""Reading one version of the table. A search uses one snapshot throughout, so writers cannot race it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from lancedb.query import MatchQuery

from churim.core.eligibility import Eligibility
from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.index import filters
from churim.index.schema import ACCESS_COLUMNS, PASSAGE_COLUMNS, Layout, Row, to_passage
from churim.runtime.embedder import Vectors

_PARTITIONS_SEARCHED = 32
_REFINE_FACTOR = 4  # the vector index is coarse, so this many times the limit are compared exactly


class Snapshot:
    def __init__(self, table: Any, layout: Layout) -> None:
        self._table, self.layout = table, layout
        self.version: int = table.version
        self._series_on = lru_cache(maxsize=4)(self._derive_series)

    @cached_property
    def versions(self) -> list[Passage]:
        """The access fields of every document that belongs to a series."""
        return [to_passage(row) for row in self.rows("series IS NOT NULL AND number = 0", ACCESS_COLUMNS)]

    def informed(self, eligibility: Eligibility) -> Eligibility:
        """The same eligibility, knowing which version of each series is current here."""
        return replace(eligibility, current=self._series_on(eligibility.as_of)[0])

    def _derive_series(self, day: date) -> tuple[Mapping[str, date], list[str]]:
        anyone = Eligibility(frozenset(), day).knowing(self.versions)
        return anyone.current, [version.id for version in self.versions if anyone.superseded(version)]

    def rows(self, where: str, columns: list[str]) -> list[Row]:
        found: list[Row] = self._table.search().where(where).select(columns).limit(None).to_list()
        return found

    def count(self, where: str) -> int:
        return int(self._table.count_rows(where))

    def passages(self, ids: Iterable[str]) -> dict[str, list[tuple[Passage, str | None]]]:
        """These documents' passages whoever may see them, each with its problem. For the index's holder only."""
        found: dict[str, list[tuple[Passage, str | None]]] = {}
        rows = self.rows(filters.among("id", map(canonical, ids)), [*PASSAGE_COLUMNS, "problem"])
        for row in sorted(rows, key=lambda row: row["number"]):
            found.setdefault(row["id"], []).append((to_passage(row), row["problem"]))
        return found

    def match(self, terms: list[str], eligibility: Eligibility, limit: int) -> list[Passage]:
        if not terms:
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
        search = search.where(filters.eligible(eligibility, superseded), prefilter=True)
        rows = search.select([*PASSAGE_COLUMNS, measure]).limit(limit).to_list()
        passages = [to_passage(row, row[measure] if measure == "_score" else 1 - row[measure]) for row in rows]
        return sorted(passages, key=lambda passage: (-(passage.score or 0), passage.key))
