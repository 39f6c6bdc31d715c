"""API keys: who is calling, and what that lets them see."""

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
    """What the sender of a request may do.

    Attributes:
        groups: Whose documents it sees, beside the public ones.
        where: A metadata filter that joins each of its searches.
        admin: Whether it may add and delete documents.
        gateway: Whether it may name its user's groups, and the date.
    """

    groups: tuple[str, ...] = ()
    where: dict[str, str | list[str]] = Field(default_factory=dict)
    admin: bool = False
    gateway: bool = False

    def asker(
        self, groups: Sequence[str] | None = None, as_of: date | None = None, where: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """Returns the `groups`, `as_of` and `where` of a search by this caller, and refuses what it may not claim.

        Args:
            groups: The groups that the request names.
            as_of: The day that the request names.
            where: The request's filter, which can only narrow the caller's.
        """
        if not self.gateway and (groups is not None or as_of is not None):
            raise Refused(403, "groups and as_of come from the API key. Only a gateway's key may name them.")
        return {
            "groups": self.groups if groups is None else groups,
            "as_of": as_of,
            "where": intersect_filters(self.where, where or {}),
        }


class Key(Caller):
    """An entry of the keys file.

    Attributes:
        key: The secret that the caller sends.
        name: A remark for whoever keeps the file.
    """

    key: str = Field(pattern=r"^[!-~]+$", repr=False)
    name: str = ""


def intersect_filters(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the metadata filter that passes only what both pass.

    Args:
        first: A value, or a list of values, for each field.
        second: Another such filter.
    """
    intersection = {**first, **second}
    for name in first.keys() & second.keys():
        allowed = set(facets({name: first[name]}))
        values = second[name] if isinstance(second[name], list) else [second[name]]
        intersection[name] = [value for value in values if allowed.intersection(facets({name: value}))]
    return intersection


def read_keys(path: Path) -> tuple[Key, ...]:
    """Reads and checks a keys file. No error message quotes a key.

    Args:
        path: A YAML list of entries with the fields of `Key`.
    """
    # Every value stays text, so that a group called "no" or "007" keeps its name.
    entries = read_yaml(path, yaml.BaseLoader)
    if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{path} must be a list of entries, such as `- {{key: SECRET, groups: [hr]}}`.")
    keys: dict[str, Key] = {}
    for number, entry in enumerate(entries, 1):
        with error_location(f"{path}, entry {number}"):
            groups = group_names(parse_list(entry.get("groups")), "groups")
            key = Key(**entry | {"groups": groups})
            if key.admin and key.where:
                raise InputError("an admin can replace any document, so a `where` could not confine it")
            if key.key in keys:
                raise InputError("its key is also an earlier entry's")
            keys[key.key] = key
    return tuple(keys.values())


class Keyring:
    """Finds the caller for the key that a request sends.

    Args:
        keys: The known keys. Without any, every caller is anonymous.
    """

    def __init__(self, keys: Sequence[Key]) -> None:
        self._hashed_keys = [(_hashed(key.key), key) for key in keys]

    def caller(self, authorization: str) -> Caller:
        """Returns the caller, or refuses the request with 401.

        Args:
            authorization: The request's Authorization header: the key, with or without "Bearer" before it.
        """
        if not self._hashed_keys:
            return Caller()
        scheme, _, token = authorization.strip().partition(" ")
        sent = _hashed(token.strip() if scheme.lower() == "bearer" else authorization.strip())
        # Hashes are of one length, and every key is tried, so the time taken tells nothing.
        matches = [key for known, key in self._hashed_keys if hmac.compare_digest(known, sent)]
        if not matches:
            raise Refused(401, "Send a valid API key, as `Authorization: Bearer KEY`.")
        return matches[0]


def _hashed(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()
