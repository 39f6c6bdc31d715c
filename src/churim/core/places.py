"""A passage's place in its document, and the text that models and BM25 read for it."""

import posixpath
from collections.abc import Sequence
from typing import Any

from churim.core.records import Document, Hit, Passage

# In characters. Every passage repeats these, and a model must have room left for the text.
MAX_TITLE = 300
MAX_HEADING = 100
MAX_HEADER = 500
MAX_SECTION_DEPTH = 6
_MAX_PATH = 150
_MAX_TRAIL = 200  # of all the headings together


def clipped(text: str, limit: int) -> str:
    """Shortens a text, with an ellipsis if anything is dropped.

    Args:
        text: The text.
        limit: The most characters.
    """
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def in_place(passage: Document | Hit) -> str:
    """Returns what models and BM25 read: a passage's folders, file name, title, headings and header, and then its text.

    A heading or header that the text itself begins with is not said twice.

    Args:
        passage: A passage, a hit, or a whole document, which has only its title.
    """
    fields = place_fields(passage)
    section = fields.get("section", ())
    path = _innermost(posixpath.splitext(fields.get("file", ""))[0].replace("_", " ").split("/"), _MAX_PATH)
    opening = passage.text[: MAX_TITLE + MAX_HEADER].split("\n")[: 2 * len(section) + 1]
    names = [fields.get("title", ""), *_innermost(section, _MAX_TRAIL)]
    unsaid = [name for name in names if not _begins_a_line(name, opening)]
    header = fields.get("header", "")
    lines = [" > ".join(filter(None, dict.fromkeys(path + unsaid))), "" if header in passage.text else header]
    return "\n".join([*filter(None, lines), passage.text])


def place_fields(passage: Document | Hit) -> dict[str, Any]:
    """Returns those of a passage's `file`, `title`, `section` and `header` that say anything, as for an LLM's prompt.

    Args:
        passage: A passage, a hit, or a whole document.
    """
    fields: dict[str, Any] = {"title": clipped(passage.title, MAX_TITLE)}
    if isinstance(passage, Passage | Hit):
        fields = {"file": passage.file, **fields, "section": list(passage.section), "header": passage.header}
        if passage.title == posixpath.basename(passage.file):
            del fields["title"]
    return {name: value for name, value in fields.items() if value}


def title_or_name(title: str, file: str) -> str:
    """Returns a passage's title: its document's own, within bounds, or else its file's name.

    Args:
        title: The document's title, or `""`.
        file: Its file's path, or `""`.
    """
    return clipped(title, MAX_TITLE) or posixpath.basename(file)


def trail(passage: Passage | Hit) -> str:
    """Returns a passage's title and headings on one line, for people to read beside its id.

    Args:
        passage: A passage or a hit.
    """
    title = "" if passage.title == posixpath.basename(passage.id) else passage.title
    return " > ".join(filter(None, dict.fromkeys([title, *passage.section])))


def _begins_a_line(name: str, lines: list[str]) -> bool:
    return any(line.lstrip("# \t").startswith(name.removesuffix("…")) for line in lines)


def _innermost(names: Sequence[str], limit: int) -> list[str]:
    """The last names that fit in the limit together."""
    kept: list[str] = []
    for name in reversed(names):
        if kept and sum(map(len, kept)) + len(name) > limit:
            break
        kept.insert(0, clipped(name, limit))
    return kept
