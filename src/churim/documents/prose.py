"""Plain text and Markdown, with their front matter."""

import re
from contextlib import suppress
from typing import Any

import yaml

from churim.core.errors import InputError
from churim.core.records import Document
from churim.documents.records import ACCESS, FIELDS, from_record
from churim.documents.tables import rename

_FRONT_MATTER = re.compile(r"\s*---[^\S\r\n]*[\r\n](.*?)[\r\n](?:---|\.\.\.)[^\S\r\n]*(?:\r\n?|\n|\Z)", re.DOTALL)
_OPENING = re.compile(r"\s*---\s*(?:[^\r\n]+(?:\r\n?|\n)?)+")
_HEADING = re.compile(r"\s*#[^\S\r\n]+([^\r\n]+)")


def read_prose(name: str, text: str) -> Document:
    fields: dict[str, Any] = {}
    if front := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, RecursionError):  # two rules with text between them need not be front matter
            # Every value stays text, so that a group called "no" or "007" keeps its name.
            if isinstance(loaded := yaml.load(front[1].replace("\xa0", " "), yaml.BaseLoader), dict):
                fields = rename(loaded, FIELDS)
    if opening := front or _OPENING.match(text):
        keys = [key for line in opening[0].splitlines() for key in re.findall(r"^([\w\s-]+)[:：=]", line)]
        if lost := {name for key in keys for name in rename({key: None}, FIELDS) if name in ACCESS} - set(fields):
            raise InputError(f"its front matter names {min(lost)}, but not in a `key: value` line between two ---")
    text = text[front.end() :] if front and fields else text
    heading = _HEADING.match(text)
    return from_record({"title": heading[1].strip() if heading else ""} | fields | {"id": name, "text": text}, name)
