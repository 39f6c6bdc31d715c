"""One record, in any of the usual spellings, to a document."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from churim.core.errors import InputError
from churim.core.records import Document
from churim.documents.tables import Names, plain_name, rename
from churim.text.cells import parse_allow, parse_day

FIELDS: Names = {
    "id": ("docid", "documentid", "문서id", "문서번호", "아이디"),
    "text": ("content", "contents", "body", "pagecontent", "본문", "내용", "passage", "텍스트", "answer", "답변"),
    "title": ("제목",),
    "metadata": (),
    "allow": ("groups", "acl", "권한", "allowedgroups", "접근권한", "열람권한", "허용그룹", "공개범위"),
    "valid_from": ("시행일", "effectivedate", "effectivefrom", "시행일자", "유효시작일"),
    "valid_until": ("만료일", "validto", "expirydate", "expirationdate", "만료일자", "유효종료일", "폐지일"),
    "series": ("시리즈",),
}
ACCESS = ("allow", "valid_from", "valid_until", "series")


@dataclass(frozen=True)
class Refusal:
    """A record or a part of a file that cannot be searched. Unless `identified`, `id` is only its place."""

    id: str
    problem: str
    identified: bool = True


def from_record(record: object, default_id: str) -> Document:
    """A string, or a mapping whose unknown fields become metadata."""
    if isinstance(record, str):
        return Document(default_id, record)
    fields = rename(record, FIELDS) if isinstance(record, Mapping) else {}
    if "text" not in fields:
        raise InputError("a document must be a string, or a record with a text field")
    metadata = fields.get("metadata") or {}
    if not isinstance(metadata, Mapping):
        raise InputError("metadata must be an object")
    # Exports from other tools keep access fields inside the metadata. Passing them over would publish the document.
    inner = {name: value for key in metadata for name, value in rename({key: metadata[key]}, FIELDS).items()}
    return Document(
        id=record_id(fields) or default_id,
        text="" if fields["text"] is None else fields["text"],
        title=str(fields.get("title") or ""),
        metadata={**{key: value for key, value in fields.items() if key not in FIELDS}, **metadata},
        **parse_access(inner | fields),
    )


def record_id(fields: Mapping[str, Any]) -> str:
    return "" if fields.get("id") is None else str(fields["id"])


def parse_access(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "allow": parse_allow(fields.get("allow")),
        "valid_from": parse_day(fields.get("valid_from"), "valid_from"),
        "valid_until": parse_day(fields.get("valid_until"), "valid_until"),
        "series": str(fields["series"]) if fields.get("series") else None,
    }


def check_columns(columns: Mapping[str, str]) -> None:
    if unknown := [field for field in columns if field not in FIELDS]:
        raise InputError(f"A column can be named for {', '.join(FIELDS)}, not for {unknown[0]!r}.")


def with_columns(names: list[str], columns: Mapping[str, str]) -> list[str]:
    """The column that the user named for a field takes its name, and one that had that name steps aside."""
    chosen = {plain_name(column): field for field, column in columns.items()}
    plain = list(map(plain_name, names))
    taken = {plain_name(chosen[own]) for own in plain if own in chosen}
    return [chosen.get(own, f"other_{name}" if own in taken else name) for name, own in zip(names, plain, strict=True)]
