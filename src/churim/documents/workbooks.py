"""The sheets of an XLSX or XLS file: each cell as it is shown, and what is merged or hidden."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree
from openpyxl import load_workbook
from openpyxl.cell.rich_text import CellRichText
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import from_excel

from churim.core.errors import InputError
from churim.documents.charts import chart_title
from churim.documents.grids import check_size
from churim.documents.limits import parsing
from churim.documents.number_formats import KOREAN_FORMATS, Number, cell_value, format_numbers, rich_text
from churim.documents.office import TRUE, Package, Xml, is_archive, local_name, package, relationship_id

_ROWS_A_BATCH = 2000
_LAST_COLUMN = 16_384
_LAST_DAY = 2_958_465  # of the year 9999

Values = Iterator[tuple[int, list[str | Number]]]  # row numbers, each with its cells before formatting


class Area(NamedTuple):
    """A rectangle of cells.

    Attributes:
        rows: Its row numbers, counted from 1 as a spreadsheet shows them.
        columns: Its columns, counted from 0.
    """

    rows: range
    columns: range


@dataclass
class Sheet:
    """One sheet of a workbook.

    Attributes:
        name: The name on its tab.
        is_hidden: Whether the tab is hidden.
        rows: The rows that are not blank, hidden ones too, each with its number. A merged cell's text is repeated
            down its first column. They can be read once, and only before the next sheet is.
        hidden_rows: The numbers of the rows that are hidden by hand. Rows that a filter hides are content.
        hidden_columns: The hidden columns, counted from 0.
        merged: The merged cells.
        struck: The row and column of each cell that is crossed out, among the rows that were read so far.
        drawn_texts: What its text boxes and the titles of its charts say.
    """

    name: str
    is_hidden: bool
    rows: Iterable[tuple[int, list[str]]] = ()
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged: list[Area] = field(default_factory=list)
    struck: set[tuple[int, int]] = field(default_factory=set)
    drawn_texts: list[str] = field(default_factory=list)


def read_sheets(path: Path) -> Iterator[Sheet]:
    """Reads an XLSX or XLS file, also an XLSX that is named as an XLS.

    Args:
        path: The file.
    """
    return _xls_sheets(path) if path.suffix.lower() == ".xls" and not is_archive(path) else _xlsx_sheets(path)


def _xlsx_sheets(path: Path) -> Iterator[Sheet]:
    with package(path, "XLSX") as parts, path.open("rb") as stream:
        book = load_workbook(stream, read_only=True, data_only=True, rich_text=True, keep_links=False)
        main = parts.main_part()
        names = parts.related(main, "worksheet")
        sources = {entry.get("name"): names.get(relationship_id(entry)) for entry in parts.tree(main).iter("{*}sheet")}
        # Programs that write formulas without working them out ask for this, and store nothing or 0 as each result.
        is_uncalculated = any(each.get("fullCalcOnLoad") in TRUE for each in parts.tree(main).iter("{*}calcPr"))
        for worksheet in book.worksheets:
            worksheet.reset_dimensions()  # some programs state too small a range
            sheet = Sheet(worksheet.title, worksheet.sheet_state != "visible")
            texts = _read_arrangement(parts, sources[sheet.name] or "", sheet, is_uncalculated)
            sheet.drawn_texts = list(filter(str.strip, _drawn_texts(parts, sources[sheet.name] or "")))
            sheet.rows = _shown(_xlsx_values(worksheet, texts, sheet), sheet.merged, "XLSX")
            yield sheet


def _read_arrangement(parts: Package, name: str, sheet: Sheet, is_uncalculated: bool) -> dict[tuple[int, int], str]:
    """Notes what openpyxl does not stream. Returns the text of the cells that it would misread, by row and column."""
    texts: dict[tuple[int, int], str] = {}
    filters = [
        each for table in parts.related(name, "table").values() for each in parts.tree(table).iter("{*}autoFilter")
    ]
    tags = ("{*}row", "{*}col", "{*}mergeCell", "{*}autoFilter")
    number = 0
    for _, element in etree.iterparse(io.BytesIO(parts.read(name)), tag=tags, resolve_entities=False):
        tag = local_name(element)
        is_hidden = element.get("hidden") in TRUE or float(element.get("width") or element.get("ht") or 1) == 0
        if tag == "row":
            number = int(element.get("r", number + 1))
            if is_hidden:
                sheet.hidden_rows.add(number)
            texts |= _unread_cells(element, is_uncalculated)
            element.clear()
        elif tag == "col" and is_hidden:
            sheet.hidden_columns.update(range(int(element.get("min")) - 1, min(int(element.get("max")), _LAST_COLUMN)))
        elif tag == "mergeCell":
            sheet.merged.append(_area(element.get("ref")))
        elif tag == "autoFilter":
            filters.append(element)
    for in_use in (each for each in filters if each.find("{*}filterColumn/*") is not None):
        _show_filtered(sheet, _area(in_use.get("ref")).rows)
    return texts


def _unread_cells(row: Xml, is_uncalculated: bool) -> dict[tuple[int, int], str]:
    """A formula with no stored result shows itself. Text that lies in the cell may have raised or lowered runs."""
    texts = {}
    for element in row.iter("{*}f", "{*}vertAlign"):
        cell = next(element.iterancestors("{*}c"))
        if local_name(element) == "vertAlign":
            texts[cell.get("r")] = rich_text(CellRichText.from_tree(cell.find("{*}is")))
        elif not _has_result(cell, is_uncalculated):
            texts[cell.get("r")] = f"={element.text or '…'}"
    return {coordinate_to_tuple(reference): text for reference, text in texts.items() if reference}


def _has_result(cell: Xml, is_uncalculated: bool) -> bool:
    result = cell.findtext("{*}v")
    if is_uncalculated:
        return result not in (None, "", "0")
    return bool(result) or cell.get("t") in ("str", "inlineStr")


def _show_filtered(sheet: Sheet, filtered: range) -> None:
    sheet.hidden_rows = {number for number in sheet.hidden_rows if number not in filtered}


def _area(reference: str) -> Area:
    left, top, right, bottom = range_boundaries(reference)
    return Area(range(top or 1, (bottom or 1 << 20) + 1), range((left or 1) - 1, right or _LAST_COLUMN))


def _xlsx_values(worksheet: Any, texts: dict[tuple[int, int], str], sheet: Sheet) -> Values:
    for number, row in enumerate(worksheet.iter_rows(), 1):
        sheet.struck.update((number, column) for column, cell in enumerate(row) if _is_struck(cell))
        yield number, [texts.get((number, column)) or _xlsx_value(cell) for column, cell in enumerate(row, 1)]


def _is_struck(cell: Any) -> bool:
    """A cell of several runs has a font for each. Some programs write no fonts at all."""
    with suppress(IndexError):
        return cell.value is not None and not isinstance(cell.value, CellRichText) and bool(cell.font.strike)
    return False


def _xlsx_value(cell: Any) -> str | Number:
    value = cell.value
    if value is None:
        return ""
    pattern = KOREAN_FORMATS.get(cell.style_array.numFmtId)
    if pattern and cell.data_type == "n" and 0 <= value <= _LAST_DAY:
        value = from_excel(value, cell.parent.parent.epoch)
    return cell_value(value, pattern or cell.number_format)


def _drawn_texts(parts: Package, name: str) -> Iterator[str]:
    """The paragraphs of a sheet's text boxes, and the titles of its charts, whose data lies in cells."""
    for drawing in parts.related(name, "drawing").values():
        for body in parts.tree(drawing).iter("{*}txBody"):
            shapes = body.iterancestors("{*}sp", "{*}grpSp")
            is_hidden = any(each.get("hidden") in TRUE for shape in shapes for each in shape[0].iter("{*}cNvPr"))
            if not is_hidden and next(body.iterancestors("{*}Fallback"), None) is None:
                yield from ("".join(paragraph.itertext("{*}t")) for paragraph in body.iter("{*}p"))
        yield from (chart_title(parts.tree(chart)) for chart in parts.related(drawing, "chart").values())


