"""The text of HTML and of office XML: paragraphs on their own lines, and a table's cells apart and in order."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from lxml import etree

from churim.core.errors import InputError
from churim.documents.limits import MAX_NESTING

_LONG_CELL = 200  # a longer cell is a page's layout, and keeps its lines


@dataclass(frozen=True)
class Dialect:
    """By tag name, without the namespace. With no `text` tags, all tags hold text."""

    text: Collection[str]
    blocks: Collection[str]
    cells: Collection[str]
    signs: Mapping[str, str]
    skipped: Collection[str]


# Word, PowerPoint and Hangul. `Fallback` and `default` repeat a text box for older programs.
OFFICE = Dialect(
    text={"t", "script"},
    blocks={"p"},
    cells={"tc"},
    signs={
        "tab": "\t",
        "br": "\n",
        "cr": "\n",
        "lineBreak": "\n",
        "noBreakHyphen": "-",
        "nbSpace": " ",
        "fwSpace": " ",
    },
    skipped={"pPr", "del", "moveFrom", "fld", "Fallback", "default", "fieldBegin", "hiddenComment"},
)
HTML = Dialect(
    text=(),
    blocks=re.findall(
        r"\w+",
        "p div li dt dd h1 h2 h3 h4 h5 h6 pre blockquote section article aside header footer nav main figure "
        "figcaption caption address summary option form table center",
    ),
    cells={"td", "th"},
    signs={"br": "\n", "hr": "\n"},
    skipped={"title", "script", "style", "template", "noscript"},
)


def html_page(markup: str) -> tuple[str, str]:
    """The title and the text."""
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    if (root := etree.fromstring(markup.encode(), parser) if markup.strip() else None) is None:
        return "", ""
    return " ".join((root.findtext(".//title") or "").split()), text_of(root, HTML)


def parse_xml(markup: bytes) -> Any:
    return etree.fromstring(markup, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True))


def text_of(root: Any, dialect: Dialect = OFFICE) -> str:
    return tidy(_walk(root, dialect, 0))


def tidy(text: str) -> str:
    """Without empty lines, control characters, and the private-use characters that stand for bullets."""
    lines = re.split(
        r"[\r\n]+", re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ue000-\uf8ff\ufffe\U000f0000-\U0010ffff]", "", text)
    )
    return "\n".join(filter(None, map(str.strip, lines)))


def table_row(cells: Iterable[str]) -> str:
    return "\n" + "".join(map(_cell, cells)).rstrip("| ") + "\n"


def _cell(text: str) -> str:
    return (text.strip() if len(text) > _LONG_CELL else " ".join(text.split())) + " | "


def _walk(element: Any, dialect: Dialect, depth: int, preformatted: bool = False) -> str:
    if depth > MAX_NESTING:
        raise InputError(f"it is nested more than {MAX_NESTING} levels deep")
    tag = _name(element)
    if tag in dialect.skipped or tag in dialect.signs:
        return dialect.signs.get(tag, "")
    preformatted = preformatted or tag == "pre" or bool(dialect.text)

    def own(text: str | None) -> str:
        if not text or (dialect.text and tag not in dialect.text):
            return ""
        return text if preformatted else re.sub(r"\s+", " ", text)

    parts = [own(element.text)]
    for child in element:
        # What follows Hangul's mark of a tracked deletion is the deleted text.
        parts += _walk(child, dialect, depth + 1, preformatted), own(child.tail) * (_name(child) != "deleteBegin")
    inner = "".join(filter(str.strip, parts) if tag == "tr" else parts)
    if tag in dialect.cells:
        return _cell(inner)
    if tag == "tr":
        return "\n" + inner.rstrip("| ") + "\n"
    return f"\n{inner}\n" if tag in dialect.blocks else inner


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]
