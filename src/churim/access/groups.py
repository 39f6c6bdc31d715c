"""Lists of groups: reading them as people type them, and comparing them."""

from collections.abc import Iterable, Sequence

from churim.core.errors import InputError
from churim.core.records import PUBLIC, Public
from churim.core.unicode import canonical
from churim.text.cells import parse_list

Allow = Sequence[str] | Public  # everybody, or the groups of which an asker needs one

_EVERYBODY = ("public", "공개", "전체공개", "전체 공개")


def parse_allow(value: object) -> Allow | None:
    """Reads a field or a cell that says who may see something. A blank one could mean anything, and is refused.

    Args:
        value: A list of groups, a text that lists them, a word for everybody, or `None` for no statement.
    """
    if value is None or value is PUBLIC:
        return value
    if isinstance(value, str) and canonical(value).strip().casefold() in _EVERYBODY:
        return PUBLIC
    if isinstance(value, list | tuple) and all(isinstance(group, str | int) for group in value):
        return tuple(canonical(parse_list(list(value))))
    if isinstance(value, str) and value.strip():
        return tuple(canonical(parse_list(value)))
    raise InputError(f'allow must be a list of groups or "public", not {value!r}')


def is_within(allow: Allow, limit: Allow) -> bool:
    """Whether everybody whom one list admits is admitted by another too.

    Args:
        allow: The list to check.
        limit: The list that it must not be wider than.
    """
    if limit is PUBLIC:
        return True
    return allow is not PUBLIC and set(allow) <= set(limit)


def narrowest(allows: Iterable[Allow]) -> Allow:
    """Returns the groups that every one of some lists admits.

    Args:
        allows: The lists. With none, the result is `PUBLIC`.
    """
    restricted = [set(allow) for allow in allows if allow is not PUBLIC]
    return tuple(sorted(set.intersection(*restricted))) if restricted else PUBLIC


def describe(allow: Allow) -> str:
    """Words a list of groups for a message.

    Args:
        allow: The list.
    """
    return "everybody" if allow is PUBLIC else ", ".join(allow) or "nobody"
