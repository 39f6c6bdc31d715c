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
    """One asker's filter on documents.

    Attributes:
        groups: The asker's groups.
        as_of: The day on which documents must be valid.
        where: Metadata that documents must have. A list means any of its values.
        current: For each series, the day from which its current version is valid.
    """

    groups: frozenset[str]
    as_of: date
    where: Mapping[str, Any] = field(default_factory=dict)
    current: Mapping[str, date] = field(default_factory=dict)

    @classmethod
    def of(cls, groups: Iterable[str] | None, as_of: date, where: Mapping[str, Any] | None = None) -> Self:
        """Checks what a caller gave, and returns the filter.

        Args:
            groups: The asker's groups. `None` is an asker who sees public documents only.
            as_of: The day to ask on.
            where: Metadata that documents must have.
        """
        check_day(as_of, "as_of")
        if not isinstance(where, Mapping | None):
            raise InputError(f"where must map metadata keys to values, not be {where!r}.")
        for key, wanted in (where or {}).items():
            if isinstance(wanted, Mapping):
                raise InputError(f"where[{key!r}] must be a value or a list of values; there are no operators.")
        names = group_names(() if groups is None else groups, "groups")
        return cls(frozenset(canonical(names)), as_of, dict(where or {}))

    def knowing(self, versions: Iterable[Document]) -> Self:
        """Returns the same filter, aware that some versions exist, whoever may see them.

        Args:
            versions: Documents. Those without a series are passed over.
        """
        current = dict(self.current)
        for version in versions:
            since = version.valid_from or date.min
            if version.series and since <= self.as_of:
                series = canonical(version.series)
                current[series] = max(since, current.get(series, date.min))
        return replace(self, current=current)

    def superseded(self, document: Document) -> bool:
        """Whether a later version of a document's series has begun.

        Args:
            document: The document.
        """
        return (document.valid_from or date.min) < self.current.get(canonical(document.series), date.min)

    def refusal(self, document: Document) -> str | None:
        """Names the first filter that removes a document, or returns `None` if it is eligible.

        Args:
            document: A document or passage. Without `allow` it is public.
        """
        is_public = document.allow is None or document.allow is PUBLIC
        if not is_public and self.groups.isdisjoint(canonical(document.allow)):
            return "forbidden"
        if document.valid_from and document.valid_from > self.as_of:
            return "not_yet_valid"
        if self.superseded(document):
            return "superseded"
        if document.valid_until and document.valid_until < self.as_of:
            return "expired"
        for key, wanted in self.where.items():
            held = {name: value for name, value in document.metadata.items() if _same_key(name, key)}
            if set(facets({key: wanted})).isdisjoint(facets(held)):
                return "metadata"
        return None


def facets(metadata: Mapping[str, Any]) -> list[str]:
    """Returns one string for each key and value, which `where` compares. So 2026 matches "2026".

    Args:
        metadata: A document's metadata, or a filter. A list gives one string for each of its items.
    """
    found = []
    for key, value in metadata.items():
        items = value if isinstance(value, list | tuple | set | frozenset) else [value]
        for item in items:
            if not isinstance(item, Mapping | list | tuple):
                found.append(json.dumps([canonical(str(key)), _as_text(item)], ensure_ascii=False))
    return found


def _same_key(first: object, second: object) -> bool:
    return bool(canonical(str(first)) == canonical(str(second)))


def _as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return None if value is None else str(canonical(str(value)))
