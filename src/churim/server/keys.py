"""Who is calling, and what that lets them see."""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from churim.access.eligibility import facets
from churim.core.errors import InputError, error_location
from churim.core.records import group_names
from churim.core.validation import ValidatedModel
from churim.documents.decoding import read_yaml
from churim.server.errors import Refused
from churim.text.cells import parse_list


class Caller(ValidatedModel):
    """`where` joins every search. An `admin` writes, and a `gateway` may name its user's groups and the date."""

    groups: tuple[str, ...] = ()
    where: dict[str, str | list[str]] = Field(default_factory=dict)
    admin: bool = False
    gateway: bool = False

    def asking(
        self, groups: Sequence[str] | None = None, as_of: date | None = None, where: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """As arguments of a search."""
        if not self.gateway and (groups is not None or as_of is not None):
            raise Refused(403, "groups and as_of come from the API key. Only a gateway's key may name them.")
        return {
            "groups": self.groups if groups is None else groups,
            "as_of": as_of,
            "where": both(self.where, where or {}),
        }


class Key(Caller):
    key: str = Field(pattern=r"^[!-~]+$", repr=False)
    name: str = ""


def both(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Filters only intersect."""
    joined = {**first, **second}
    for name in first.keys() & second.keys():
        allowed, asked = set(facets({name: first[name]})), second[name]
        joined[name] = [
            own for own in (asked if isinstance(asked, list) else [asked]) if allowed & set(facets({name: own}))
        ]
    return joined


def read_keys(path: Path) -> tuple[Key, ...]:
    # Every value stays text, so that a group called "no" or "007" keeps its name.
    listed, keys = read_yaml(path, yaml.BaseLoader), dict[str, Key]()
    if not isinstance(listed, list) or not listed or not all(isinstance(own, dict) for own in listed):
        raise InputError(f"{path} must be a list of entries, such as `- {{key: SECRET, groups: [hr]}}`.")
    for number, fields in enumerate(listed, 1):
        with error_location(f"{path}, entry {number}"):
            key = Key(**fields | {"groups": group_names(parse_list(fields.get("groups")), "groups")})
            if key.admin and key.where:
                raise InputError("an admin can replace any document, so a `where` could not confine it")
            if keys.setdefault(key.key, key) is not key:
                raise InputError("its key is also an earlier entry's")
    return tuple(keys.values())


class Keyring:
    def __init__(self, keys: Sequence[Key]) -> None:
        self._keys = [(_hashed(key.key), key) for key in keys]

    def caller(self, authorization: str) -> Caller:
        if not self._keys:
            return Caller()
        scheme, _, token = authorization.strip().partition(" ")
        given = _hashed(token.strip() if scheme.lower() == "bearer" else authorization.strip())
        # Hashes are of one length, and every key is tried, so the time taken tells nothing.
        if not (matches := [key for known, key in self._keys if hmac.compare_digest(known, given)]):
            raise Refused(401, "Send a valid API key, as `Authorization: Bearer KEY`.")
        return matches[0]


def _hashed(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
