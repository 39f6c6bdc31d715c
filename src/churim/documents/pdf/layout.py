"""What the pages draw, to paragraphs and tables in reading order."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from churim.documents.blocks import Paragraph, Table
from churim.documents.pdf.aligned import split_tables
from churim.documents.pdf.columns import flows
from churim.documents.pdf.margins import without_margins
from churim.documents.pdf.paragraphs import Column, Text, opens_item
from churim.documents.pdf.ruled import Grid, take_grids
from churim.documents.pdf.spans import Drawing, Row, Rule, Span, joined, phrases, rows_of, usual_size
from churim.documents.pdf.wrapping import Joiner

Part = Text | Paragraph | Table  # a `Paragraph` is text that can be no heading

_NO_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


@dataclass
class Layout:
    """A document's pages.

    Attributes:
        pages: The parts of each, in reading order.
        body_size: The font size of running text.
        body_is_bold: Whether most text is bold.
    """

    pages: list[list[Part]]
    body_size: float
    body_is_bold: bool


@dataclass(slots=True)
class _GridSpan(Span):
    """Holds a ruled table's place among the rows of text."""

    grid: Grid | None = None


def lay_out(drawings: list[Drawing]) -> Layout:
    """Finds the tables, columns and paragraphs of each page, and leaves out running headers and page numbers.

    Args:
        drawings: What each page shows.
    """
    grids = []
    pages = []
    for drawing in drawings:
        page_grids, spans = take_grids(drawing)
        grids.append(page_grids)
        places: list[Row] = [[_GridSpan("", grid.xs[0], grid.xs[-1], grid.ys[0], 1, grid=grid)] for grid in page_grids]
        pages.append(sorted(rows_of(phrases(spans)) + places, key=lambda row: row[0].baseline))
    text = [phrase for rows in pages for row in rows for phrase in row]
    in_cells = [row[0] for found in grids for grid in found for rows in grid.contents.values() for row in rows]
    body_size = usual_size(text if len(text) > len(in_cells) / 4 else text + in_cells)
    bold_characters = sum(len(phrase.text) for phrase in text if phrase.bold)
    body_is_bold = bold_characters > 0.6 * sum(len(phrase.text) for phrase in text)
    joiner = Joiner([phrase.text for phrase in text + in_cells])
    pages = without_margins(pages, [drawing.height for drawing in drawings], body_size)
    turned = Counter(text for drawing in drawings for text in drawing.turned)

    layout = Layout([], body_size, body_is_bold)
    last_grid = None
    for drawing, rows, page_grids in zip(drawings, pages, grids, strict=True):
        found = _arranged(rows, drawing.horizontals, joiner)
        above = layout.pages[-1][-1] if layout.pages and layout.pages[-1] else None
        parts = list(_with_tables(found, above, last_grid, joiner))
        last_grid = found[-1] if found and isinstance(found[-1], Grid) else None
        if _loses_text(rows, page_grids, parts):
            parts = [Paragraph(joined(row).text.strip()) for row in rows_of(phrases(drawing.spans))]
        parts += [Paragraph(text) for text in drawing.turned if turned[text] < 3]  # more often, it is a watermark
        layout.pages.append(parts)
    for before, after in pairwise(layout.pages):
        _mend_word(before, after, joiner)
    for number, drawing in enumerate(drawings):
        if drawing.is_recognized:
            parts = layout.pages[number]
            layout.pages[number] = [Paragraph(part.text) if isinstance(part, Text) else part for part in parts]
    return layout


def _arranged(rows: list[Row], rules: list[Rule], joiner: Joiner) -> list[Part | Grid]:
    parts: list[Part | Grid] = []
    for flow in flows(rows):
        found = list(_flow_parts(flow, rules, joiner))
        # A sentence may run from the foot of one column to the head of the next.
        last = parts[-1] if parts else None
        first = found[0]
        if isinstance(last, Text) and isinstance(first, Text) and _runs_into(last, first):
            text = joiner.join([last.text + _final_space(last), first.text], [last.runs_on])
            parts[-1] = Text(text, last.lines + first.lines, runs_on=first.runs_on)
            del found[0]
        parts += found
    return parts


def _flow_parts(flow: list[Row], rules: list[Rule], joiner: Joiner) -> Iterator[Part | Grid]:
    items: list[Span | Table | Grid] = []
    for is_grid, rows in groupby(flow, lambda row: isinstance(row[0], _GridSpan)):
        if is_grid:
            items += [row[0].grid for row in rows if isinstance(row[0], _GridSpan) and row[0].grid]
        else:
            items += split_tables(list(rows), rules)
    lines = [item for item in items if isinstance(item, Span)]
    column = Column(lines, flow, joiner) if lines else None
    for _, group in groupby(items, lambda item: isinstance(item, Span)):
        members = list(group)
        yield from (member for member in members if not isinstance(member, Span))
        if column:
            yield from column.paragraphs([member for member in members if isinstance(member, Span)])


def _with_tables(
    found: list[Part | Grid], above: Part | None, last_grid: Grid | None, joiner: Joiner
) -> Iterator[Part]:
    """Turns grids into tables. One that carries on the previous page's last table gets its header."""
    header = above.header if isinstance(above, Table) else ()
    for index, part in enumerate(found):
        if isinstance(part, Grid):
            captions, table = part.table(joiner, last_grid if index == 0 else None, header)
            yield from map(Paragraph, captions)
            yield table
        elif isinstance(part, Table) and index == 0 and not part.header and len(part.rows[0]) == len(header):
            yield Table(header, part.rows)
        else:
            yield part


def _final_space(text: Text) -> str:
    return " " if text.lines[-1].text.endswith(" ") else ""


def _runs_into(before: Text, after: Text) -> bool:
    looks_alike = before.lines[-1].size == after.lines[0].size and before.lines[-1].bold == after.lines[0].bold
    carries_on = before.runs_on or (after.text[0].islower() and not before.text.endswith("."))
    return looks_alike and carries_on and not opens_item(after.text)


def _mend_word(before: list[Part], after: list[Part], joiner: Joiner) -> None:
    """Moves the rest of a word that a page break cut back to its beginning."""
    if not before or not after:
        return
    last = before[-1]
    first = after[0]
    if not (isinstance(last, Text) and isinstance(first, Text) and _runs_into(last, first)):
        return
    head = joiner.ending(last.text + _final_space(last), first.text, last.runs_on)
    if not head.endswith(" "):
        tail, _, first.text = first.text.partition(" ")
        last.text = head + tail
        if not first.text:
            del after[0]


def _loses_text(rows: list[Row], grids: list[Grid], parts: list[Part]) -> bool:
    """A safety net: whether the parts hold fewer letters and digits than PDFium found."""
    rows = rows + [row for grid in grids for cell in grid.contents.values() for row in cell]
    kept = []
    for part in parts:
        kept += [cell for row in (part.header, *part.rows) for cell in row] if isinstance(part, Table) else [part.text]
    return _letter_count(kept) < _letter_count([phrase.text for row in rows for phrase in row])


def _letter_count(texts: list[str]) -> int:
    text = "".join(texts)
    ascii_letters = text.encode("ascii", "ignore").translate(None, _NO_LETTERS)
    return len(ascii_letters) + sum(map(str.isalnum, re.sub("[\0-\x7f]+", "", text)))
