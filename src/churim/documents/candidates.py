"""The candidates in a file or a stream, for reranking."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from churim.core.errors import InputError
from churim.core.records import UNREAD_PAGES, Document
from churim.documents import tables
from churim.documents.datasets import RecordTable, all_sound, from_records
from churim.documents.decoding import decode
from churim.documents.layout import FileDocument
from churim.documents.passages import as_passages
from churim.documents.readers import DELIMITED, ENDINGS, JSON, PROSE, TABLES, read_file
from churim.documents.records import check_columns

_UNNAMED = "\0"  # stands for the file in default ids
_NO_COLUMNS = "--column names a table's column, and this is no table with that column"


def read_candidates(source: Path | bytes, columns: dict[str, str]) -> list[Document]:
    """Returns a table's rows, JSON records, an office document's passages, or one text a line.

    Args:
        source: A file, or what was piped in. A candidate without an id is named by its position.
        columns: For a field, the column that the user named for it.
    """
    check_columns(columns)
    ending = source.suffix.lower() if isinstance(source, Path) else ""
    if isinstance(source, Path) and ending in ENDINGS and ending not in (*PROSE, *JSON, *DELIMITED):
        if columns and ending not in TABLES:
            raise InputError(_NO_COLUMNS)
        found = _from_office(source, columns)
    else:
        found = _from_text(decode(source.read_bytes() if isinstance(source, Path) else source), ending, columns)
    return [replace(each, id=str(place)) if each.id.startswith(_UNNAMED) else each for place, each in enumerate(found)]


def _from_office(path: Path, columns: dict[str, str]) -> Iterator[Document]:
    readable = (found for found in read_file(path, _UNNAMED, columns) if found.id != _UNNAMED + UNREAD_PAGES)
    for document in all_sound(readable):
        if isinstance(document, FileDocument) and document.id == _UNNAMED:
            yield from as_passages(replace(document, file=path.name))
        else:
            yield document


def _from_text(text: str, ending: str, columns: dict[str, str]) -> Iterator[Document]:
    lines = tables.split_lines(text)
    if tables.looks_like_json(text):
        yield from all_sound(from_records(_UNNAMED, tables.json_records(lines), columns, count()))
        return
    table = RecordTable(columns)
    header, body = tables.under_header(tables.delimited(lines, table.is_header), table.is_header)
    # Among plain lines, one that says "text" or "제목, 내용" is a candidate, unless it comes first.
    is_declared_table = bool(columns) or ending in DELIMITED
    if header and (is_declared_table or (len(header) > 1 and all(cell in lines[0] for cell in header))):
        yield from all_sound(table.documents(_UNNAMED, header, body))
    elif columns:
        raise InputError(_NO_COLUMNS)
    else:
        yield from (Document(_UNNAMED, line.rstrip("\r\n")) for line in lines if line.strip())
