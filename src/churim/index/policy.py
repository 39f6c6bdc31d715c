"""What an index remembers about a folder: who may see which path, what to ignore, and which columns to read."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from churim.core.errors import error_location
from churim.core.unicode import canonical
from churim.documents.rules import Rule, lineage, nearest


@dataclass(frozen=True)
class Policy:
    source: str
    prefix: str = ""
    rules: Sequence[Rule] = ()
    manifest: str | None = None
    listed: Sequence[Rule] = ()  # the manifest's rows when it was last read
    ignore: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)

    def matching(self, name: str) -> list[Rule]:
        """Nearest first. A manifest must cover every file."""
        paths, (listed, rules) = list(lineage(name)), self._by_path
        if self.manifest and not any(path in listed for path in paths):
            return [Rule(name.replace("*", ""), problem=f"the manifest {Path(self.manifest).name} does not cover it")]
        return [own[path] for path in paths for own in (listed, rules) if path in own]

    @cached_property
    def _by_path(self) -> list[dict[str, Rule]]:
        return [{rule.path.casefold(): rule for rule in rules} for rules in (self.listed, self.rules)]

    def to_json(self) -> str:
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return json.dumps(plain, default=Rule.to_dict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        plain = json.loads(text)
        return cls(**plain | {name: [Rule.from_dict(own) for own in plain[name]] for name in ("rules", "listed")})


def file_access(policies: Iterable[Policy], source: str, name: str) -> dict[str, Any]:
    """Rules hold for a place on disk, whichever folder above or below theirs is being indexed."""
    place, ranked = f"{_folder(source)}{name}", []
    for policy in policies:
        if place.startswith(folder := _folder(policy.source)):
            ranked += [(len(folder) + len(rule.path), rule) for rule in policy.matching(place.removeprefix(folder))]
    return nearest(rule for _, rule in sorted(ranked, key=lambda pair: -pair[0]))


def id_access(policies: Iterable[Policy], document_id: str) -> dict[str, Any]:
    """For a document that is added directly, under an id that a file in a folder with rules would have."""
    for policy in policies:
        if document_id.startswith(policy.prefix):
            listed, rules = policy._by_path
            paths = [path for path in lineage(document_id.removeprefix(policy.prefix)) if path or policy.prefix]
            with error_location(f"Document {document_id!r}"):
                if access := nearest(own[path] for path in paths for own in (listed, rules) if path in own):
                    return access
    return {}


def _folder(source: str) -> str:
    return str(canonical(source)).replace("\\", "/").rstrip("/") + "/"
