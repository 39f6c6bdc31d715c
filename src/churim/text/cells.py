"""Dates, lists and column names as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from itertools import product

from churim.core.errors import InputError
from churim.core.unicode import canonical

_YEAR_FIRST = re.compile(
    r"(?:(\d{4})\s*[-./년]\s*(\d{1,2})\s*[-./월]\s*(\d{1,2})\s*[.일]?|(\d{4})(\d\d)(\d\d))"
    r"(?:\s*\(?[월화수목금토일](?:요일)?\)?)?"
    # A time in a named zone may fall on another day where the index is, so only midnight passes with one.
    r"(?:[T\s]\s*(?:00:00(?::00)?(?:\.0+)?(?:Z|[-+]\d\d:?\d\d)"
    r"|(?:오[전후] )?\d{1,2}:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[AP]M)?))?"
)
_LONGEST_NAME = 64


def parse_day(value: object, what: str) -> date | None:
    """Reads a date, and refuses one that is ambiguous or incomplete. A blank is `None`.

    Args:
        value: Such as 2026-03-01, 2026. 3. 1., 2026년 3월 1일 or 1 March 2026.
        what: The field's name, for the message.
    """
    text = "" if value is None else " ".join(canonical(str(value)).split())
    if not text:
        return None
    days = set()
    with suppress(ValueError, OverflowError):
        if match := _YEAR_FIRST.fullmatch(text):
            return date(*(int(part) for part in match.groups() if part))
        if re.search(r"(?<!\d)\d{4}(?!\d)", text) and not re.match(r"\d{4}[-./]\d", text):
            days = _possible_days(text)
    if len(days) == 1:
        return days.pop()
    if len(days) == 2 and min(days).month == max(days).day:
        raise InputError(f"{what} {text!r} is ambiguous: write {min(days)} or {max(days)}")
    raise InputError(f"{what} {text!r} is not a whole date, such as 2026-03-01")


def parse_list(value: object, separators: str = ",;|\n") -> list[str]:
    """Reads a list's items, without blank ones.

    Args:
        value: A list, a list written in brackets, or a cell that holds one or several items.
        separators: The characters that separate the items in a cell.
    """
    if value is None:
        return []
    if isinstance(value, list):
        items = [str(item) for item in value if item is not None]
    elif isinstance(value, str) and re.fullmatch(r"\s*\[.*\]\s*", value, re.DOTALL):
        items = [item.strip().strip("'\"") for item in value.strip()[1:-1].split(",")]
    else:
        items = re.split(f"[{separators}]", str(value))
    return [item.strip() for item in items if item.strip()]


def plain_name(name: str) -> str:
    """Returns a field's name as it is compared: without case, spaces, underscores and hyphens.

    Args:
        name: A key or a column's heading. Only its beginning counts, since any cell may be tried as a heading.
    """
    return _plain_name(name[:_LONGEST_NAME])


@lru_cache(maxsize=4096)
def _plain_name(name: str) -> str:
    return re.sub(r"[\s_-]", "", canonical(name)).casefold()


def _possible_days(text: str) -> set[date]:
    """Day first and month first. Two defaults show up a part that the text leaves out."""
    from dateutil.parser import parse

    ways = product((True, False), (datetime(2000, 5, 20), datetime(2004, 10, 25)))
    return {parse(text, dayfirst=day_first, default=default, ignoretz=True).date() for day_first, default in ways}
