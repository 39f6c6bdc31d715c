"""A manifest: a table that gives each path its groups, dates and series."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from churim.access.fields import ACCESS_FIELDS, LIKELY_ALLOW, parse_access
from churim.access.rules import Rule, place_of
from churim.core.errors import InputError, error_location
from churim.documents.rows import read_rows

_COLUMNS = {
    "path": ("file", "filename", "filepath", "folder", "경로", "파일", "파일명", "파일경로", "폴더", "id"),
    **ACCESS_FIELDS,
    # A manifest is about nothing but access, so here these names leave no doubt.
    "allow": ("groups", *ACCESS_FIELDS["allow"], *LIKELY_ALLOW, "group", "그룹"),
}


def read_manifest(path: Path, root: Path) -> tuple[Rule, ...]:
    """Reads a manifest. A row that cannot be understood becomes a rule that withholds the files that it covers.

    Args:
        path: The table, in any format that `read_rows` takes.
        root: The indexed folder. A row's path is below it, or absolute and inside it.
    """
    rules: dict[str, Rule] = {}
    with error_location(path):
        rows = read_rows(path, _COLUMNS, ["path"])
        if not any(field in row for _, row in rows for field in ACCESS_FIELDS):
            raise InputError("it has no row with groups, valid_from, valid_until or series")
        # A heading that is not understood may be the one that restricts.
        if unknown := [name for _, row in rows for name in row if name not in _COLUMNS and "allow" not in row]:
            raise InputError(f"it has a column {unknown[0]!r} but none called groups; rename or remove that column")

        for line, row in rows:
            name = place_of(str(row["path"] or "").strip())
            if not name:
                raise InputError(f"line {line} has no path")
            rule = _rule(f"{name}/".removeprefix(f"{place_of(root)}/"), row, f"line {line} of {path.name}")
            earlier = rules.get(rule.path.casefold())
            if earlier and earlier.problem:
                continue
            if earlier and earlier.access != rule.access:
                rule = Rule(rule.path, problem=f"{path.name} has rows for it that disagree")
            rules[rule.path.casefold()] = rule
    return tuple(rules.values())


def _rule(name: str, row: Mapping[str, Any], location: str) -> Rule:
    bare = Rule(name)
    try:
        return replace(bare, **parse_access(row))
    except InputError as error:
        return replace(bare, problem=f"{location}: {error}")
