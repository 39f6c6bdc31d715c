"""Files of records (JSON Lines, CSV, TSV) as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from churim.core.errors import InputError
from churim.core.unicode import canonical

Names = Mapping[str, Collection[str]]  # a field, and the spellings that mean it
Row = tuple[int, dict[str, Any]]  # a line number, and that line's cells

_DATE = re.compile(
    r"(\d{4})\s*[-./년]\s*(\d{1,2})\s*[-./월]\s*(\d{1,2})\s*[.일]?(?:[T ]00:00(?::00)?)?|(\d{4})(\d\d)(\d\d)"
)
_HEADER_WITHIN = 20

csv.field_size_limit(2**31 - 1)


def decode(data: bytes) -> str:
    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp949"], threshold=1, preemptive_behaviour=False).best()
    if best is None or "\0" in (text := str(best)):
        raise InputError("it is not text in UTF-8, UTF-16 or CP949")
    return text.removeprefix("\ufeff")


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*(?:\{\s*["}]|\[\s*["{\]])', text))


def json_lines(text: str) -> Iterator[tuple[int, Any]]:
    """Each line's value with its number. One JSON list counts as an item a line."""
    if text.lstrip().startswith("["):
        try:
            yield from enumerate(json.loads(text), 1)
            return
        except (ValueError, RecursionError) as error:
            raise InputError(f"it begins like a JSON list, but is not one ({error})") from error
    # Not splitlines(): a JSON string may hold U+2028.
    for number, line in enumerate(re.split(r"\r\n|\n|\r", text), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(f"line {number} is not JSON ({getattr(error, 'msg', error)})") from error


def rows(text: str, names: Names, required: Collection[str]) -> list[Row]:
    """The records of a JSON Lines or delimited file, with known columns under their field's name."""
    if not looks_like_json(text):
        return _delimited(text, names, required)
    found = []
    for number, value in json_lines(text):
        record = rename(value, names) if isinstance(value, dict) else {}
        if missing := [name for name in required if name not in record]:
            raise InputError(f"line {number} has no {_spellings(missing, names)}")
        found.append((number, record))
    return found


def rename(record: Mapping[Any, Any], names: Names) -> dict[str, Any]:
    return dict(zip(_fields(list(map(str, record)), names), record.values(), strict=True))


def parse_day(value: object, what: str) -> date | None:
    if value is None or not (text := canonical(str(value)).strip()):
        return None
    try:
        if match := _DATE.fullmatch(text):
            return date(*(int(part) for part in match.groups() if part))
    except ValueError:
        pass
    raise InputError(f"{what} {text!r} is not a date with its year first, such as 2026-03-01")


def parse_list(value: object, separators: str = ",;|\n") -> list[str]:
    """A JSON list, or a cell that holds one or several items."""
    if isinstance(value, str) and re.fullmatch(r"\s*\[.*\]\s*", value, re.DOTALL):
        value = [item.strip().strip("'\"") for item in value.strip()[1:-1].split(",")]
    items = value if isinstance(value, list) else [] if value is None else re.split(f"[{separators}]", str(value))
    return [text for item in items if item is not None and (text := str(item).strip())]


def _delimited(text: str, names: Names, required: Collection[str]) -> list[Row]:
    # The header is the first row that, under some separator, names the required columns; a title may stand above it.
    for separator in "\t,;|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            header = _fields(cells, names)
            if set(required) <= set(header):
                body = [(reader.line_num, row) for row in reader if "".join(row).strip() and row != cells]
                return [(number, _record(number, header, row)) for number, row in body]
            if reader.line_num > _HEADER_WITHIN:
                break
    raise InputError(f"no header row names the columns {_spellings(required, names)}")


def _record(number: int, header: list[str], cells: list[str]) -> dict[str, Any]:
    if "".join(cells[len(header) :]).strip():
        raise InputError(f"line {number} has more cells than the header; quote any cell that holds the separator")
    if len(cells) < len(header) and "\n" in cells[-1]:
        raise InputError(f"a quotation mark before line {number} is never closed")
    return {name: cell.strip() for name, cell in zip(header, cells + [""] * len(header), strict=False) if name}


def _fields(columns: list[str], names: Names) -> list[str]:
    """Where several columns could mean one field, its own name wins, and then the spellings in their order."""
    header = [column.strip() for column in columns]
    plain = [re.sub(r"[\s_-]", "", canonical(column)).casefold() for column in columns]
    for name, spellings in names.items():
        spelling = next((own for own in (name.replace("_", ""), *spellings) if own in plain), None)
        places = [place for place, own in enumerate(plain) if own == spelling]
        if len(places) > 1:
            raise InputError(f"two fields mean {name}")
        for place in places:
            header[place] = name
    return header


def _spellings(fields: Collection[str], names: Names) -> str:
    return " and ".join(f"{name} (or {', '.join(list(names[name])[:3])})" for name in fields)
