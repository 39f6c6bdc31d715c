"""Files of many records to documents. A faulty record is refused alone."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from churim.access.fields import ACCESS_FIELDS, may_mean_allow, standard_name
from churim.core.errors import InputError
from churim.core.records import Document
from churim.documents import tables
from churim.documents.records import FIELDS, Refusal, from_record, record_id, with_columns
from churim.documents.tables import Grid, IsHeader, Names, Records
from churim.text.cells import plain_name

Found = Iterator[Document | Refusal]

_TABLE_FIELDS: Names = {**FIELDS, "title": (*FIELDS["title"], "subject", "question", "질문")}


def from_records(name: str, records: Records, columns: Mapping[str, str], places: Iterator[int] | None = None) -> Found:
    """Yields a document or a refusal for each record.

    Args:
        name: The file's id. A record without an id is called FILE#LINE.
        records: The records, each with its line.
        columns: For a field, the key that the user named for it.
        places: Numbers to use in the place of the lines.
    """
    for line, record in records:
        default_id = f"{name}#{next(places) if places else line}"
        if isinstance(record, InputError):
            yield Refusal(default_id, f"line {line}: {record}", identified=False)
            continue
        if isinstance(record, Mapping) and columns:
            record = dict(zip(with_columns(list(map(str, record)), columns), record.values(), strict=True))
        try:
            yield from_record(record, default_id)
        except InputError as error:
            stated_id = _stated_id(record)
            yield Refusal(stated_id or default_id, f"line {line}: {error}", identified=bool(stated_id))


class RecordTable:
    """Reads a table as a list of documents, which it is if a column holds their text or may hold their access.

    Args:
        columns: For a field, the column that the user named for it.
        data_fields: Names that look like access, but that the user declared to be data.
    """

    def __init__(self, columns: Mapping[str, str], data_fields: Collection[str] = ()) -> None:
        self._columns = columns
        self._data_fields = set(map(plain_name, data_fields))
        self._places = count(1)

    def is_header(self, cells: list[str]) -> bool:
        """Whether a row of delimited text heads a list of documents.

        Args:
            cells: The row.
        """
        return bool({"text", "allow"} & self.fields_named(cells))

    def holds_records(self, cells: list[str]) -> bool:
        """The same for a workbook, where 내용 alone heads a ledger's remarks or a form's box as often as documents.

        Args:
            cells: The row.
        """
        named = self.fields_named(cells)
        is_bare_remark = named == {"text"} and "내용" in map(plain_name, cells)
        return "allow" in named or ("text" in named and not is_bare_remark)

    def under_header(self, grid: Grid, is_header: IsHeader) -> tuple[list[str] | None, Grid]:
        """Finds the header as `tables.under_header` does, and refuses one that may be a row of data about access.

        Args:
            grid: The rows.
            is_header: `is_header` or `holds_records`.
        """
        widest_above = 0

        def is_sure_header(cells: list[str]) -> bool:
            nonlocal widest_above
            width = sum(bool(cell.strip()) for cell in cells)
            if not is_header(cells):
                widest_above = max(widest_above, width)
                return False
            unclear = self._unclear(with_columns(cells, self._columns))
            if unclear and width <= widest_above and "text" not in self.fields_named(cells):
                raise InputError(
                    f"its cell {unclear[0]!r} may head a column that says who can see the rows below. "
                    f"If it does, move that row to the top; if it is data, index with --data-field {unclear[0]}"
                )
            return True

        return tables.under_header(grid, is_sure_header)

    def documents(self, name: str, header: list[str], body: Grid) -> Found:
        """Returns a document or a refusal for each row.

        Args:
            name: The file's id.
            header: The row that `is_header` accepted.
            body: The rows below it.
        """
        fields = tables.fields(with_columns(header, self._columns), _TABLE_FIELDS)
        for field in ACCESS_FIELDS:
            if field in self._columns and field not in fields and "text" in self._columns:
                raise InputError(f"it has no column {self._columns[field]!r}, which should give {field}")
        rows = tables.keyed(fields, body)
        records = ((line, row if isinstance(row, InputError) else _record(row)) for line, row in rows)
        return from_records(name, records, {}, self._places)

    def without_header(self, grid: Grid) -> Grid:
        """Passes on the rows of a table that is one document, and refuses it if documents begin far down in it.

        Args:
            grid: The rows, among the first of which no header was found.
        """
        for line, cells in grid:
            might_be_header = isinstance(cells, list) and any(map(self._may_mean_allow, cells))
            if might_be_header and isinstance(cells, list) and "text" in self.fields_named(cells):
                raise InputError(f"line {line} looks like a header with an access column; move it to the top")
            yield line, cells

    def fields_named(self, cells: list[str]) -> set[str]:
        """Returns the fields that some column names mean, or in the case of `allow` may mean.

        Args:
            cells: The names.
        """
        names = with_columns(cells, self._columns)
        fields = {field for field in _TABLE_FIELDS if tables.names_any(names, _TABLE_FIELDS, field)}
        return fields | {"allow"} if any(map(self._may_mean_allow, names)) else fields

    def _may_mean_allow(self, name: str) -> bool:
        return may_mean_allow(name) and plain_name(name) not in self._data_fields

    def _unclear(self, names: list[str]) -> list[str]:
        return [name for name in names if self._may_mean_allow(name) and not standard_name(name)]


def all_sound(found: Iterable[Document | Refusal]) -> Iterator[Document]:
    """Yields the documents of a file that is of no use in part, and raises `InputError` at its first refusal.

    Args:
        found: What its reader gives.
    """
    for document in found:
        if isinstance(document, Refusal):
            raise InputError(document.problem)
        yield document


def _stated_id(record: object) -> str:
    with suppress(InputError):
        if isinstance(record, Mapping):
            return record_id(tables.rename(record, FIELDS))
    return ""


def _record(row: dict[str, Any]) -> dict[str, Any]:
    if "text" not in row:
        row["text"] = "\n".join(f"{name}: {cell}" for name, cell in row.items() if cell and name not in FIELDS)
    if cell := row.get("metadata"):
        row["metadata"] = {"metadata": cell}
        with suppress(ValueError, RecursionError):
            row["metadata"] = json.loads(cell)
    return row
