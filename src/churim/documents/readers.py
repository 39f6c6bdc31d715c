"""Which reader a file gets."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from zipfile import is_zipfile

from churim.core.errors import InputError
from churim.core.records import UNREAD_PAGES, Document
from churim.documents import markup, native, office, sheets, tables
from churim.documents.datasets import Found, Table, from_records, grid_text
from churim.documents.decoding import decode, read_lines
from churim.documents.limits import MAX_FILE, MAX_TEXT, too_large
from churim.documents.prose import read_prose
from churim.documents.records import Refusal

READERS_VERSION = 2  # raise it whenever a file would be read differently, and each is read again

Columns = Mapping[str, str]  # a field, and the column that the user named for it
Reader = Callable[[Path, str, Columns], Found]


def read_file(path: Path, name: str, columns: Columns | None = None) -> Found:
    """Raises `InputError` with the reason why the rest of the file cannot be read."""
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError("unsupported format")
    limit = MAX_TEXT if reader in (_prose, _html) else None if reader in _STREAMING else MAX_FILE
    if limit and path.stat().st_size > limit:
        raise too_large("it", limit)
    for found in reader(path, name, columns or {}):
        if isinstance(found, Document) and len(found.text) > MAX_TEXT:
            raise too_large("its text", MAX_TEXT)
        yield found


def _prose(path: Path, name: str, columns: Columns) -> Found:
    yield read_prose(name, decode(path.read_bytes()))


def _html(path: Path, name: str, columns: Columns) -> Found:
    title, text = markup.html_page(decode(path.read_bytes()))
    yield Document(name, text, title)


def _json(path: Path, name: str, columns: Columns) -> Found:
    return from_records(name, tables.json_records(read_lines(path)), columns)


def _parquet(path: Path, name: str, columns: Columns) -> Found:
    return from_records(name, sheets.parquet_records(path), columns)


def _delimited(path: Path, name: str, columns: Columns) -> Found:
    table = Table(columns)
    header, body = tables.under_header(tables.delimited(read_lines(path), table.is_header), table.is_header)
    yield from (
        table.documents(name, header, body) if header else [Document(name, grid_text(table.without_header(body)))]
    )


def _workbook(path: Path, name: str, columns: Columns) -> Found:
    """Sheets that are no list of documents make one together, a page each."""
    table, pages = Table(columns), []
    for title, grid in sheets.worksheets(path):
        header, body = tables.under_header(grid, table.holds_records)
        if header:
            yield from table.documents(name, header, body)
        pages.append("" if header or not (text := grid_text(table.without_header(body))) else f"{title}\n{text}")
    if any(pages):
        yield Document(name, "\f".join(pages))


def _pdf(path: Path, name: str, columns: Columns) -> Found:
    text, unread = native.read_pdf(path)
    advice = "scanned, or in a font with no Unicode map; put OCR text beside it, under its name plus .txt"
    if unread and not text.strip():
        raise InputError(f"it is {advice}")
    yield Document(name, text + "\f")  # a single page has a number too
    if unread:
        yield Refusal(name + UNREAD_PAGES, f"its pages {', '.join(map(str, unread))} are {advice}")


def _hangul(path: Path, name: str, columns: Columns) -> Found:
    """By content, as the two endings are often mixed up."""
    yield Document(name, office.read_hwpx(path) if is_zipfile(path) else native.read_hwp(path))


def _word(path: Path, name: str, columns: Columns) -> Found:
    yield Document(name, office.read_word(path))


def _slides(path: Path, name: str, columns: Columns) -> Found:
    yield Document(name, office.read_slides(path) + "\f")


_ENDINGS: dict[Reader, Iterable[str]] = {
    _prose: (".txt", ".text", ".md", ".markdown"),
    _html: (".html", ".htm"),
    _json: (".json", ".jsonl", ".ndjson"),
    _delimited: (".csv", ".tsv"),
    _parquet: (".parquet",),
    _workbook: (".xlsx", ".xlsm"),
    _pdf: (".pdf",),
    _hangul: (".hwp", ".hwpx"),
    _word: (".docx",),
    _slides: (".pptx",),
}
READERS = {ending: reader for reader, endings in _ENDINGS.items() for ending in endings}
_STREAMING = (_json, _delimited, _parquet)
