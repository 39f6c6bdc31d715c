"""Records out of JSON and delimited text, as people and spreadsheets save them."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from typing import Any

from churim.core.errors import InputError
from churim.documents.limits import MAX_PARSED, MAX_TEXT, too_large
from churim.text.cells import plain_name

Names = Mapping[str, Collection[str]]  # a field, and the spellings that mean it
Grid = Iterable[tuple[int, list[str] | InputError]]  # line numbers, each with its cells or why it has none
Records = Iterator[tuple[int, Any]]  # line numbers, each with its value or an InputError
IsHeader = Callable[[list[str]], bool]

LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # with its ending
_HEADER_WITHIN = 20  # rows
_SEPARATORS = "\t,;|"


def looks_like_json(text: str) -> bool:
    """Whether a text begins like a JSON object or list.

    Args:
        text: The text, or its beginning.
    """
    return bool(re.match(r'\s*(?:\{\s*["}]|\[\s*["{\]])', text))


def split_lines(text: str) -> list[str]:
    """Splits at line endings, and keeps them. Unlike `splitlines`, it leaves U+2028 inside a cell or JSON string.

    Args:
        text: The text.
    """
    return LINE.findall(text)


def json_records(lines: Iterable[str]) -> Records:
    """Yields the records of JSON Lines as they are read, or of one list, one object, or one object around a list.

    Args:
        lines: The file's lines.
    """
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    head = list(islice(numbered, 2))
    opening = head[0][1].strip() if head else ""
    if opening.startswith("[") or opening == "{":
        yield from enumerate(_unwrapped(_whole_json(line for _, line in chain(head, numbered))), 1)
    elif len(head) == 1:
        yield from enumerate(_unwrapped(_json_line(opening)), head[0][0])
    else:
        yield from ((number, _json_line(line)) for number, line in chain(head, numbered))


def sound(records: Records) -> Records:
    """Passes on the records of a file that is of no use in part, and raises `InputError` at the first faulty one.

    Args:
        records: The records or rows.
    """
    for number, value in records:
        if isinstance(value, InputError):
            raise InputError(f"line {number}: {value}")
        yield number, value


def delimited(lines: Iterable[str], is_header: IsHeader) -> Grid:
    """Splits lines at the separator under which an early row is a header, else at the one that most rows agree on.

    Args:
        lines: The file's lines.
        is_header: Recognises the header.
    """
    lines = iter(lines)
    head = list(islice(lines, 5 * _HEADER_WITHIN))

    def fitness(separator: str) -> tuple[int, int]:
        rows = [cells for _, cells in _split(head, separator) if isinstance(cells, list)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        header = next((cells for cells in rows[:_HEADER_WITHIN] if is_header(cells)), [])
        return len(header), max(widths.values(), default=0)

    return _split(chain(head, lines), max(_SEPARATORS, key=fitness))


def under_header(grid: Grid, is_header: IsHeader) -> tuple[list[str] | None, Grid]:
    """Returns the header, which a title may stand above, and the rows below it. Without one, `None` and all the rows.

    Args:
        grid: The rows.
        is_header: Recognises the header.
    """
    rows = iter(grid)
    passed = []
    for number, cells in islice(rows, _HEADER_WITHIN):
        if isinstance(cells, list) and is_header(cells):
            return cells, (row for row in rows if row[1] != cells)  # joined exports repeat it
        passed.append((number, cells))
    return None, chain(passed, rows)


def keyed(columns: list[str], grid: Grid) -> Records:
    """Yields each row as a mapping from column names to cells.

    Args:
        columns: The names. A column without one is left out.
        grid: The rows.
    """
    for number, cells in grid:
        if isinstance(cells, InputError):
            yield number, cells
        elif "".join(cells[len(columns) :]).strip():
            yield number, InputError("it has more cells than the header; quote any cell that holds the separator")
        else:
            padded = zip(columns, cells + [""] * len(columns), strict=False)
            yield number, {name: cell.strip() for name, cell in padded if name}


def rename(record: Mapping[Any, Any], names: Names) -> dict[str, Any]:
    """Returns a record with its known keys under their standard names.

    Args:
        record: The record.
        names: The known fields.
    """
    return dict(zip(fields(list(map(str, record)), names), record.values(), strict=True))


def fields(columns: list[str], names: Names) -> list[str]:
    """Returns a header with its known columns under their standard names.

    Args:
        columns: The header.
        names: The known fields. If several columns could mean one, its own name wins, then the spellings in order.
    """
    header = [column.strip() for column in columns]
    plain = list(map(plain_name, columns))
    for name, spellings in names.items():
        found = next((spelling for spelling in (plain_name(name), *spellings) if spelling in plain), None)
        if found:
            if plain.count(found) > 1:
                raise InputError(f"two fields mean {name}")
            header[plain.index(found)] = name
    return header


def names_any(cells: list[str], names: Names, field: str) -> bool:
    """Whether some cell of a row is a name for a field.

    Args:
        cells: The row.
        names: The known fields.
        field: The one to look for.
    """
    return not {plain_name(field), *names[field]}.isdisjoint(map(plain_name, cells))


def spelled(missing: Iterable[str], names: Names) -> str:
    """Words some fields for a message, each with a few of its spellings.

    Args:
        missing: The fields.
        names: Their spellings.
    """
    return " and ".join(f"{name} (or {', '.join(list(names[name])[:3])})" for name in missing)


@cache
def _csv_parser() -> Any:
    """A private instance of the standard parser, since its limit on a cell's size belongs to the module."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    parser = module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(MAX_TEXT)
    return parser


def _split(lines: Iterable[str], separator: str) -> Grid:
    """Strictly, as a quotation mark that is never closed would swallow the following rows, whoever may see them."""
    parser = _csv_parser()
    latest = ""
    reader = parser.reader((latest := line for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        number = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except parser.Error:
            if reader.line_num > number or latest.count('"') % 2:
                yield number, InputError("a quotation mark is never closed")
                continue
            quoting = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL  # typed as "Hello" she said
            cells = next(parser.reader([latest], delimiter=separator, skipinitialspace=True, quoting=quoting))
        if "".join(cells).strip():
            yield number, cells


def _json_line(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        return InputError(f"it is not JSON ({getattr(error, 'msg', 'nested too deeply')})")


def _whole_json(lines: Iterable[str]) -> Any:
    kept = []
    size = 0
    for line in lines:
        kept.append(line)
        size += len(line)
        if size > MAX_PARSED:
            raise too_large("its one JSON value", MAX_PARSED)
    value = _json_line("".join(kept))
    if isinstance(value, InputError):
        raise value
    return value


def _unwrapped(value: Any) -> list[Any]:
    """Exports often wrap their records, as in {"documents": [...]}."""
    if isinstance(value, dict) and len(value) == 1:
        [inner] = value.values()
        if isinstance(inner, list):
            return inner
    return value if isinstance(value, list) else [value]
