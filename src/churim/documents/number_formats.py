"""Numbers, dates and text as a spreadsheet shows them.

anydoc knows Excel's formats, but holds a whole sheet in memory and drops what is hidden without a word. So sheets
are streamed by other libraries, and only their numbers are handed to anydoc, as a small workbook of one column.
"""

import re
from collections.abc import Iterable
from datetime import datetime, time, timedelta
from xml.sax.saxutils import quoteattr

import anydoc
from openpyxl.cell.rich_text import CellRichText

from churim.documents.markup import aligned, struck
from churim.documents.office import zipped

Number = tuple[float, str]  # a value and its format, such as `#,##0원`

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_FIRST_CUSTOM_FORMAT = 164
_LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')  # the parts of a format that stand for no digits
# A file names Excel's East Asian formats, such as 2026년 03월 01일, by number alone.
KOREAN_FORMATS = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd") | dict.fromkeys([32, 33], "h:mm:ss")


class HiddenText(str):
    """What a cell holds whose format, `;;;`, shows nothing. It may still say who can see its row."""


def cell_value(value: object, pattern: str | None) -> str | Number:
    """Returns what a cell shows, or a number for `format_numbers`.

    Dates are written year first whatever their format, since 03/01/26 could be any of three days.

    Args:
        value: What the cell holds.
        pattern: Its number format.
    """
    if pattern == ";;;" and value is not None:
        return HiddenText(cell_value(value, None))
    codes = _LITERAL.sub("", pattern or "")
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return f"{value:.15g}" if pattern in (None, "General", "@") else (value, str(pattern))
        case datetime() if re.search("[hs]", codes, re.IGNORECASE) and not re.search("[yd]", codes, re.IGNORECASE):
            return cell_value(value.time(), pattern)
        case datetime() if value.time() == time():
            return str(value.date())
        case datetime() | time():
            return str(value.replace(microsecond=0)).removesuffix(":00")
        case timedelta():
            return value / timedelta(days=1), str(pattern)
        case CellRichText():
            return rich_text(value)
    return str(value).replace("_x000D_", "\r")  # how a file stores a carriage return


def rich_text(runs: CellRichText) -> str:
    """Writes a cell whose parts may be raised, lowered or crossed out.

    Args:
        runs: Its parts.
    """
    texts = []
    for run in runs:
        if isinstance(run, str):
            texts.append(run)
        else:
            text = aligned(str(run), run.font.vertAlign)
            texts.append(struck(text) if run.font.strike else text)
    return "".join(texts)


def format_numbers(numbers: Iterable[Number]) -> dict[Number, str]:
    """Returns the text that each number shows in its format.

    Args:
        numbers: Values, each with its format. They may repeat.
    """
    distinct = list(dict.fromkeys(numbers))
    if not distinct:
        return {}
    patterns = {pattern: style for style, pattern in enumerate(dict.fromkeys(pattern for _, pattern in distinct))}
    # Column A keeps a row in its place if its format shows nothing.
    rows = "".join(
        f'<row><c><v>0</v></c><c s="{patterns[form] + 1}"><v>{value}</v></c></row>' for value, form in distinct
    )
    [block] = anydoc.to_document(_workbook(rows, list(patterns)), "xlsx").blocks
    grid = block.table.grid if block.table else []
    return {number: "".join(map(_text, row[1:])) for number, row in zip(distinct, grid, strict=True)}


def _workbook(rows: str, patterns: list[str]) -> bytes:
    numbered = list(enumerate(patterns, _FIRST_CUSTOM_FORMAT))
    formats = "".join(
        f'<numFmt numFmtId="{number}" formatCode={quoteattr(_escaped(pattern))}/>' for number, pattern in numbered
    )
    styles = "".join(f'<xf numFmtId="{number}"/>' for number, _ in numbered)
    definitions = f"<numFmts>{formats}</numFmts><cellXfs><xf/>{styles}</cellXfs>"
    sheets = f'<sheets><sheet xmlns:r="{_LINKS}" name="numbers" sheetId="1" r:id="worksheet"/></sheets>'
    return zipped(
        {
            "_rels/.rels": _links(officeDocument="xl/workbook.xml"),
            "xl/_rels/workbook.xml.rels": _links(worksheet="sheet.xml", styles="styles.xml"),
            "xl/workbook.xml": f"<workbook {_MAIN}>{sheets}</workbook>",
            "xl/styles.xml": f"<styleSheet {_MAIN}>{definitions}</styleSheet>",
            "xl/sheet.xml": f"<worksheet {_MAIN}><sheetData>{rows}</sheetData></worksheet>",
        }
    )


def _escaped(pattern: str) -> str:
    """Excel shows a unit such as 원 even without quotation marks around it."""
    return re.sub(f"({_LITERAL.pattern})|[^ -~]", lambda match: match[1] or f"\\{match[0]}", pattern)


def _links(**targets: str) -> str:
    links = "".join(f'<Relationship Id="{kind}" Type="{_LINKS}/{kind}" Target="{to}"/>' for kind, to in targets.items())
    return (
        f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{links}</Relationships>'
    )


def _text(slot: anydoc.CellSlot) -> str:
    blocks = slot.cell.blocks if slot.cell else []
    return "".join(inline.text or "" for block in blocks for inline in block.content or []).strip()
