"""Files of many records to documents. A faulty record is refused alone."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from churim.core.errors import InputError
from churim.core.records import Document
from churim.documents import tables
from churim.documents.limits import MAX_TEXT, too_large
from churim.documents.records import ACCESS, FIELDS, Refusal, from_record, record_id, with_columns
from churim.documents.tables import Grid, Names, Records

Found = Iterator[Document | Refusal]

# A table's headings are chosen by hand, so more words are taken to restrict it than in a program's JSON.
TABLE_FIELDS: Names = {
    **FIELDS,
    "allow": (*FIELDS["allow"], "access", "permission", "permissions", "group", "그룹"),
    "title": (*FIELDS["title"], "subject", "question", "질문"),
}


def from_records(name: str, records: Records, columns: Mapping[str, str], places: Iterator[int] | None = None) -> Found:
    """A record without an id is named by its line, or by the next of `places`."""
    for line, record in records:
        place, own_id = f"{name}#{next(places) if places else line}", ""
        try:
            if isinstance(record, InputError):
                raise record
            if isinstance(record, Mapping) and columns:
                record = dict(zip(with_columns(list(map(str, record)), columns), record.values(), strict=True))
            try:
                yield from_record(record, place)
            except InputError:
                own_id = record_id(tables.rename(record, FIELDS)) if isinstance(record, Mapping) else ""
                raise
        except InputError as error:
            yield Refusal(own_id or place, f"line {line}: {error}", identified=bool(own_id))


class Table:
    """A table is a list of documents if a column holds their text or their access, and otherwise one document."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        self._columns, self._places = columns, count(1)

    def is_header(self, cells: list[str]) -> bool:
        return bool({"text", "allow"} & self._known(cells))

    def holds_records(self, cells: list[str]) -> bool:
        """In a workbook, 내용 alone heads a ledger's remarks or a form's box as often as documents."""
        known = self._known(cells)
        return "allow" in known or ("text" in known and (len(known) > 1 or "내용" not in map(tables.plain_name, cells)))

    def documents(self, name: str, header: list[str], body: Grid) -> Found:
        fields = tables.fields(with_columns(header, self._columns), TABLE_FIELDS)
        for field in ACCESS:
            if field in self._columns and field not in fields and "text" in self._columns:
                raise InputError(f"it has no column {self._columns[field]!r}, which should give {field}")
        rows = (
            (line, row if isinstance(row, InputError) else _record(row)) for line, row in tables.keyed(fields, body)
        )
        return from_records(name, rows, {}, self._places)

    def _known(self, cells: list[str]) -> set[str]:
        named = with_columns([cell[:64] for cell in cells], self._columns)
        return {field for field in TABLE_FIELDS if tables.names_any(named, TABLE_FIELDS, field)}


def grid_text(grid: Grid) -> str:
    lines, size = [], 0
    for _, cells in tables.sound(iter(grid)):
        lines.append(" | ".join(" ".join(cell.split()) for cell in cells).strip("| "))
        if (size := size + len(lines[-1])) > MAX_TEXT:
            raise too_large("its text", MAX_TEXT)
    return "\n".join(lines)


def all_sound(found: Iterable[Document | Refusal]) -> Iterator[Document]:
    for own in found:
        if isinstance(own, Refusal):
            raise InputError(own.problem)
        yield own


def _record(row: dict[str, Any]) -> dict[str, Any]:
    if "text" not in row:
        row["text"] = "\n".join(f"{name}: {cell}" for name, cell in row.items() if cell and name not in FIELDS)
    if cell := row.get("metadata"):
        row["metadata"] = {"metadata": cell}
        with suppress(ValueError, RecursionError):
            row["metadata"] = json.loads(cell)
    return row
