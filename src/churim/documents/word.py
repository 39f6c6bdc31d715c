"""ODT and RTF.

anydoc reports neither hidden nor raised text, so each file is amended in memory before it is handed over.
"""

import re
from pathlib import Path

import anydoc

from churim.documents.blocks import HIDDEN_TEXT, Content
from churim.documents.limits import parsing
from churim.documents.markup import subscript, superscript
from churim.documents.office import Package, as_formatted, attribute, convert, package

_RTF_WORD = re.compile(rb"\\(?:[^a-z]|([a-z]+)(-?\d*))", re.DOTALL)
# Bold and italic mean nothing to a search, so they are taken over to mark raised text, and hidden or deleted text.
_RTF_STAND_INS = {b"b": b"unused", b"i": b"unused", b"super": b"b", b"nosupersub": b"b0", b"v": b"i", b"deleted": b"i"}

Format = dict[str, str]  # the properties of a run that matter here, by their names in the file


def read_odt(path: Path) -> Content:
    """Reads an OpenDocument text.

    Args:
        path: The file.
    """
    content = Content()
    with package(path, "ODT") as parts:
        parts.check_unencrypted()
        formats = _odt_formats(parts)
        for element in list(parts.tree("content.xml").iter("{*}p", "{*}h", "{*}span", "{*}section")):
            style = formats.get(attribute(element, "style-name"), {})
            position = style.get("text-position", "0")
            if "none" in (style.get("display"), attribute(element, "display")):
                content.hidden[HIDDEN_TEXT] += 1
                element.clear(keep_tail=True)
            elif element.text and position.startswith(("sub", "-")):
                element.text = subscript(element.text)
            elif element.text and not position.startswith("0"):
                element.text = superscript(element.text)
        content.blocks = convert(parts.to_bytes(), "odt")
    return content


def read_rtf(path: Path) -> Content:
    """Reads Rich Text Format.

    Args:
        path: The file.
    """
    content = Content()
    was_hidden = False

    def replace_word(word: re.Match[bytes]) -> bytes:
        return b"\\" + _RTF_STAND_INS[word[1]] + word[2] if word[1] in _RTF_STAND_INS else word[0]

    def write_run(text: str, style: anydoc.Style) -> str:
        nonlocal was_hidden
        if style.italic and not was_hidden:
            content.hidden[HIDDEN_TEXT] += 1
        was_hidden = style.italic
        return "" if style.italic else as_formatted(superscript(text) if style.bold else text, style)

    with parsing("RTF"):
        data = path.read_bytes()
        if data.count(b"{") > data.count(b"}") and not data.rstrip().endswith(b"}"):
            raise ValueError("it is cut short")
        content.blocks = convert(_RTF_WORD.sub(replace_word, data), "rtf", write_run)
    return content


def _odt_formats(parts: Package) -> dict[str, Format]:
    """Each style's text properties, with those of its parent. The named styles come first."""
    known: dict[str, Format] = {}
    for name in ("styles.xml", "content.xml"):
        for style in parts.tree(name).iter("{*}style") if name in parts.names else ():
            settings = dict(known.get(attribute(style, "parent-style-name"), {}))
            for properties in style.iterfind("{*}text-properties"):
                settings |= {key.rpartition("}")[2]: value for key, value in properties.items()}
            known[attribute(style, "name")] = settings
    return known
