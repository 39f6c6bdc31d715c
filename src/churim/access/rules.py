"""Access, validity and series by path, as an index remembers them for each folder."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from churim.access.fields import ACCESS_FIELDS, parse_access
from churim.access.groups import Allow, narrowest
from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document
from churim.core.unicode import canonical

_OCR_TEXT = re.compile(r"(.+\.(?:pdf|hwpx?|docx?|pptx?|png|jpe?g|tiff?))\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class Rule:
    """Access fields for one file, or for everything under one folder. A field that is left out is not ruled on.

    Attributes:
        path: Below the indexed folder, in any letter case and without wildcards. "" is the whole folder.
        allow: The groups that may see the documents, or `PUBLIC`.
        valid_from: Their first valid day.
        valid_until: Their last valid day.
        series: The series that they are versions of.
        problem: Set by Churim: why the files that it covers are withheld, such as a manifest's faulty row.
        origin: Set by Churim, on a rule that followed a file: where that file came from, or what it links to.
    """

    path: str
    allow: Allow | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    series: str | None = None
    problem: str | None = None
    origin: str | None = None

    def __post_init__(self) -> None:
        parts = [part.strip() for part in canonical(str(self.path)).replace("\\", "/").split("/")]
        while parts and parts[-1] in ("", "*", "**"):
            parts.pop()
        path = "/".join(part for part in parts if part not in ("", "."))
        if self.origin:
            path = self.path  # a real file's name, which may hold anything
        elif "*" in path:
            raise InputError(f"A rule names one file or folder, without wildcards: {self.path!r}.")
        checked = Document(path or "/", "", **self.access)
        object.__setattr__(self, "path", path)
        if checked.allow is not None and checked.allow is not PUBLIC:
            object.__setattr__(self, "allow", tuple(canonical(checked.allow)))

    @property
    def access(self) -> dict[str, Any]:
        """The access fields that it gives."""
        return {name: getattr(self, name) for name in ACCESS_FIELDS if getattr(self, name) is not None}

    @property
    def restricts(self) -> bool:
        """Whether it keeps anybody out."""
        return self.allow not in (None, PUBLIC) or self.problem is not None

    def to_dict(self) -> dict[str, Any]:
        """Returns its fields as JSON values."""
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if self.allow is PUBLIC:
            fields["allow"] = "public"
        return {name: str(value) if isinstance(value, date) else value for name, value in fields.items()}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Reverses `to_dict`.

        Args:
            fields: The JSON values.
        """
        return cls(fields["path"], **parse_access(fields), problem=fields.get("problem"), origin=fields.get("origin"))


