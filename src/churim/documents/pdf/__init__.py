"""PDF. PDFium says which characters and rules a page draws, and where; the structure is worked out from that."""

from functools import partial
from pathlib import Path

from churim.documents.blocks import Content
from churim.documents.ocr import Phrase, check_tesseract
from churim.documents.workers import isolated, read_ahead


def read_pdf(path: Path, ocr: bool = False) -> Content:
    """Reads a PDF into blocks, with a `Page` before each page.

    Args:
        path: The file.
        ocr: Whether Tesseract reads the pages that have no usable text. Those on which it finds none stay in
            `unread_pages`.

    Raises:
        InputError: The file is encrypted or damaged, or its reader crashed or passed a limit.
        ChurimError: A page needs OCR, and Tesseract or one of its languages is missing.
    """
    content = isolated(_read, path, {})
    if not (ocr and content.unread_pages):
        return content
    check_tesseract()
    # A page at a time, so that a long scan uses all cores, and the time limit holds for each page.
    scans = read_ahead(partial(isolated, _recognize, path), content.unread_pages)
    return isolated(_read, path, {number: lines.result() for number, lines in scans})


def _read(path: Path, recognized: dict[int, list[Phrase]]) -> Content:
    from churim.documents.pdf.document import read_document  # only a worker loads PDFium

    return read_document(path, recognized)


def _recognize(path: Path, number: int) -> list[Phrase]:
    from churim.documents.pdf.document import recognize_page

    return recognize_page(path, number)
