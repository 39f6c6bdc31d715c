"""Eligibility as a LanceDB filter. Users' text enters SQL only through `_literals`."""

from collections.abc import Callable, Iterable

from lancedb.expr import lit

from churim.access.eligibility import Eligibility, facets


def eligible(eligibility: Eligibility, superseded_ids: Iterable[str], bars_any: Callable[[str], bool]) -> str:
    """A date costs a pass over every row's, so it is left out when `bars_any` finds that it would bar none."""
    day = f"DATE '{eligibility.as_of.isoformat()}'"
    ends = (("valid_from", "<=", ">"), ("valid_until", ">=", "<"))
    clauses = [
        "problem IS NULL",
        f"public OR {_has_any('allow', eligibility.groups)}",
        *(f"{end} IS NULL OR {end} {within} {day}" for end, within, past in ends if bars_any(f"{end} {past} {day}")),
        f"NOT ({among('id', superseded_ids)})",
        *(_has_any("facets", facets({key: wanted})) for key, wanted in eligibility.where.items()),
    ]
    return " AND ".join(f"({clause})" for clause in clauses)


def among(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({listed})" if (listed := _literals(values)) else "false"


def _has_any(column: str, values: Iterable[str]) -> str:
    return f"array_has_any({column}, [{listed}])" if (listed := _literals(values)) else "false"


def _literals(values: Iterable[str]) -> str:
    return ", ".join(lit(value).to_sql() for value in sorted(values))
