"""A file's text to documents."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document, Public
from churim.documents.tables import json_lines, looks_like_json, parse_day, parse_list, rename

_FIELDS = {
    "id": ("docid", "documentid"),
    "text": ("content", "contents", "body", "pagecontent", "본문", "내용"),
    "title": ("제목",),
    "metadata": (),
    "allow": ("groups", "acl", "권한"),
    "valid_from": ("시행일",),
    "valid_until": ("만료일",),
    "series": (),
}
_ACCESS = ("allow", "valid_from", "valid_until", "series")
_FRONT_MATTER = re.compile(r"\s*---[^\S\r\n]*[\r\n](.*?)[\r\n](?:---|\.\.\.)[^\S\r\n]*(?:\r\n?|\n|\Z)", re.DOTALL)
_OPENING = re.compile(r"\s*---\s*(?:[^\r\n]+(?:\r\n?|\n)?)+")
_HEADING = re.compile(r"\s*#[^\S\r\n]+([^\r\n]+)")


def read_prose(name: str, text: str) -> list[Document]:
    """Plain text or Markdown, with its front matter if it has any."""
    fields: dict[str, Any] = {}
    if front := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, RecursionError):  # two rules with text between them need not be front matter
            # Every value stays text, so that a group called "no" or "007" keeps its name.
            if isinstance(loaded := yaml.load(front[1].replace("\xa0", " "), yaml.BaseLoader), dict):
                fields = rename(loaded, _FIELDS)
    if opening := front or _OPENING.match(text):
        keys = [key for line in opening[0].splitlines() for key in re.findall(r"^([\w\s-]+)[:：=]", line)]
        if lost := {name for key in keys for name in rename({key: None}, _FIELDS) if name in _ACCESS} - set(fields):
            raise InputError(f"its front matter names {min(lost)}, but not in a `key: value` line between two ---")
    text = text[front.end() :] if front and fields else text
    heading = _HEADING.match(text)
    return [from_record({"title": heading[1].strip() if heading else ""} | fields | {"id": name, "text": text}, name)]


def read_json_lines(name: str, text: str) -> list[Document]:
    documents = []
    for number, value in json_lines(text):
        try:
            documents.append(from_record(value, f"{name}#{number}"))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from error
    return documents


def read_candidates(text: str) -> list[Document]:
    """A JSON list, JSON Lines, or one text a line. Ids default to positions."""
    lines = (line for line in re.split(r"\r\n|\n|\r", text) if line.strip())
    records = (value for _, value in json_lines(text)) if looks_like_json(text) else lines
    return [from_record(record, str(place)) for place, record in enumerate(records)]


READERS = {
    ".txt": read_prose,
    ".text": read_prose,
    ".md": read_prose,
    ".markdown": read_prose,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}


def from_record(record: object, default_id: str) -> Document:
    """A string, or a mapping whose unknown fields become metadata."""
    if isinstance(record, str):
        return Document(default_id, record)
    fields = rename(record, _FIELDS) if isinstance(record, Mapping) else {}
    if "text" not in fields:
        raise InputError("a document must be a string, or a record with a text field")
    metadata = fields.get("metadata") or {}
    if not isinstance(metadata, Mapping):
        raise InputError("metadata must be an object")
    # Exports from other tools keep access fields inside the metadata. Passing them over would publish the document.
    inner = {name: value for key in metadata for name, value in rename({key: metadata[key]}, _FIELDS).items()}
    fields = {name: inner[name] for name in _ACCESS if name in inner} | fields
    return Document(
        id=default_id if fields.get("id") in (None, "") else str(fields["id"]),
        text="" if fields["text"] is None else fields["text"],
        title=str(fields.get("title") or ""),
        metadata={**{key: value for key, value in fields.items() if key not in _FIELDS}, **metadata},
        allow=parse_allow(fields.get("allow")),
        valid_from=parse_day(fields.get("valid_from"), "valid_from"),
        valid_until=parse_day(fields.get("valid_until"), "valid_until"),
        series=str(fields["series"]) if fields.get("series") else None,
    )


def parse_allow(value: object) -> list[str] | Public | None:
    if value is None or value is PUBLIC:
        return value
    if isinstance(value, str) and value.strip().casefold() == "public":
        return PUBLIC
    if isinstance(value, list | tuple) and all(isinstance(group, str | int) for group in value):
        return parse_list(list(value))
    if isinstance(value, str) and value.strip():
        return parse_list(value)
    raise InputError(f'allow must be a list of groups or "public", not {value!r}')
