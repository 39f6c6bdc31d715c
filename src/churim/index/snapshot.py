"""Reading one version of the table. A search uses one snapshot throughout, so writers cannot race it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date
from functools import cached_property, lru_cache
from typing import Any

from lancedb.query import MatchQuery

from churim.access.eligibility import Eligibility
from churim.access.rules import Policy, RuleBook
from churim.core.records import UNREAD_PAGES, Passage
from churim.core.unicode import canonical
from churim.index import filters
from churim.index.rows import parse_metadata
from churim.index.schema import ACCESS_COLUMNS, PASSAGE_COLUMNS, POLICY_ROW, Layout, Row, to_passage
from churim.protocols import Vectors

_PARTITIONS_SEARCHED = 32
_REFINE_FACTOR = 4  # the vector index is coarse, so this many times the limit are compared exactly


class Snapshot:
    """One version of an index.

    Args:
        table: The LanceDB table, pinned to that version.
        layout: How its rows were made.
        storage: Turns a failure of the store into a `StoreError`.
    """

    def __init__(self, table: Any, layout: Layout, storage: Callable[[], AbstractContextManager[None]]) -> None:
        self._table = table
        self._storage = storage
        self.layout = layout
        self.version: int = table.version
        # Older formats lack some.
        self._passage_columns = [name for name in PASSAGE_COLUMNS if name in table.schema.names]
        self._series_on = lru_cache(maxsize=4)(self._derive_series)
        self._matches_any = lru_cache(maxsize=8)(lambda where: self.count(where) > 0)
        self._ids_matching = lru_cache(maxsize=64)(lambda where: [row["id"] for row in self.rows(where, ["id"])])

    @cached_property
    def versions(self) -> list[Passage]:
        """The access fields of every document that belongs to a series."""
        return [to_passage(row) for row in self.rows("series IS NOT NULL AND number = 0", ACCESS_COLUMNS)]

    @cached_property
    def size(self) -> int:
        """The number of rows, which are nearly all passages."""
        with self._storage():
            return int(self._table.count_rows())

    @cached_property
    def is_ready(self) -> bool:
        """Whether it has its term index. A run that was killed while it created the table leaves it without."""
        with self._storage():
            return any(index.columns == ["terms"] for index in self._table.list_indices())

    @cached_property
    def rule_book(self) -> RuleBook:
        """The rules that it remembers for its folders."""
        rows = self.rows(f"problem = 'policy' AND number = {POLICY_ROW}", ["metadata"])
        return RuleBook(Policy.from_json(row["metadata"]) for row in rows)

    def informed(self, eligibility: Eligibility) -> Eligibility:
        """Returns the same filter, knowing which version of each series is current here.

        Args:
            eligibility: Who asks, and when.
        """
        current, _ = self._series_on(eligibility.as_of)
        return replace(eligibility, current=current)

    def match(
        self, terms: list[str], eligibility: Eligibility, limit: int, paths: Collection[str] | None = None
    ) -> list[Passage]:
        """Returns the eligible passages with the highest BM25 scores.

        Args:
            terms: The query's terms.
            eligibility: Who asks, and when.
            limit: The most passages.
            paths: The files to search. Default: all.
        """
        if not terms or not self.is_ready:
            return []
        search = self._table.search(MatchQuery(" ".join(terms), "terms"), query_type="fts")
        rows = self._best_rows(search, eligibility, limit, "_score", _within(paths))
        return self._ranked(rows, [row["_score"] for row in rows])

    def nearest(
        self, vector: Vectors, eligibility: Eligibility, limit: int, paths: Collection[str] | None = None
    ) -> list[Passage]:
        """Returns the eligible passages with the highest cosines.

        Args:
            vector: The query's vector.
            eligibility: Who asks, and when.
            limit: The most passages.
            paths: The files to search. Default: all.
        """
        search = self._table.search(vector, vector_column_name="vector").distance_type("dot")
        # With no maximum, the search widens until a narrow filter has let enough rows through.
        search = search.minimum_nprobes(_PARTITIONS_SEARCHED).maximum_nprobes(0).refine_factor(_REFINE_FACTOR)
        rows = self._best_rows(search, eligibility, limit, "_distance", _within(paths))
        return self._ranked(rows, [1 - row["_distance"] for row in rows])

    def matching_paths(self, terms: list[str], eligibility: Eligibility, limit: int) -> set[str]:
        """Returns the paths of the eligible files whose first passages have the highest BM25 scores.

        Args:
            terms: The query's terms.
            eligibility: Who asks, and when.
            limit: The most passages to look at.
        """
        opens_a_file = "number = 0 AND path <> ''"
        if not terms or not self.is_ready or "path" not in self._passage_columns or not self._matches_any(opens_a_file):
            return set()
        search = self._table.search(MatchQuery(" ".join(terms), "terms"), query_type="fts")
        return {row["path"] for row in self._best_rows(search, eligibility, limit, "_score", opens_a_file)}

    def look_up(self, ids: Iterable[str]) -> dict[str, list[tuple[Passage, str | None]]]:
        """Returns some documents' passages whoever may see them, each with its problem. For the index's holder only.

        Args:
            ids: The documents. One that is withheld comes without its text.
        """
        names = [canonical(name) + ending for name in ids for ending in ("", UNREAD_PAGES)]
        rows = self.rows(filters.among("id", names), [*self._passage_columns, "problem"])
        rows.sort(key=lambda row: row["number"])
        found = defaultdict(list)
        for row, metadata in zip(rows, self._metadata(rows), strict=True):
            passage = to_passage(row, metadata)
            if row["problem"]:
                passage = replace(to_passage(row), text="", title="", section=(), header="")
            found[row["id"]].append((passage, row["problem"]))
        return dict(found)

    def problems(self, where: str = "true") -> dict[str, str]:
        """Returns the ids of the documents that cannot be searched, each with the reason.

        Args:
            where: A filter on their rows.
        """
        rows = self.rows(f"problem IS NOT NULL AND number = 0 AND {where}", ["id", "problem"])
        return dict(sorted((row["id"], row["problem"]) for row in rows))

    def fingerprints(self, where: str) -> dict[tuple[str, str], dict[str, int]]:
        """Returns, for each source and file, how many of its documents carry each fingerprint.

        Args:
            where: A filter on their rows.
        """
        columns = ["source", "file", "fingerprint"]
        table = self._select(f"number = 0 AND file IS NOT NULL AND {where}", columns).to_arrow()
        counts: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for row in table.group_by(columns).aggregate([([], "count_all")]).to_pylist():
            counts[row["source"], row["file"]][row["fingerprint"]] = row["count_all"]
        return dict(counts)

    def vectors(self, text_hashes: Iterable[str]) -> dict[str, Vectors]:
        """Returns the stored vectors of some texts.

        Args:
            text_hashes: The texts' hashes. One that is not stored is left out.
        """
        found: dict[str, Vectors] = {}
        with self._storage():
            for batch in self._select(filters.among("text_hash", text_hashes), ["text_hash", "vector"]).to_batches():
                distinct = dict(zip(batch["text_hash"].to_pylist(), batch["vector"], strict=True))
                found |= {text_hash: vector.values.to_numpy() for text_hash, vector in distinct.items()}
        return found

    def rows(self, where: str, columns: list[str]) -> list[Row]:
        """Returns every row that passes a filter.

        Args:
            where: The filter, in SQL.
            columns: The columns to read.
        """
        return list(self.stream(where, columns))

    def stream(self, where: str, columns: list[str]) -> Iterator[Row]:
        """Yields every row that passes a filter, without holding them all.

        Args:
            where: The filter, in SQL.
            columns: The columns to read.
        """
        with self._storage():
            for batch in self._select(where, columns).to_batches():
                yield from batch.to_pylist()

    def count(self, where: str) -> int:
        """Counts the rows that pass a filter.

        Args:
            where: The filter, in SQL.
        """
        with self._storage():
            return int(self._table.count_rows(where))

    def _select(self, where: str, columns: list[str]) -> Any:
        return self._table.search().where(where).select(columns).limit(None)

    def _derive_series(self, day: date) -> tuple[Mapping[str, date], list[str]]:
        anyone = Eligibility(frozenset(), day).knowing(self.versions)
        return anyone.current, [version.id for version in self.versions if anyone.superseded(version)]

    def _best_rows(
        self, search: Any, eligibility: Eligibility, limit: int, measure: str, among: str | None
    ) -> list[Row]:
        _, superseded = self._series_on(eligibility.as_of)
        where = filters.eligible(eligibility, superseded, self._matches_any, self._ids_matching)
        if among:
            where += f" AND {among}"
        with self._storage():
            rows: list[Row] = (
                search.where(where, prefilter=True).select([*self._passage_columns, measure]).limit(limit).to_list()
            )
        return rows

    def _ranked(self, rows: list[Row], scores: list[float]) -> list[Passage]:
        passages = map(to_passage, rows, self._metadata(rows), scores)
        return sorted(passages, key=lambda passage: (-(passage.score or 0), passage.key))

    def _metadata(self, rows: list[Row]) -> list[Mapping[str, Any]]:
        """Each row's metadata, parsed once a document. Large metadata stands on the document's first row alone."""
        stored = {row["id"]: row["metadata"] for row in rows if row["metadata"] is not None}
        if missing := {row["id"] for row in rows} - stored.keys():
            first_rows = self.rows(filters.among("key", [f"0:{name}" for name in missing]), ["id", "metadata"])
            stored |= {row["id"]: row["metadata"] for row in first_rows}
        parsed = {name: parse_metadata(text) for name, text in stored.items()}
        return [parsed[row["id"]] for row in rows]


def _within(paths: Collection[str] | None) -> str | None:
    return None if paths is None else filters.among("path", paths)
