"""CSV files and workbooks to documents: one for each row of a list of documents, and one for all other tables."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from pathlib import Path

from churim.access.fields import ACCESS_FIELDS
from churim.core.records import Document
from churim.documents import tables
from churim.documents.blocks import Content, Heading, Page, Paragraph
from churim.documents.datasets import Found, RecordTable
from churim.documents.decoding import read_lines
from churim.documents.grids import BLANK, Cell, Row, table_blocks
from churim.documents.layout import FileDocument, file_document
from churim.documents.limits import MAX_TEXT, too_large
from churim.documents.markup import struck
from churim.documents.number_formats import HiddenText
from churim.documents.records import Refusal
from churim.documents.tables import Grid
from churim.documents.workbooks import Area, Sheet, read_sheets

_UNNAMED_SHEET = re.compile(r"(?:Sheet|시트)\s?\d*")


def read_delimited(path: Path, name: str, columns: Mapping[str, str], data_fields: Collection[str] = ()) -> Found:
    """Reads a CSV or TSV file. A list of documents is streamed.

    Args:
        path: The file.
        name: Its id.
        columns: The columns that the user named, by field.
        data_fields: Names that look like access, but that the user declared to be data.
    """
    table = RecordTable(columns, data_fields)
    header, body = table.under_header(tables.delimited(read_lines(path), table.is_header), table.is_header)
    if header:
        yield from (_from_file(found, name) for found in table.documents(name, header, body))
    else:
        yield file_document(name, Content(table_blocks(list(_cells(table.without_header(body)).values()))))


def read_workbook(path: Path, name: str, columns: Mapping[str, str], data_fields: Collection[str] = ()) -> Found:
    """Reads a workbook without what it hides. The sheets that are no list of documents make one, a page each.

    Args:
        path: The file.
        name: Its id.
        columns: The columns that the user named, by field.
        data_fields: Names that look like access, but that the user declared to be data.
    """
    table = RecordTable(columns, data_fields)
    content = Content()
    records: list[tuple[str, Document | Refusal]] = []
    for number, sheet in enumerate(read_sheets(path), 1):
        if sheet.is_hidden:
            content.hidden["sheets"] += 1
            continue
        heading = "" if _UNNAMED_SHEET.fullmatch(sheet.name) else sheet.name
        header, body = table.under_header(sheet.rows, table.holds_records)
        if header:
            # A hidden column that says who may see a row still binds it.
            binding = {
                place for place, cell in enumerate(header) if table.fields_named([cell]) & {"id", *ACCESS_FIELDS}
            }
            sheet.hidden_columns -= binding
            header = ["" if place in sheet.hidden_columns else str(cell) for place, cell in enumerate(header)]
            found = table.documents(name, header, _visible(body, sheet, content.hidden, binding))
            records += [(sheet.name, _from_file(each, name, heading)) for each in found]
            continue
        rows = _visible(_from_hidden_columns(table.without_header(body), sheet), sheet, content.hidden)
        blocks = [*table_blocks(_merged(_cells(rows), sheet)), *map(Paragraph, sheet.drawn_texts)]
        if blocks:
            content.blocks += [Page(number), Heading(heading, 1), *blocks]
    documents = list(_with_distinct_ids(name, records))
    if content.blocks or not records:
        documents.append(file_document(name, content))
    uncounted = content.hidden
    for document in documents:
        if isinstance(document, FileDocument):
            yield replace(document, hidden=uncounted)
            uncounted = Counter()
        else:
            yield document


def _from_file(found: Document | Refusal, name: str, sheet: str = "") -> Document | Refusal:
    return FileDocument(**vars(found), file=name, sheet=sheet) if isinstance(found, Document) else found


def _with_distinct_ids(name: str, records: list[tuple[str, Document | Refusal]]) -> Found:
    """An id that several sheets use, as when each numbers its rows from 1, becomes `FILE#SHEET#ID`."""
    sheets = defaultdict(set)
    for sheet, record in records:
        sheets[record.id].add(sheet)
    for sheet, record in records:
        yield replace(record, id=f"{name}#{sheet}#{record.id}") if len(sheets[record.id]) > 1 else record


def _from_hidden_columns(rows: Grid, sheet: Sheet) -> Grid:
    """Makes a merged cell that begins in a hidden column begin in its first visible one, where its text shows."""
    moves = defaultdict(list)
    for index, area in enumerate(sheet.merged):
        left = next((column for column in area.columns if column not in sheet.hidden_columns), area.columns.start)
        if left != area.columns.start:
            moves[area.rows.start].append((area.columns.start, left))
            sheet.merged[index] = Area(area.rows, range(left, area.columns.stop))
    for number, cells in tables.sound(iter(rows)):
        for source, target in moves.get(number, ()):
            cells += [""] * (target + 1 - len(cells))
            cells[target] = cells[source]
        yield number, cells


def _visible(rows: Grid, sheet: Sheet, hidden: Counter[str], binding: Container[int] = ()) -> Grid:
    """Leaves out hidden rows, blanks hidden columns and cells, and counts them. `binding` columns stay as typed."""
    blanked: set[int] = set()
    for number, cells in tables.sound(iter(rows)):
        if number in sheet.hidden_rows:
            hidden["rows"] += 1
            continue
        shown = []
        for place, cell in enumerate(cells):
            if not cell or place in binding:
                shown.append(str(cell))
            elif place in sheet.hidden_columns:
                blanked.add(place)
                shown.append("")
            elif isinstance(cell, HiddenText):
                hidden["cells"] += 1
                shown.append("")
            else:
                shown.append(struck(cell) if (number, place) in sheet.struck else cell)
        if any(shown):
            yield number, shown
    hidden += Counter(columns=len(blanked))


def _cells(rows: Grid) -> dict[int, Row]:
    """The rows by their number."""
    grid = {}
    size = 0
    for number, texts in tables.sound(iter(rows)):
        grid[number] = [Cell(text.strip()) if text.strip() else BLANK for text in texts]
        size += sum(map(len, texts))
        if size > MAX_TEXT:
            raise too_large("its text", MAX_TEXT)
    return grid


def _merged(grid: dict[int, Row], sheet: Sheet) -> list[Row]:
    """Makes each merged cell one cell, and marks the blank rows, which may end a table."""
    width = max(map(len, grid.values()), default=0)
    numbers = list(grid)
    for area in sheet.merged:
        covered = numbers[bisect_left(numbers, area.rows.start) : bisect_left(numbers, area.rows.stop)]
        left, right = area.columns.start, min(area.columns.stop, width)
        if covered and left < len(grid[covered[0]]):
            cell = grid[covered[0]][left]
            for number in covered:
                grid[number] += [BLANK] * (right - len(grid[number]))
                grid[number][left:right] = [cell] * (right - left)
    rows: list[Row] = []
    for number, row in grid.items():
        if number - 1 not in grid and number - 1 not in sheet.hidden_rows:
            rows.append([])
        rows.append(row)
    return rows
