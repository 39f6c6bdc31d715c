"""Access, validity and series by path, for files that carry none of their own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from churim.core.errors import InputError, error_location
from churim.core.records import PUBLIC, Document, Public
from churim.core.unicode import canonical
from churim.documents.datasets import TABLE_FIELDS
from churim.documents.folder import described_file
from churim.documents.records import ACCESS, parse_access
from churim.documents.sheets import read_rows

_COLUMNS = {
    "path": ("file", "filename", "filepath", "folder", "경로", "파일", "파일명", "파일경로", "폴더", "id"),
    **{field: TABLE_FIELDS[field] for field in ACCESS},
}


@dataclass(frozen=True)
class Rule:
    """For a file, or all under a folder, by its path below the indexed folder. "" is the whole folder."""

    path: str
    allow: Sequence[str] | Public | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    series: str | None = None
    problem: str | None = None  # why its row could not be understood, which refuses the files that it covers

    def __post_init__(self) -> None:
        parts = [part.strip() for part in canonical(str(self.path)).replace("\\", "/").split("/")]
        while parts and parts[-1] in ("", "*", "**"):
            parts.pop()
        if "*" in (path := "/".join(part for part in parts if part not in ("", "."))):
            raise InputError(f"A rule names one file or folder, without wildcards: {self.path!r}.")
        checked = Document(path or "/", "", **self.access)
        object.__setattr__(self, "path", path)
        object.__setattr__(self, "allow", checked.allow)

    @property
    def access(self) -> dict[str, Any]:
        return {field: value for field in ACCESS if (value := getattr(self, field)) is not None}

    def to_dict(self) -> dict[str, Any]:
        plain = {name: "public" if own is PUBLIC else own for name, own in vars(self).items() if own is not None}
        return {name: str(own) if isinstance(own, date) else own for name, own in plain.items()}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(fields["path"], **parse_access(fields), problem=fields.get("problem"))


def read_rules(path: str | Path, root: Path | None = None) -> list[Rule]:
    """A table of path, groups, dates and series. A path may also be absolute, under `root`."""
    rules: dict[str, Rule] = {}
    with error_location(path):
        rows = read_rows(Path(path), _COLUMNS, ["path"])
        if not any(field in row for _, row in rows for field in ACCESS):
            raise InputError("it has no row with groups, valid_from, valid_until or series")
        # A heading that is not understood may be the one that restricts.
        if strange := [name for _, row in rows for name in row if name not in _COLUMNS and "allow" not in row]:
            raise InputError(f"it has a column {strange[0]!r} but none called groups; rename or remove that column")
        for line, row in rows:
            if not (name := str(row["path"] or "").strip()):
                raise InputError(f"line {line} has no path")
            rule = _rule(name.removeprefix(f"{root}/") if root else name, row, f"line {line} of {Path(path).name}")
            if (earlier := rules.get(key := rule.path.casefold())) and earlier.access != rule.access:
                rule = Rule(rule.path, problem=f"{Path(path).name} has rows for it that disagree")
            rules[key] = earlier if earlier and earlier.problem else rule
    return list(rules.values())


def _rule(name: str, row: Mapping[str, Any], place: str) -> Rule:
    bare = Rule(name)
    try:
        return replace(bare, **parse_access(row))
    except InputError as error:
        return replace(bare, problem=f"{place}: {error}")


def lineage(name: str) -> Iterator[str]:
    """The paths whose rules apply to a file, nearest first. They match in any case, as on Windows and macOS."""
    name = name.casefold()
    if (owner := described_file(name)) != name:
        yield name
    while owner:
        yield owner
        owner = owner.rpartition("/")[0]
    yield ""


def nearest(rules: Iterable[Rule]) -> dict[str, Any]:
    """Each field from the first rule that gives it."""
    access: dict[str, Any] = {}
    for rule in rules:
        if rule.problem and len(access) < len(ACCESS):
            raise InputError(rule.problem)
        access = rule.access | access
    return access


def governed(document: Document, access: Mapping[str, Any]) -> Document:
    """A document's own fields stand."""
    missing = {field: value for field, value in access.items() if getattr(document, field) is None}
    return replace(document, **missing) if missing else document
