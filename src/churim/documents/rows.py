"""The rows of a table that is needed whole, such as a manifest, from delimited text, JSON, a workbook or Parquet."""

from collections.abc import Collection, Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

from churim.core.errors import InputError
from churim.documents import tables
from churim.documents.decoding import read_lines
from churim.documents.limits import MAX_FILE, parsing, too_large
from churim.documents.tables import Grid, Names, Records

WORKBOOKS = (".xlsx", ".xlsm", ".xls")


def read_rows(path: Path, names: Names, required: Collection[str]) -> list[tuple[int, dict[str, Any]]]:
    """Returns every record with its line, and known columns under their field's name. Any fault is an error.

    Args:
        path: The file.
        names: The known fields, with their spellings.
        required: The fields that every record must have.
    """
    found = []
    try:
        for number, value in tables.sound(_records(path, names, required)):
            record = tables.rename(value, names) if isinstance(value, dict) else {}
            if missing := [name for name in required if name not in record]:
                raise InputError(f"line {number} has no {tables.spelled(missing, names)}")
            found.append((number, record))
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from error
    return found


def _records(path: Path, names: Names, required: Collection[str]) -> Records:
    def is_header(cells: list[str]) -> bool:
        return all(tables.names_any(cells, names, name) for name in required)

    if path.suffix.lower() == ".parquet":
        yield from parquet_records(path)
        return
    if path.suffix.lower() in WORKBOOKS:
        from churim.documents.workbooks import read_sheets

        # Hidden rows count here: a rule that is out of sight still restricts.
        grids: Iterable[Grid] = (sheet.rows for sheet in read_sheets(path))
    else:
        lines = read_lines(path)
        head = list(islice(lines, 20))
        if tables.looks_like_json("".join(head)):
            yield from tables.json_records(chain(head, lines))
            return
        grids = [tables.delimited(chain(head, lines), is_header)]
    has_header = False
    for grid in grids:
        header, body = tables.under_header(grid, is_header)
        if header:
            has_header = True
            yield from tables.keyed(tables.fields(header, names), body)
    if not has_header:
        raise InputError(f"no header row names the columns {tables.spelled(required, names)}")


def parquet_records(path: Path) -> Records:
    """Yields the rows of a Parquet file, a batch at a time.

    Args:
        path: The file.
    """
    from pyarrow.parquet import ParquetFile

    with parsing("Parquet"), path.open("rb") as stream, ParquetFile(stream, buffer_size=1 << 20) as file:
        if any(file.metadata.row_group(n).total_byte_size > MAX_FILE for n in range(file.num_row_groups)):
            raise too_large("a row group", MAX_FILE)
        yield from enumerate((row for batch in file.iter_batches(256) for row in batch.to_pylist()), 1)
