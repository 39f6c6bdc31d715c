"""A whole PDF to blocks. This runs in a worker process."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import pypdfium2

from churim.core.errors import InputError
from churim.documents import limits
from churim.documents.blocks import HIDDEN_TEXT, Block, Content, Heading, ListItem, Page, Paragraph, Table
from churim.documents.ocr import Phrase, recognize
from churim.documents.pdf.headings import find_outline
from churim.documents.pdf.layout import Part, lay_out
from churim.documents.pdf.page import read_page
from churim.documents.pdf.paragraphs import BULLET
from churim.documents.pdf.spans import Drawing, Span

_OCR_DPI = 300
_MOST_PIXELS = 6000  # along a page's longer side


def read_document(path: Path, recognized: dict[int, list[Phrase]]) -> Content:
    """Reads every page.

    Args:
        path: The file.
        recognized: What OCR found on the pages that need it, by page number.
    """
    drawings = []
    with _opened(path) as document:
        for number, page in enumerate(document, 1):
            with closing(page):
                lines = recognized.get(number)
                drawings.append(_scanned(lines, page.get_height()) if lines else read_page(page))
        layout = lay_out(drawings)
        outline = find_outline(layout)
    content = Content(title=outline.title)
    for number, (drawing, parts) in enumerate(zip(drawings, layout.pages, strict=True), 1):
        content.blocks.append(Page(number))
        content.blocks += [_block(part, outline.levels.get(id(part))) for part in parts]
        content.hidden += Counter({HIDDEN_TEXT: drawing.hidden})
        if drawing.needs_ocr:
            content.unread_pages.append(number)
    return content


def recognize_page(path: Path, number: int) -> list[Phrase]:
    """Renders a page, and reads the picture with Tesseract.

    Args:
        path: The file.
        number: The page, counted from 1.
    """
    with _opened(path) as document, closing(document[number - 1]) as page:
        scale = min(_OCR_DPI / 72, _MOST_PIXELS / max(page.get_size()))
        bitmap = page.render(scale=scale, grayscale=True)
        pixels = bitmap.to_numpy().reshape(bitmap.height, bitmap.width).copy()
    return recognize(pixels, scale * 72)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with limits.parsing("PDF"), path.open("rb") as file:
        try:
            document = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error) or "security" in str(error):
                raise InputError("it is encrypted") from None
            raise
        with document:
            yield document


def _scanned(lines: list[Phrase], height: float) -> Drawing:
    # The height of a line's ink is too rough to tell headings by, so all lines get one size.
    size = round(median(line.height for line in lines), 1) or 1
    spans = [Span(line.text, line.left, line.right, line.bottom, size) for line in lines]
    return Drawing(height, spans, is_recognized=True)


def _block(part: Part, level: int | None) -> Block:
    if isinstance(part, Table | Paragraph):
        return part
    if level:
        return Heading(part.text, level)
    return ListItem(part.text) if BULLET.match(part.text) else Paragraph(part.text)
