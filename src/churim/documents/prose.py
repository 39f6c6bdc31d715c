"""Plain text and Markdown, with their front matter."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import yaml

from churim.access.fields import may_mean_allow, probably_means_allow, standard_name
from churim.core.errors import InputError
from churim.core.records import Document
from churim.documents.records import FIELDS, from_record
from churim.documents.tables import rename
from churim.text.cells import plain_name

_FRONT_MATTER = re.compile(r"\s*---[^\S\r\n]*[\r\n](.*?)[\r\n](?:---|\.\.\.)[^\S\r\n]*(?:\r\n?|\n|\Z)", re.DOTALL)
_HEADING = re.compile(r"\s*#[^\S\r\n]+([^\r\n]+)")
_KEY = re.compile(r"""[\s{"']*(?:<!--\s*)?(\w[\w\s-]{0,40})["']?\s*[:：=]""")
_FENCE = re.compile(r"\s*(?:-{3,}|\+{3,}|;{3,}|<!--)\s*")
_HEAD_CHARACTERS = 4000
_HEAD_LINES = 5  # with text, among which access may have been written without a fence, or a fence may open


def read_prose(name: str, text: str, data_fields: Collection[str] = ()) -> Document:
    """Makes a document of a text file, and refuses one whose access is written where it would not be read.

    Args:
        name: The document's id.
        text: The file's content. YAML front matter gives its fields, and a leading `#` heading its title.
        data_fields: Names that look like access, but that the user declared to be data.
    """
    fields: dict[str, Any] = {}
    front_matter = _FRONT_MATTER.match(text)
    if front_matter:
        with suppress(yaml.YAMLError, RecursionError):  # two rules with text between them need not be front matter
            # Every value stays text, so that a group called "no" or "007" keeps its name.
            loaded = yaml.load(front_matter[1].replace("\xa0", " "), yaml.BaseLoader)
            if isinstance(loaded, dict):
                fields = rename(loaded, FIELDS)

    for key in _access_keys(text[: max(_HEAD_CHARACTERS, front_matter.end() if front_matter else 0)]):
        field = standard_name(key)
        was_read = key in fields or (field or "allow") in fields
        if not was_read and plain_name(key) not in map(plain_name, data_fields):
            raise InputError(
                f"it names {key!r} outside its front matter. "
                f"Begin the file with a line `{field or 'allow'}: VALUE` between two lines of ---, "
                f"or if it is only text, index with --data-field {key!r}"
            )

    if front_matter and fields:
        text = text[front_matter.end() :]
    heading = _HEADING.match(text)
    title = heading[1].strip() if heading else ""
    return from_record({"title": title} | fields | {"id": name, "text": text}, name)


def _access_keys(head: str) -> Iterator[str]:
    """The keys near the top of a file that look like access: any in a fenced block, and the clear ones outside."""
    lines_with_text = 0
    in_block = False
    opens_file = False
    for line in head.splitlines():
        if line.lstrip().startswith(("```", "~~~")) or (lines_with_text >= _HEAD_LINES and not in_block):
            return
        if _FENCE.fullmatch(line):
            in_block = not in_block
            opens_file = in_block and lines_with_text == 0
            continue
        match = _KEY.match(line)
        if not match:
            # Prose after a horizontal rule is no block of fields.
            in_block = in_block and (opens_file or not line.strip())
            opens_file = opens_file and bool(line.strip())
        elif (
            probably_means_allow(match[1])
            or (in_block and may_mean_allow(match[1]))
            or (opens_file and standard_name(match[1]))
        ):
            yield match[1].strip()
        if line.strip() and not in_block:
            lines_with_text += 1