@dataclass(frozen=True)
class Policy:
    """What an index remembers about one folder.

    Attributes:
        source: The folder's absolute path.
        prefix: What its files' ids begin with.
        rules: The rules that the user gave.
        manifest: The manifest's absolute path.
        listed: The manifest's rows when it was last read.
        carried: The rules that followed moved and linked files here.
        renamed: The paths of rules, in lower case, whose folders were found again under another name.
        ignore: Patterns of files to pass over.
        columns: For a field, the column that the user named for it.
        data_fields: Fields that look like access, but that the user declared to be data.
        ocr: Whether Tesseract reads scanned pages.
    """

    source: str
    prefix: str = ""
    rules: tuple[Rule, ...] = ()
    manifest: str | None = None
    listed: tuple[Rule, ...] = ()
    carried: tuple[Rule, ...] = ()
    renamed: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    data_fields: tuple[str, ...] = ()
    ocr: bool = False

    @cached_property
    def root(self) -> str:
        """The folder as the start of a place: with forward slashes, and ending in one."""
        return place_of(self.source).rstrip("/") + "/"

    def matching(self, name: str) -> list[Rule]:
        """Returns the rules that cover a file, nearest first.

        Args:
            name: The file's path below the folder.
        """
        return [rule for path in lineage(name) for rule in self._by_path.get(path, ())]

    def is_listed(self, name: str) -> bool:
        """Whether the manifest covers a file, or there is no manifest.

        Args:
            name: The file's path below the folder.
        """
        return not self.manifest or not self._listed_paths.isdisjoint(lineage(name))

    def joined(self, given: Self) -> Self:
        """Returns this policy with what a new run adds to it. A new rule replaces the one on the same path.

        Args:
            given: The new run's arguments.
        """
        rules = {rule.path.casefold(): rule for rule in (*self.rules, *given.rules)}
        return replace(
            self,
            prefix=given.prefix,
            rules=tuple(rules.values()),
            manifest=given.manifest or self.manifest,
            ignore=(*(pattern for pattern in self.ignore if pattern not in given.ignore), *given.ignore),
            columns={**self.columns, **given.columns},
            data_fields=tuple(dict.fromkeys(self.data_fields + given.data_fields)),
            ocr=self.ocr or given.ocr,
        )

    def added_since(self, earlier: Self | None) -> Self:
        """Returns this policy with only the rules and manifest rows that an earlier one lacked.

        Args:
            earlier: The folder's policy before this run, if it had one.
        """
        known = {*earlier.rules, *earlier.listed} if earlier else set()
        rules = tuple(rule for rule in self.rules if rule not in known)
        return replace(self, rules=rules, listed=tuple(row for row in self.listed if row not in known), carried=())

    def to_json(self) -> str:
        """Returns the stored form."""
        return json.dumps({name: getattr(self, name) for name in self.__dataclass_fields__}, default=Rule.to_dict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Reverses `to_json`.

        Args:
            text: The stored form.
        """
        fields = json.loads(text)
        for name in ("rules", "listed", "carried"):
            fields[name] = tuple(map(Rule.from_dict, fields.get(name, ())))
        for name in ("renamed", "ignore", "data_fields"):
            fields[name] = tuple(fields.get(name, ()))
        return cls(**fields)

    @cached_property
    def _by_path(self) -> dict[str, list[Rule]]:
        by_path: dict[str, list[Rule]] = {}
        for rule in (*self.carried, *self.listed, *self.rules):  # on one path, the earlier wins
            by_path.setdefault(rule.path.casefold(), []).append(rule)
        return by_path

    @cached_property
    def _listed_paths(self) -> set[str]:
        return {rule.path.casefold() for rule in self.listed}


@dataclass(frozen=True)
class Ruling:
    """What all the rules together say about one file or id.

    Attributes:
        access: Each access field, from the nearest rule that gives it.
        problem: Why the document must be withheld, if it must.
        default_allow: For a document that is added directly: the groups of a whole folder's rule.
    """

    access: Mapping[str, Any] = field(default_factory=dict)
    problem: str | None = None
    default_allow: Allow | None = None


class PlacedRule(NamedTuple):
    """A rule, with the absolute path that it names."""

    place: str
    rule: Rule


class RuleBook:
    """The rules of all the folders in an index. They hold for a place on disk, whichever folder is being indexed.

    Args:
        policies: One for each folder.
    """

    def __init__(self, policies: Iterable[Policy]) -> None:
        self.policies = {policy.source: policy for policy in policies}

    def replacing(self, policy: Policy) -> "RuleBook":
        """Returns a copy in which one folder has another policy.

        Args:
            policy: That policy.
        """
        return RuleBook([*self.policies.values(), policy])

    def for_file(self, place: str) -> Ruling:
        """Returns what the rules say about a file. A manifest must cover every file of its folder.

        Args:
            place: The file's absolute path, from `place_of`.
        """
        for policy in self.policies.values():
            if place.startswith(policy.root) and not policy.is_listed(place.removeprefix(policy.root)):
                return Ruling(problem=f"the manifest {Path(str(policy.manifest)).name} does not cover it")
        return _nearest([placed.rule for placed in self._covering(place)])

    def for_id(self, document_id: str) -> Ruling:
        """Returns what the rules say about a document that is added directly, as if its id were a file's.

        Args:
            document_id: The id.
        """
        by_path: list[Rule] = []
        whole_folder: list[Allow] = []
        # The longest prefix names the folder that the id belongs to most nearly.
        for policy in sorted(self.policies.values(), key=lambda policy: -len(policy.prefix)):
            if document_id.startswith(policy.prefix):
                rules = policy.matching(document_id.removeprefix(policy.prefix))
                by_path += [rule for rule in rules if rule.path or policy.prefix]
                whole_folder += [rule.allow for rule in rules if not rule.path and rule.allow is not None][:1]
        return replace(_nearest(by_path), default_allow=narrowest(whole_folder) if whole_folder else None)

    def governing(self, place: str) -> PlacedRule | None:
        """Returns the rule that decides who may see a file, if there is one.

        Args:
            place: The file's absolute path, from `place_of`.
        """
        return next((placed for placed in self._covering(place) if placed.rule.allow is not None), None)

    def _covering(self, place: str) -> list[PlacedRule]:
        covering = [
            PlacedRule((policy.root + rule.path).rstrip("/"), rule)
            for policy in self.policies.values()
            if place.startswith(policy.root)
            for rule in policy.matching(place.removeprefix(policy.root))
        ]
        return sorted(covering, key=lambda placed: (-len(placed.place), placed.rule.origin is None))


def place_of(path: str | Path) -> str:
    """Returns an absolute path in the form in which rules compare it.

    Args:
        path: The path.
    """
    return str(canonical(str(path))).replace("\\", "/")


def covers(folder: str, path: str) -> bool:
    """Whether a path is another one or lies below it, in any letter case.

    Args:
        folder: The outer path. "" covers everything.
        path: The inner path.
    """
    return not folder or f"{path}/".casefold().startswith(f"{folder}/".casefold())


def described_file(name: str) -> str:
    """Returns the file that an OCR text such as scan.pdf.txt belongs to, and any other name as it is.

    Args:
        name: A file's name or path.
    """
    match = _OCR_TEXT.fullmatch(name)
    return match[1] if match else name


def lineage(name: str) -> Iterator[str]:
    """Yields the paths whose rules cover a file, nearest first and in lower case, as Windows and macOS ignore case.

    Args:
        name: The file's path below its folder.
    """
    name = name.casefold()
    path = described_file(name)
    if path != name:
        yield name
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""


def _nearest(rules: Sequence[Rule]) -> Ruling:
    access: dict[str, Any] = {}
    for rule in rules:
        if rule.problem and len(access) < len(ACCESS_FIELDS):
            return Ruling(problem=rule.problem)
        access = rule.access | access
    return Ruling(access)
