"""Eligibility as a LanceDB filter. Users' text enters SQL only through `_literals`."""

from collections.abc import Callable, Iterable

from lancedb.expr import lit

from churim.access.eligibility import Eligibility, facets
from churim.core.cache import digest
from churim.index.rows import FIRST_ROW_ONLY


def eligible(
    eligibility: Eligibility,
    superseded_ids: Iterable[str],
    matches_any: Callable[[str], bool],
    ids_matching: Callable[[str], Iterable[str]],
) -> str:
    """Returns the filter that passes the rows that one asker may see.

    Args:
        eligibility: Who asks, and when.
        superseded_ids: The versions that later ones have replaced by that day.
        matches_any: Whether any row passes a filter. A date that bars no row is left out, as it costs a scan.
        ids_matching: The documents with a row that passes a filter.
    """
    clauses = ["problem IS NULL", f"public OR {_has_any('allow', eligibility.groups)}"]
    day = f"DATE '{eligibility.as_of.isoformat()}'"
    if matches_any(f"valid_from > {day}"):
        clauses.append(f"valid_from IS NULL OR valid_from <= {day}")
    if matches_any(f"valid_until < {day}"):
        clauses.append(f"valid_until IS NULL OR valid_until >= {day}")
    clauses.append(f"NOT ({among('id', superseded_ids)})")
    for key, value in eligibility.where.items():
        wanted = facets({key: value})
        by_first_row = ids_matching(_has_any("facets", [FIRST_ROW_ONLY + digest(facet) for facet in wanted]))
        clauses.append(f"{_has_any('facets', wanted)} OR {among('id', by_first_row)}")
    return " AND ".join(f"({clause})" for clause in clauses)


def among(column: str, values: Iterable[str]) -> str:
    """Returns the filter that passes rows with one of some values.

    Args:
        column: A column of strings.
        values: The values. With none, no row passes.
    """
    listed = _literals(values)
    return f"{column} IN ({listed})" if listed else "false"


def _has_any(column: str, values: Iterable[str]) -> str:
    listed = _literals(values)
    return f"array_has_any({column}, [{listed}])" if listed else "false"


def _literals(values: Iterable[str]) -> str:
    return ", ".join(lit(value).to_sql() for value in sorted(values))
