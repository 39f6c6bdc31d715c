"""One record, in any of the usual spellings, to a document."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from churim.access.fields import ACCESS_FIELDS, parse_access, standard_name
from churim.core.errors import InputError
from churim.core.records import Document
from churim.documents.tables import Names, rename
from churim.text.cells import plain_name

FIELDS: Names = {
    "id": ("docid", "documentid", "문서id", "문서번호", "아이디"),
    "text": ("content", "contents", "body", "pagecontent", "본문", "내용", "passage", "텍스트", "answer", "답변"),
    "title": ("제목",),
    "metadata": (),
    **ACCESS_FIELDS,
}


@dataclass(frozen=True)
class Refusal:
    """A record or a part of a file that cannot be searched.

    Attributes:
        id: The id that it would have had.
        problem: Why it cannot.
        identified: Whether that id could be read. If not, `id` is only its position in the file.
    """

    id: str
    problem: str
    identified: bool = True


def from_record(record: object, default_id: str) -> Document:
    """Makes a document of a record. Fields that only may mean access stay in its metadata, for `access.fields`.

    Args:
        record: A string, or a mapping whose unknown fields become metadata.
        default_id: The id for a record that has none.
    """
    if isinstance(record, str):
        return Document(default_id, record)
    fields = rename(record, FIELDS) if isinstance(record, Mapping) else {}
    if "text" not in fields:
        raise InputError("a document must be a string, or a record with a text field")
    metadata = fields.get("metadata") or {}
    if not isinstance(metadata, Mapping):
        raise InputError("metadata must be an object")
    # Exports from other tools keep access fields inside the metadata.
    nested_access = {name: value for key, value in metadata.items() if (name := standard_name(str(key)))}
    return Document(
        id=record_id(fields) or default_id,
        text="" if fields["text"] is None else fields["text"],
        title=str(fields.get("title") or ""),
        metadata={**{key: value for key, value in fields.items() if key not in FIELDS}, **metadata},
        **parse_access(nested_access | fields),
    )


def record_id(fields: Mapping[str, Any]) -> str:
    """Returns a record's own id, or "" if it has none.

    Args:
        fields: The record, with its keys under their standard names.
    """
    return "" if fields.get("id") is None else str(fields["id"])


def check_columns(columns: Mapping[str, str]) -> None:
    """Raises `InputError` if a column was named for a field that does not exist.

    Args:
        columns: For a field, the column that the user named for it.
    """
    if unknown := [field for field in columns if field not in FIELDS]:
        raise InputError(f"A column can be named for {', '.join(FIELDS)}, not for {unknown[0]!r}.")


def with_columns(names: list[str], columns: Mapping[str, str]) -> list[str]:
    """Gives the column that the user named for a field that field's name. One that had the name steps aside.

    Args:
        names: A header, or a record's keys.
        columns: For a field, the column that the user named for it.
    """
    field_of = {plain_name(column): field for field, column in columns.items()}
    taken = {plain_name(field_of[plain_name(name)]) for name in names if plain_name(name) in field_of}
    renamed = []
    for name in names:
        other_name = f"other_{name}" if plain_name(name) in taken else name
        renamed.append(field_of.get(plain_name(name), other_name))
    return renamed
