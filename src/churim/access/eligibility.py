"""Who may see what on which day. The index turns the same rules into a filter that runs before any top-k."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Self

from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document, check_day, group_names
from churim.core.unicode import canonical


@dataclass(frozen=True)
class Eligibility:
    """`current` gives, for each series, the day from which its current version is valid."""

    groups: frozenset[str]
    as_of: date
    where: Mapping[str, Any] = field(default_factory=dict)
    current: Mapping[str, date] = field(default_factory=dict)

    @classmethod
    def of(cls, groups: Iterable[str] | None, as_of: date, where: Mapping[str, Any] | None = None) -> Self:
        check_day(as_of, "as_of")
        if not isinstance(where, Mapping | None):
            raise InputError(f"where must map metadata keys to values, not be {where!r}.")
        for key, wanted in (where or {}).items():
            if isinstance(wanted, Mapping):
                raise InputError(f"where[{key!r}] must be a value or a list of values; there are no operators.")
        names = group_names(() if groups is None else groups, "groups")
        return cls(frozenset(canonical(names)), as_of, dict(where or {}))

    def knowing(self, versions: Iterable[Document]) -> Self:
        """The same eligibility, aware that these versions exist, whoever may see them."""
        current = dict(self.current)
        for version in versions:
            if version.series and (since := version.valid_from or date.min) <= self.as_of:
                series = canonical(version.series)
                current[series] = max(since, current.get(series, date.min))
        return replace(self, current=current)

    def superseded(self, document: Document) -> bool:
        return (document.valid_from or date.min) < self.current.get(canonical(document.series), date.min)

    def refusal(self, document: Document) -> str | None:
        """The first filter that removes the document, or `None` when it is eligible."""
        if document.allow is not None and document.allow is not PUBLIC:  # noqa: SIM102
            if self.groups.isdisjoint(canonical(document.allow)):
                return "forbidden"
        if document.valid_from and document.valid_from > self.as_of:
            return "not_yet_valid"
        if self.superseded(document):
            return "superseded"
        if document.valid_until and document.valid_until < self.as_of:
            return "expired"
        for key, wanted in self.where.items():
            if set(facets({key: wanted})).isdisjoint(facets(document.metadata)):
                return "metadata"
        return None


def facets(metadata: Mapping[str, Any]) -> list[str]:
    """One string for each key and value, or each item of a list. Values compare as text, so 2026 matches "2026"."""
    return [
        json.dumps([canonical(str(key)), _as_text(item)], ensure_ascii=False)
        for key, value in metadata.items()
        for item in (value if isinstance(value, list | tuple | set | frozenset) else [value])
        if not isinstance(item, Mapping | list | tuple)
    ]


def _as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(canonical(str(value)))
