"""Keeping the table quick to search and small on disk as it changes."""

import warnings
from datetime import datetime, timedelta
from typing import Any

from lancedb.index import FTS, Bitmap, BTree, IvfRq, LabelList

VECTOR_INDEX_FROM = 20_000  # rows; a scan of this many takes about as long as reranking one passage

_SCALAR_INDEXES = {
    **dict.fromkeys(("key", "id", "text_hash", "path", "number", "valid_from", "valid_until"), BTree),
    **dict.fromkeys(("allow", "facets"), LabelList),
    **dict.fromkeys(("public", "problem"), Bitmap),
}
# Kept for searches that are still reading them. Counted, not timed: after an idle spell the last version is old but in
# use, and in a busy one each compaction would leave a copy of the table behind.
_KEPT_VERSIONS = 4
_FRAGMENT_ROWS = 16_384  # full fragments are left alone, so that small changes never rewrite the whole table
# Each small fragment slows a search a little, but compacting rewrites the term index, which grows with the table.
_FEWEST_SMALL_FRAGMENTS = 8
_MOST_SMALL_FRAGMENTS = 100
_ROWS_PER_SMALL_FRAGMENT = 1000
# Rows outside the indexes are still found, but by a scan.
_MOST_UNINDEXED = 200
_UNINDEXED_IN_BULK = (2000, 100_000)
_RETRAIN_GROWTH = 3
_TERM_INDEX_MEGABYTES = 128
_COMPACTION = {"target_rows_per_fragment": _FRAGMENT_ROWS, "num_threads": 1, "batch_size": 1024}


def create_term_index(table: Any) -> None:
    """Builds the BM25 index. The terms arrive already split and stemmed, so LanceDB must leave them alone.

    Args:
        table: The LanceDB table.
    """
    untouched = {"stem": False, "remove_stop_words": False, "ascii_folding": False, "lower_case": False}
    config = FTS(base_tokenizer="whitespace", max_token_length=None, memory_limit=_TERM_INDEX_MEGABYTES, **untouched)
    table.create_index("terms", config=config)


def maintain(table: Any, more_to_come: bool = False) -> None:
    """Compacts the table and updates its indexes, if enough has changed.

    Args:
        table: The LanceDB table.
        more_to_come: Whether a bulk load is under way, which lets the indexes fall further behind.
    """
    indexes = {index.columns[0]: index.name for index in table.list_indices()}
    rows = table.count_rows()
    unindexed = table.index_stats(indexes["terms"]).num_unindexed_rows
    if more_to_come and unindexed < _within(rows / 2, *_UNINDEXED_IN_BULK):
        return

    small_fragments = table.stats()["fragment_stats"]["num_fragments"] - 2 * rows / _FRAGMENT_ROWS
    most_fragments = _within(rows / _ROWS_PER_SMALL_FRAGMENT, _FEWEST_SMALL_FRAGMENTS, _MOST_SMALL_FRAGMENTS)
    if unindexed > min(rows / 10, _MOST_UNINDEXED) or small_fragments > most_fragments:
        _compact(table)

    if rows >= VECTOR_INDEX_FROM:
        for column, kind in _SCALAR_INDEXES.items():
            if column not in indexes:
                table.create_index(column, config=kind())
        if "vector" in table.schema.names and not more_to_come:
            _train_vector_index(table, indexes.get("vector"), rows)


def purge(table: Any) -> None:
    """Rewrites every file that holds deleted or withheld text or its terms, and drops all old versions at once.

    Args:
        table: The LanceDB table.
    """
    table.delete("problem IS NOT NULL AND number > 0")
    blank: dict[str, Any] = {"title": "", "text": "", "terms": "", "metadata": "{}", "facets": [], "text_hash": None}
    if "vector" in table.schema.names:
        blank["vector"] = None
    table.update("problem IS NOT NULL AND number = 0 AND text_hash IS NOT NULL", blank)

    _compact(table, materialize_deletions_threshold=0.0)
    create_term_index(table)
    for index in table.list_indices():
        if kind := _SCALAR_INDEXES.get(index.columns[0]):
            table.create_index(index.columns[0], config=kind())
    with warnings.catch_warnings(action="ignore"):  # that a running search may fail; `Index.read` tries it again
        table.optimize(cleanup_older_than=timedelta.resolution, delete_unverified=True, compaction_options=_COMPACTION)


def _compact(table: Any, **options: float) -> None:
    oldest_kept = table.list_versions()[-_KEPT_VERSIONS:][0]["timestamp"]
    keep = max(datetime.now() - oldest_kept, timedelta.resolution)
    table.optimize(cleanup_older_than=keep, compaction_options=_COMPACTION | options)


def _train_vector_index(table: Any, existing: str | None, rows: int) -> None:
    """The index's name records how many rows its partitions were chosen for."""
    trained_on = (existing or "").rpartition("_")[2]
    if not trained_on.isdecimal() or rows > _RETRAIN_GROWTH * int(trained_on):
        table.create_index("vector", config=IvfRq(distance_type="dot", sample_rate=64), name=f"vector_{rows}")
        if existing:
            table.drop_index(existing)


def _within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)
