"""Dates and lists as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime
from itertools import product

from churim.core.errors import InputError
from churim.core.records import PUBLIC, Public
from churim.core.unicode import canonical

_YEAR_FIRST = re.compile(
    r"(?:(\d{4})\s*[-./년]\s*(\d{1,2})\s*[-./월]\s*(\d{1,2})\s*[.일]?|(\d{4})(\d\d)(\d\d))"
    r"(?:\s*\(?[월화수목금토일](?:요일)?\)?)?"
    # A time in a named zone may fall on another day where the index is, so only midnight passes with one.
    r"(?:[T\s]\s*(?:00:00(?::00)?(?:\.0+)?(?:Z|[-+]\d\d:?\d\d)"
    r"|(?:오[전후] )?\d{1,2}:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[AP]M)?))?"
)
_EVERYBODY = ("public", "공개", "전체공개", "전체 공개")


def parse_day(value: object, what: str) -> date | None:
    if value is None or not (text := " ".join(canonical(str(value)).split())):
        return None
    days = set()
    with suppress(ValueError, OverflowError):
        if match := _YEAR_FIRST.fullmatch(text):
            return date(*(int(part) for part in match.groups() if part))
        if re.search(r"(?<!\d)\d{4}(?!\d)", text) and not re.match(r"\d{4}[-./]\d", text):
            days = _readings(text)
    if len(days) == 1:
        return days.pop()
    if len(days) == 2 and min(days).month == max(days).day:
        raise InputError(f"{what} {text!r} is ambiguous: write {min(days)} or {max(days)}")
    raise InputError(f"{what} {text!r} is not a whole date, such as 2026-03-01")


def _readings(text: str) -> set[date]:
    """Day first and month first. Two defaults show up a part that the text leaves out."""
    from dateutil.parser import parse

    ways = product((True, False), (datetime(2000, 5, 20), datetime(2004, 10, 25)))
    return {parse(text, dayfirst=day_first, default=default, ignoretz=True).date() for day_first, default in ways}


def parse_list(value: object, separators: str = ",;|\n") -> list[str]:
    """A JSON list, or a cell that holds one or several items."""
    if isinstance(value, str) and re.fullmatch(r"\s*\[.*\]\s*", value, re.DOTALL):
        value = [item.strip().strip("'\"") for item in value.strip()[1:-1].split(",")]
    items = value if isinstance(value, list) else [] if value is None else re.split(f"[{separators}]", str(value))
    return [text for item in items if item is not None and (text := str(item).strip())]


def parse_allow(value: object) -> list[str] | Public | None:
    if value is None or value is PUBLIC:
        return value
    if isinstance(value, str) and canonical(value).strip().casefold() in _EVERYBODY:
        return PUBLIC
    if isinstance(value, list | tuple) and all(isinstance(group, str | int) for group in value):
        return parse_list(list(value))
    if isinstance(value, str) and value.strip():
        return parse_list(value)
    raise InputError(f'allow must be a list of groups or "public", not {value!r}')
