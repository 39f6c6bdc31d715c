"""The candidates in a file or a stream, for reranking."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from churim.core.errors import InputError
from churim.core.records import UNREAD_PAGES, Document, Passage
from churim.documents import tables
from churim.documents.datasets import Table, all_sound, from_records
from churim.documents.decoding import decode
from churim.documents.passages import split_pages
from churim.documents.records import check_columns

_UNNAMED = "\0"  # stands for the file in default ids
_PROSE = (".pdf", ".hwp", ".hwpx", ".docx", ".pptx", ".html", ".htm")
_NOT_BY_LINE = (*_PROSE, ".xlsx", ".xlsm", ".parquet")
_NO_COLUMNS = "--column names a table's column, and this is no table with that column"


def read_candidates(source: Path | bytes, columns: dict[str, str]) -> list[Document]:
    """A table's rows, JSON records, an office document's passages, or one text a line. Ids default to positions."""
    check_columns(columns)
    suffix = source.suffix.lower() if isinstance(source, Path) else ""
    if columns and suffix in _PROSE:
        raise InputError(_NO_COLUMNS)
    if isinstance(source, Path) and suffix in _NOT_BY_LINE:
        documents = _from_office(source, columns)
    else:
        documents = _from_text(decode(source.read_bytes() if isinstance(source, Path) else source), suffix, columns)
    return [replace(own, id=str(place)) if own.id.startswith(_UNNAMED) else own for place, own in enumerate(documents)]


def _from_office(path: Path, columns: dict[str, str]) -> Iterator[Document]:
    from churim.documents.readers import read_file

    for document in all_sound(own for own in read_file(path, _UNNAMED, columns) if own.id != _UNNAMED + UNREAD_PAGES):
        if document.id != _UNNAMED:
            yield document
            continue
        for start, end, page in split_pages(document.text):
            yield Passage(_UNNAMED, document.text[start:end], document.title, start=start, page=page)


def _from_text(text: str, suffix: str, columns: dict[str, str]) -> Iterator[Document]:
    lines, table = tables.split_lines(text), Table(columns)
    if tables.looks_like_json(text):
        yield from all_sound(from_records(_UNNAMED, tables.json_records(lines), columns, count()))
        return
    header, body = tables.under_header(tables.delimited(lines, table.is_header), table.is_header)
    # Among plain lines, one that says "text" or "제목, 내용" is a candidate, unless it comes first.
    is_declared_table = bool(columns) or suffix in (".csv", ".tsv")
    if header and (is_declared_table or (len(header) > 1 and all(cell in lines[0] for cell in header))):
        yield from all_sound(table.documents(_UNNAMED, header, body))
    elif columns:
        raise InputError(_NO_COLUMNS)
    else:
        yield from (Document(_UNNAMED, line.rstrip("\r\n")) for line in lines if line.strip())
