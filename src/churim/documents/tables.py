"""Records out of JSON and delimited text, as people and spreadsheets save them."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from churim.core.errors import InputError
from churim.core.unicode import canonical
from churim.documents.limits import MAX_PARSED, MAX_TEXT, too_large

Names = Mapping[str, Collection[str]]  # a field, and the spellings that mean it
Grid = Iterable[tuple[int, list[str] | InputError]]  # line numbers, each with its cells or why it has none
Records = Iterator[tuple[int, Any]]  # line numbers, each with its value or an InputError
IsHeader = Callable[[list[str]], bool]

_HEADER_WITHIN = 20
_SEPARATORS = "\t,;|"

csv.field_size_limit(MAX_TEXT)


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*(?:\{\s*["}]|\[\s*["{\]])', text))


def split_lines(text: str) -> list[str]:
    """With their endings. Not splitlines(): a cell or JSON string may hold U+2028."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def json_records(lines: Iterable[str]) -> Records:
    """JSON Lines as they are read; or one list, one object, or one object around a list."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    head = list(islice(numbered, 2))
    opening = head[0][1].strip() if head else ""
    if opening.startswith("[") or opening == "{":
        values = enumerate(_unwrapped(_whole_json(line for _, line in chain(head, numbered))), 1)
    elif len(head) == 1:
        values = enumerate(_unwrapped(_json_line(opening)), head[0][0])
    else:
        yield from ((number, _json_line(line)) for number, line in chain(head, numbered))
        return
    yield from values


def sound(records: Records) -> Records:
    """For files that are of no use in part."""
    for number, value in records:
        if isinstance(value, InputError):
            raise InputError(f"line {number}: {value}")
        yield number, value


def delimited(lines: Iterable[str], is_header: IsHeader) -> Grid:
    """Split at the separator under which an early row is a header, else at the one that most rows agree on."""
    lines = iter(lines)
    head = list(islice(lines, 5 * _HEADER_WITHIN))

    def fitness(separator: str) -> tuple[int, int]:
        rows = [cells for _, cells in _split(head, separator) if isinstance(cells, list)]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        header = next((cells for cells in rows[:_HEADER_WITHIN] if is_header(cells)), [])
        return len(header), max(widths.values(), default=0)

    return _split(chain(head, lines), max(_SEPARATORS, key=fitness))


def under_header(grid: Grid, is_header: IsHeader) -> tuple[list[str] | None, Grid]:
    """The header, which a title may stand above, and the rows below it. Without one, all the rows."""
    rows, passed = iter(grid), []
    for number, cells in islice(rows, _HEADER_WITHIN):
        if isinstance(cells, list) and is_header(cells):
            return cells, (row for row in rows if row[1] != cells)  # joined exports repeat it
        passed.append((number, cells))
    return None, chain(passed, rows)


def keyed(columns: list[str], grid: Grid) -> Records:
    for number, cells in grid:
        if isinstance(cells, InputError):
            yield number, cells
        elif "".join(cells[len(columns) :]).strip():
            yield number, InputError("it has more cells than the header; quote any cell that holds the separator")
        else:
            padded = zip(columns, cells + [""] * len(columns), strict=False)
            yield number, {name: cell.strip() for name, cell in padded if name}


def rename(record: Mapping[Any, Any], names: Names) -> dict[str, Any]:
    return dict(zip(fields(list(map(str, record)), names), record.values(), strict=True))


def fields(columns: list[str], names: Names) -> list[str]:
    """Where several columns could mean one field, its own name wins, and then the spellings in their order."""
    header, plain = [column.strip() for column in columns], list(map(plain_name, columns))
    for name, spellings in names.items():
        spelling = next((own for own in (name.replace("_", ""), *spellings) if own in plain), None)
        if spelling:
            if plain.count(spelling) > 1:
                raise InputError(f"two fields mean {name}")
            header[plain.index(spelling)] = name
    return header


def names_any(cells: list[str], names: Names, field: str) -> bool:
    return not {field.replace("_", ""), *names[field]}.isdisjoint(plain_name(cell[:64]) for cell in cells)


@lru_cache(maxsize=4096)
def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]", "", canonical(column)).casefold()


def spelled(missing: Iterable[str], names: Names) -> str:
    return " and ".join(f"{name} (or {', '.join(list(names[name])[:3])})" for name in missing)


def _split(lines: Iterable[str], separator: str) -> Grid:
    """Strictly, as a quotation mark that is never closed would swallow the following rows, whoever may see them."""
    latest = ""
    reader = csv.reader((latest := line for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        number = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            if reader.line_num > number or latest.count('"') % 2:
                yield number, InputError("a quotation mark is never closed")
                continue
            quote = None if separator == "\t" else '"'  # typed as "Hello" she said
            cells = next(csv.reader([latest], delimiter=separator, skipinitialspace=True, quotechar=quote))
        if "".join(cells).strip():
            yield number, cells


def _json_line(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        return InputError(f"it is not JSON ({getattr(error, 'msg', 'nested too deeply')})")


def _whole_json(lines: Iterable[str]) -> Any:
    text, size = [], 0
    for line in lines:
        text.append(line)
        if (size := size + len(line)) > MAX_PARSED:
            raise too_large("its one JSON value", MAX_PARSED)
    if isinstance(value := _json_line("".join(text)), InputError):
        raise value
    return value


def _unwrapped(value: Any) -> list[Any]:
    """Exports often wrap their records, as in {"documents": [...]}."""
    if isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), list):
        return inner
    return value if isinstance(value, list) else [value]
