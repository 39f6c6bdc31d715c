"""Keeping the table quick to search and small on disk as it changes."""

import warnings
from datetime import timedelta
from typing import Any

from lancedb.index import FTS, Bitmap, BTree, IvfRq, LabelList

from churim.index.allocator import frugal

VECTOR_INDEX_FROM = 20_000  # rows; a scan of this many takes about as long as reranking one passage
KEEP_OLD_VERSIONS = timedelta(minutes=10)  # far longer than a search that is still reading one

_SCALAR_INDEXES = {
    **dict.fromkeys(("key", "id", "text_hash", "valid_from", "valid_until"), BTree),
    **dict.fromkeys(("allow", "facets"), LabelList),
    **dict.fromkeys(("public", "problem"), Bitmap),
}
_ROWS_A_FRAGMENT = 16_384  # full ones are left alone, so that small changes never rewrite the whole table
# Each loose fragment slows a search a little, but compacting rewrites the term index, which grows with the table.
_FEWEST_LOOSE, _MOST_LOOSE, _ROWS_A_LOOSE_FRAGMENT = 8, 100, 1000
_MOST_BEHIND, _MOST_BEHIND_IN_BULK = 200, 100_000  # rows outside the indexes are still found, but by a scan
_RETRAIN_GROWTH = 3
_TERM_INDEX_MEGABYTES = 128


def create_term_index(table: Any) -> None:
    """The terms arrive already split and stemmed, so LanceDB must leave them alone."""
    untouched = {"stem": False, "remove_stop_words": False, "ascii_folding": False, "lower_case": False}
    config = FTS(base_tokenizer="whitespace", max_token_length=None, memory_limit=_TERM_INDEX_MEGABYTES, **untouched)
    table.create_index("terms", config=config)


def maintain(table: Any, more_to_come: bool = False) -> None:
    indexes = {index.columns[0]: index.name for index in table.list_indices()}
    rows = table.count_rows()
    behind = table.index_stats(indexes["terms"]).num_unindexed_rows
    if more_to_come and behind < min(max(rows / 2, 2000), _MOST_BEHIND_IN_BULK):
        return
    loose = table.stats()["fragment_stats"]["num_fragments"] - 2 * rows / _ROWS_A_FRAGMENT
    if behind > min(rows / 10, _MOST_BEHIND) or loose > min(
        max(rows / _ROWS_A_LOOSE_FRAGMENT, _FEWEST_LOOSE), _MOST_LOOSE
    ):
        _optimize(table, KEEP_OLD_VERSIONS)
    if rows >= VECTOR_INDEX_FROM:
        for column, kind in _SCALAR_INDEXES.items():
            if column not in indexes:
                table.create_index(column, config=kind())
        if "vector" in table.schema.names and not more_to_come:
            _train_vectors(table, indexes.get("vector"), rows)


def purge(table: Any) -> None:
    """Rewrites every file that holds a deleted row or its terms, and drops all old versions at once."""
    _optimize(table, KEEP_OLD_VERSIONS, materialize_deletions_threshold=0.0)
    create_term_index(table)
    for index in table.list_indices():
        if kind := _SCALAR_INDEXES.get(index.columns[0]):
            table.create_index(index.columns[0], config=kind())
    with warnings.catch_warnings(action="ignore"):  # that a running search may fail, which `purge` says itself
        table.optimize(
            cleanup_older_than=timedelta.resolution, delete_unverified=True, compaction_options=_compaction()
        )


@frugal()
def _optimize(table: Any, keep: timedelta, **options: float) -> None:
    table.optimize(cleanup_older_than=keep, compaction_options=_compaction() | options)


def _compaction() -> dict[str, float]:
    return {"target_rows_per_fragment": _ROWS_A_FRAGMENT, "num_threads": 1, "batch_size": 1024}


def _train_vectors(table: Any, existing: str | None, rows: int) -> None:
    """The index's name records how many rows its partitions were chosen for."""
    trained_on = (existing or "").rpartition("_")[2]
    if not trained_on.isdecimal() or rows > _RETRAIN_GROWTH * int(trained_on):
        with frugal():
            table.create_index("vector", config=IvfRq(distance_type="dot", sample_rate=64), name=f"vector_{rows}")
        if existing:
            table.drop_index(existing)