def _xls_sheets(path: Path) -> Iterator[Sheet]:
    import xlrd

    with parsing("XLS"):
        try:
            book = xlrd.open_workbook(file_contents=path.read_bytes(), formatting_info=True, logfile=io.StringIO())
        except xlrd.XLRDError as error:
            if "encrypted" in str(error):
                raise InputError("it is encrypted") from None
            raise
        for source in book.sheets():
            sheet = Sheet(source.name, source.visibility != 0)
            sheet.hidden_rows = {row + 1 for row, info in source.rowinfo_map.items() if info.hidden}
            sheet.hidden_columns = {
                column for column, info in source.colinfo_map.items() if info.hidden or not info.width
            }
            for top, bottom, left, right in source.merged_cells:
                sheet.merged.append(Area(range(top + 1, bottom + 1), range(left, right)))
            for name in book.name_map.get("_filterdatabase", ()):
                with suppress(xlrd.XLRDError):
                    filtered, top, bottom, _, _ = name.area2d(clipped=False)
                    if filtered is source:
                        _show_filtered(sheet, range(top + 1, bottom + 1))
            values = ((row + 1, [_xls_value(book, cell) for cell in source.row(row)]) for row in range(source.nrows))
            sheet.rows = _shown(values, sheet.merged, "XLS")
            yield sheet


def _xls_value(book: Any, cell: Any) -> str | Number:
    import xlrd

    key = book.xf_list[cell.xf_index].format_key
    known = book.format_map.get(key)
    pattern = (known and known.format_str) or KOREAN_FORMATS.get(key)
    if cell.ctype == xlrd.XL_CELL_DATE and not is_timedelta_format(pattern):
        moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
        return cell_value(moment.time() if cell.value < 1 else moment, pattern)
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code[cell.value])
    return cell_value(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value, pattern)


def _shown(values: Values, merged: list[Area], kind: str) -> Iterator[tuple[int, list[str]]]:
    """Formats the numbers, a batch of rows at a time, and carries merged cells down."""
    beginning = defaultdict(list)
    for area in merged:
        beginning[area.rows.start].append(area)
    carried: dict[int, tuple[str, range]] = {}  # by column
    size = 0
    with parsing(kind):
        while batch := list(islice(values, _ROWS_A_BATCH)):
            texts = format_numbers(cell for _, row in batch for cell in row if isinstance(cell, tuple))
            for number, row in batch:
                cells = [texts[cell] if isinstance(cell, tuple) else cell for cell in row]
                if not "".join(cells).strip():
                    continue
                carried = {column: held for column, held in carried.items() if number in held[1]}
                for area in beginning.get(number, ()):
                    if area.columns.start < len(cells):
                        carried[area.columns.start] = cells[area.columns.start], area.rows
                for column, (text, _) in carried.items():
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
                size += len(cells)
                check_size(size)
                yield number, cells
