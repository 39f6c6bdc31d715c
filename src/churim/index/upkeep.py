"""Keeping the table quick to search as it changes."""

from datetime import timedelta
from typing import Any

from lancedb.index import FTS, IvfRq

VECTOR_INDEX_FROM = 20_000  # rows; a scan of this many takes about as long as reranking one passage
_MOST_FRAGMENTS = 16
_KEEP_OLD_VERSIONS = timedelta(hours=1)  # far longer than a search that is still reading one


def create_term_index(table: Any) -> None:
    """The terms arrive already split and stemmed, so LanceDB must leave them alone."""
    untouched = {"stem": False, "remove_stop_words": False, "ascii_folding": False, "lower_case": False}
    table.create_index("terms", config=FTS(base_tokenizer="whitespace", max_token_length=None, **untouched))


def maintain(table: Any, has_vectors: bool) -> None:
    indexes = {index.columns[0]: index.name for index in table.list_indices()}
    rows = table.count_rows()
    if "terms" not in indexes:
        create_term_index(table)
    else:
        # Rows outside the term index are still found, but by a scan.
        behind = table.index_stats(indexes["terms"]).num_unindexed_rows
        if (
            behind > min(rows / 10, 1000)
            or table.stats()["fragment_stats"]["num_fragments"] > _MOST_FRAGMENTS + rows / 1e5
        ):
            table.optimize(cleanup_older_than=_KEEP_OLD_VERSIONS)
    if has_vectors and "vector" not in indexes and rows >= VECTOR_INDEX_FROM:
        table.create_index("vector", config=IvfRq(distance_type="dot"))
