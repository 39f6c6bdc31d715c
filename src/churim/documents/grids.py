"""From a grid of cells to tables. People also use grids for titles, forms and page layout."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from churim.core.errors import InputError
from churim.core.places import MAX_HEADING, clipped
from churim.documents.blocks import Block, Heading, Paragraph, Table
from churim.documents.limits import MAX_CELLS
from churim.documents.markup import plain_text

_LONGEST_NAME = 80  # characters of a column's name
_LONGEST_CELL = 1500  # a longer cell is a page's layout
_LONGEST_REPEAT = 200  # of a merged cell, in the places after its first
_MOST_HEADER_ROWS = 3
_AMOUNT = re.compile(r"(?!(?:19|20)\d\d$)[-+(△▲$₩€£]*\d[\d,.:/-]*\s?[%원)]?")  # a year may name a column


@dataclass(eq=False, slots=True)
class Cell:
    """One cell. A merged cell is the same object in every place that it covers.

    Attributes:
        text: What it shows, on one line.
        blocks: Its paragraphs and inner tables, in formats where a cell has them.
    """

    text: str = ""
    blocks: Sequence[Block] = ()

    @classmethod
    def holding(cls, blocks: Sequence[Block]) -> "Cell":
        """Makes the cell that holds these blocks.

        Args:
            blocks: Its paragraphs and inner tables.
        """
        return cls(plain_text(blocks), blocks)


Row = list[Cell]
BLANK = Cell()


@dataclass
class _Part:
    """Rows that belong together, below the titles that set them apart."""

    follows_gap: bool
    titles: list[Cell] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)


def spread(rows: Iterable[Iterable[tuple[Cell, int, int]]]) -> list[Row]:
    """Lays out cells that are listed once, as in HTML.

    Args:
        rows: For each row, the cells that begin in it, each with the number of rows and of columns that it covers.
    """
    listed = [[(cell, max(down, 1), max(across, 1)) for cell, down, across in row] for row in rows]
    places: list[dict[int, Cell]] = [{} for _ in listed]
    check_size(sum(min(down, len(listed)) * across for row in listed for _, down, across in row))
    for number, row in enumerate(listed):
        column = 0
        for cell, row_span, column_span in row:
            while column in places[number]:
                column += 1
            covered = places[number : number + row_span]
            columns = range(column, column + column_span)
            for place in covered:
                place.update(dict.fromkeys(columns, cell))
    width = max((max(place) + 1 for place in places if place), default=0)
    check_size(width * len(places))
    return [[place.get(column, BLANK) for column in range(width)] for place in places]


def check_size(cells: int) -> None:
    """Refuses a table with too many cells.

    Args:
        cells: How many it has, or has so far.
    """
    if cells > MAX_CELLS:
        raise InputError(f"a table in it has more than {MAX_CELLS:,} cells; split it")


def table_blocks(grid: Sequence[Row]) -> list[Block]:
    """Finds the titles, headers and rows in a grid. Cells that only lay out a page give their own blocks.

    Args:
        grid: The rows, which may differ in length. A blank row may end a table.
    """
    blocks: list[Block] = []
    header: list[Row] = []
    last_row: Row = []
    for part in _parts(_without_spare_columns(grid)):
        caption = " ".join(cell.text for cell in part.titles)
        if not part.rows or len(caption) > MAX_HEADING or any(len(cell.blocks) > 1 for cell in part.titles):
            blocks += _contents(part.titles)
            caption = ""
        if not part.rows:
            continue
        body = part.rows
        if part.follows_gap or not last_row:
            # A blank row may only space out the rows of one table.
            fits_header = _filled(body[0]) <= set().union(*map(_filled, header))
            depth = _header_depth(body)
            if not fits_header or (depth and (part.titles or not _names_columns(last_row))):
                header, body = body[:depth], body[depth:]
        blocks.append(_table(header, body, caption))
        last_row = body[-1]
    return blocks


def _without_spare_columns(grid: Sequence[Row]) -> list[Row]:
    """Drops the columns that are blank, or only continue the merged cells to their left."""
    needed = set()
    for row in grid:
        needed |= {
            column for column, cell in enumerate(row) if cell.text and (not column or cell is not row[column - 1])
        }
    columns = sorted(needed)
    check_size(len(columns) * len(grid))
    return [[row[column] if column < len(row) else BLANK for column in columns] for row in grid]


def _parts(grid: list[Row]) -> Iterator[_Part]:
    part = _Part(follows_gap=True)
    for row in grid:
        filled = [cell for cell in dict.fromkeys(row) if cell.text]
        is_layout = any(map(_lays_out, filled))
        if filled and not is_layout and not (len(filled) == 1 and _is_title(row, part)):
            part.rows.append(row)
            continue
        if part.rows:
            yield part
            part = _Part(follows_gap=not filled)
        part.titles += [cell for cell in filled if cell not in part.titles[-len(row) :]]
    yield part


def _is_title(row: Row, part: _Part) -> bool:
    """Whether a row's only text spans the table or stands above it. Over a second column, it is that column's name."""
    spans_table = row[0] is row[-1] and bool(row[0].text)
    comes_first = part.follows_gap and not part.rows
    return spans_table or (comes_first and (len(row) > 2 or bool(row[0].text)))


def _lays_out(cell: Cell) -> bool:
    if len(cell.text) > _LONGEST_CELL:
        return True
    return any(isinstance(block, Table | Heading) for block in cell.blocks)


def _contents(cells: Iterable[Cell]) -> list[Block]:
    return [block for cell in cells for block in cell.blocks or [Paragraph(cell.text)]]


def _filled(row: Row) -> set[int]:
    return {column for column, cell in enumerate(row) if cell.text}


def _header_depth(rows: list[Row]) -> int:
    """How many of the first rows name the columns. A name that spans columns has narrower ones below it."""
    if len(rows) < 2 or not _names_columns(rows[0]):
        return 0
    depth = 1
    while depth < min(_MOST_HEADER_ROWS, len(rows) - 1) and _subdivides(*rows[depth - 1 : depth + 2]):
        depth += 1
    if any(cell is name and cell.text for cell, name in zip(rows[depth], rows[depth - 1], strict=True)):
        return 0  # a cell that reaches down into the body labels rows
    # In a form, each row is divided in its own way.
    edges = _edges(rows[depth - 1])
    irregular = sum(not edges <= _edges(row) for row in rows[depth:])
    return 0 if 2 * irregular > len(rows) - depth else depth


def _names_columns(row: Row) -> bool:
    names = [cell.text for cell in row if cell.text]
    used = max(_filled(row), default=0) + 1
    are_names = all(len(name) <= _LONGEST_NAME and not _AMOUNT.fullmatch(name) for name in names)
    return are_names and 2 * len(names) >= used


def _subdivides(above: Row, row: Row, below: Row) -> bool:
    # A CSV has no merged cells, so a wide name is followed by blanks.
    if above[0].text and _filled(above) < _filled(row) and _names_columns(row) and not _names_columns(below):
        return True
    spans_down = any(cell is upper and cell.text for cell, upper in zip(row, above, strict=True))
    return _edges(row) > _edges(above) and (spans_down or (not row[0].text and _names_columns(row)))


def _edges(row: Row) -> set[int]:
    """The columns at which a new cell begins."""
    return {column for column, (left, cell) in enumerate(pairwise(row), 1) if cell is not left or not cell.text}


def _table(header: list[Row], body: list[Row], caption: str) -> Table:
    written: set[Cell] = set()

    def shown(cells: Iterable[Cell]) -> str:
        texts = []
        for cell in dict.fromkeys(cells):
            texts.append(clipped(cell.text, _LONGEST_REPEAT) if cell in written else cell.text)
            if len(cell.text) > _LONGEST_REPEAT:
                written.add(cell)
        return " ".join(filter(None, texts))

    if not header:
        # With no names to line up with, a cell that spans columns is written once.
        rows = [[shown(same) for _, same in groupby(row, _identity)] for row in body]
        width = max(map(len, rows))
        return Table((), tuple((*row, *[""] * (width - len(row))) for row in rows), caption)
    edges = sorted({0, len(body[0])}.union(*map(_edges, header)))
    columns = [slice(start, end) for start, end in pairwise(edges)]
    names = tuple(shown(cell for row in header for cell in row[column]) for column in columns)
    return Table(names, tuple(tuple(shown(row[column]) for column in columns) for row in body), caption)


def _identity(cell: Cell) -> object:
    """Equal for the places of one merged cell. Each blank place counts by itself, and so keeps its column."""
    return object() if cell is BLANK else cell
