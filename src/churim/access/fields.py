"""What a document says about its own access, and which field names can be trusted to mean that."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from churim.access.groups import Allow, describe, is_within, parse_allow
from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document
from churim.text.cells import parse_day, plain_name

# Each field with its other spellings, as `plain_name` writes them. These can mean nothing else.
ACCESS_FIELDS: Mapping[str, tuple[str, ...]] = {
    "allow": ("acl", "allowedgroups", "접근권한", "열람권한", "허용그룹"),
    "valid_from": ("시행일", "effectivedate", "effectivefrom", "시행일자", "유효시작일"),
    "valid_until": ("만료일", "validto", "expirydate", "expirationdate", "만료일자", "유효종료일", "폐지일"),
    "series": ("시리즈",),
}
# These usually mean `allow`, but may be data. They can narrow what a rule allows, and never widen it.
LIKELY_ALLOW = (
    *("groups", "access", "permission", "permissions", "allowed", "allowgroup", "allowgroups", "allowedgroup"),
    *("accessgroup", "accessgroups", "권한", "공개범위", "열람그룹", "접근그룹", "권한그룹"),
)
# These may mean access, or anything else. Somebody has to say which.
_UNCLEAR = re.compile(
    r"group|visibility|visibleto|readers|viewers|sharedwith|restricted(to)?|confidential(ity)?|(is)?private|deny"
    r"|(allow|allowed|access|acl|read|view|security|permitted|authori[sz]ed|deny|denied)"
    r"(groups?|roles?|users?|teams?|list|control|level|rights?|permissions?)"
    r"|그룹|대외비|비공개|(열람|접근|공개|보안|비밀)(대상|범위|등급|부서|여부|구분|제한|가능|허용)자?|열람자"
)
_DEEPEST = 4  # levels of nested metadata that are searched for access fields


class UnclearField(InputError):
    """A field that may say who can see a document.

    Args:
        name: The field.
        cause: Why it cannot be taken at its word.
    """

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(cause)
        self.name = name


def parse_access(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Reads the four access fields, as arguments of a `Document` or a `Rule`.

    Args:
        fields: A record whose keys already have their standard names.
    """
    return {
        "allow": parse_allow(fields.get("allow")),
        "valid_from": parse_day(fields.get("valid_from"), "valid_from"),
        "valid_until": parse_day(fields.get("valid_until"), "valid_until"),
        "series": str(fields["series"]) if fields.get("series") else None,
    }


def standard_name(name: str) -> str | None:
    """Returns the access field that a name certainly means, if any.

    Args:
        name: A key or a column's heading, in any case and spacing.
    """
    plain = plain_name(name)
    for field, spellings in ACCESS_FIELDS.items():
        if plain == plain_name(field) or plain in spellings:
            return field
    return None


def probably_means_allow(name: str) -> bool:
    """Whether a name certainly or usually says who may see a document.

    Args:
        name: A key or a column's heading.
    """
    return standard_name(name) == "allow" or plain_name(name) in LIKELY_ALLOW


def may_mean_allow(name: str) -> bool:
    """Whether a name could say who may see a document, so that it must not be passed over.

    Args:
        name: A key or a column's heading.
    """
    return probably_means_allow(name) or bool(_UNCLEAR.fullmatch(plain_name(name)))


def with_stated_allow(
    document: Document,
    limit: Allow = PUBLIC,
    allow_field: str | None = None,
    data_fields: Collection[str] = (),
) -> Document:
    """Fills in a document's `allow` from its metadata, or raises `UnclearField` if that leaves it in doubt.

    Args:
        document: It is returned as it is if it has `allow` already.
        limit: What the rule for its path allows.
        allow_field: The field that the user named for `allow`.
        data_fields: The fields that the user declared to be plain data.
    """
    if document.allow is not None:
        return document
    declared = set(map(plain_name, data_fields))
    stated: dict[str, Allow] = {}
    unclear: list[str] = []
    for name, value, depth in _fields(document.metadata):
        if value is None or plain_name(name) in declared:
            continue
        is_named = allow_field is not None and plain_name(name) == plain_name(allow_field)
        if depth == 0 and (is_named or standard_name(name) == "allow"):
            return replace(document, allow=parse_allow(value))
        if depth == 0 and probably_means_allow(name):
            stated[name] = _likely_allow(name, value, limit)
        elif may_mean_allow(name):
            unclear.append(name)
    if len(stated) > 1 and len({allow if allow is PUBLIC else frozenset(allow) for allow in stated.values()}) > 1:
        raise UnclearField(min(stated), f"its field {min(stated)!r} may say who can see it, but another disagrees")
    if stated:
        return replace(document, allow=next(iter(stated.values())))
    if unclear:
        raise UnclearField(unclear[0], f"its field {unclear[0]!r} may say who can see it")
    return document


def _likely_allow(name: str, value: object, limit: Allow) -> Allow:
    try:
        allow = parse_allow(value)
    except InputError:
        allow = None
    if allow is None:
        raise UnclearField(name, f"its field {name!r} may say who can see it, but holds no list of groups")
    if not is_within(allow, limit):
        raise UnclearField(
            name, f"its field {name!r} may say who can see it, beyond its folder's rule ({describe(limit)})"
        )
    return allow


def _fields(metadata: Mapping[str, Any], depth: int = 0) -> Iterator[tuple[str, Any, int]]:
    for name, value in metadata.items():
        yield str(name), value, depth
        if isinstance(value, Mapping) and depth < _DEEPEST:
            yield from _fields(value, depth + 1)
