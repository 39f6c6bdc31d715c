"""Which reader a file gets. A reader's module is imported when it is first needed, so that commands start quickly."""

from collections.abc import Collection, Mapping
from pathlib import Path

from churim.core.errors import InputError
from churim.core.records import UNREAD_PAGES, Document
from churim.documents import tables
from churim.documents.blocks import Content
from churim.documents.datasets import Found, from_records
from churim.documents.decoding import decode, read_lines
from churim.documents.layout import FileDocument, file_document
from churim.documents.limits import MAX_FILE, MAX_TEXT, too_large
from churim.documents.prose import read_prose
from churim.documents.records import Refusal
from churim.documents.rows import WORKBOOKS, parquet_records

READERS_VERSION = 3  # raise it whenever a file would be read differently, and each is read again

Columns = Mapping[str, str]  # a field, and the column that the user named for it

PROSE = (".txt", ".text", ".md", ".markdown")
JSON = (".json", ".jsonl", ".ndjson")
DELIMITED = (".csv", ".tsv")
_WEB_PAGES = (".html", ".htm")
_OFFICE = (".pdf", ".hwp", ".hwpx", ".docx", ".doc", ".odt", ".rtf", ".pptx", ".ppt")
TABLES = (*JSON, *DELIMITED, ".parquet", *WORKBOOKS)
ENDINGS = (*PROSE, *TABLES, *_WEB_PAGES, *_OFFICE)


def read_file(
    path: Path, name: str, columns: Columns | None = None, ocr: bool = False, data_fields: Collection[str] = ()
) -> Found:
    """Reads a file's documents, and names the records and pages that cannot be read.

    Args:
        path: The file.
        name: Its id, which is its path below the indexed folder.
        columns: The columns that the user named, by field.
        ocr: Whether Tesseract reads a PDF's scanned pages.
        data_fields: Names that look like access, but that the user declared to be data.

    Raises:
        InputError: With the reason why the rest of the file cannot be read.
    """
    ending = path.suffix.lower()
    if ending not in ENDINGS:
        raise InputError("unsupported format")
    limit = MAX_TEXT if ending in (*PROSE, *_WEB_PAGES) else MAX_FILE
    is_streamed = ending in (*JSON, *DELIMITED, ".parquet")
    if not is_streamed and path.stat().st_size > limit:
        raise too_large("it", limit)
    for found in _documents(path, ending, name, columns or {}, ocr, data_fields):
        if isinstance(found, Document) and len(found.text) > MAX_TEXT:
            raise too_large("its text", MAX_TEXT)
        yield found


def _documents(path: Path, ending: str, name: str, columns: Columns, ocr: bool, data_fields: Collection[str]) -> Found:
    if ending in PROSE:
        yield FileDocument(**vars(read_prose(name, decode(path.read_bytes()), data_fields)), file=name)
    elif ending in JSON:
        yield from from_records(name, tables.json_records(read_lines(path)), columns)
    elif ending == ".parquet":
        yield from from_records(name, parquet_records(path), columns)
    elif ending in (*DELIMITED, *WORKBOOKS):
        from churim.documents.spreadsheets import read_delimited, read_workbook

        read = read_delimited if ending in DELIMITED else read_workbook
        yield from read(path, name, columns, data_fields)
    else:
        content = _content(path, ending, ocr)
        document = file_document(name, content)
        remedy = "OCR found no text, so put the text" if ocr else "index with --ocr, or put OCR text"
        advice = f"scanned, or in a font with no Unicode map; {remedy} beside it, under its name plus .txt"
        if content.unread_pages and not document.text.strip():
            raise InputError(f"it is {advice}")
        yield document
        if content.unread_pages:
            yield Refusal(name + UNREAD_PAGES, f"its pages {', '.join(map(str, content.unread_pages))} are {advice}")


def _content(path: Path, ending: str, ocr: bool) -> Content:
    from churim.documents import docx, hwp, hwpx, legacy, office, pdf, slides, webpage, word

    if ending in _WEB_PAGES:
        return webpage.read_html(decode(path.read_bytes()))
    if ending == ".pdf":
        return pdf.read_pdf(path, ocr)
    # Endings are often mixed up, so the content decides between a program's formats.
    is_archive = office.is_archive(path)
    if ending in (".hwp", ".hwpx"):
        return hwpx.read_hwpx(path) if is_archive else hwp.read_hwp(path)
    if ending in (".ppt", ".pptx"):
        return slides.read_pptx(path) if is_archive or ending == ".pptx" else legacy.read_ppt(path)
    if ending == ".odt":
        return word.read_odt(path)
    if is_archive or ending == ".docx":
        return docx.read_docx(path)
    with path.open("rb") as file:
        is_rtf = file.read(5) == b"{\\rtf"
    return word.read_rtf(path) if is_rtf or ending == ".rtf" else legacy.read_doc(path)
