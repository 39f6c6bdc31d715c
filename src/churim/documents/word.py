"""DOCX, ODT and RTF.

anydoc reports neither hidden nor raised text, so each file is amended in memory before it is handed over.
"""

import re
from collections import Counter
from pathlib import Path

import anydoc

from churim.documents.blocks import HIDDEN_TEXT, Block, Content, Heading, Paragraph
from churim.documents.limits import parsing
from churim.documents.markup import aligned, subscript, superscript
from churim.documents.office import Package, Xml, as_formatted, attribute, convert, local_name, package

_OFF = ("0", "false", "off")
_RTF_WORD = re.compile(rb"\\(?:[^a-z]|([a-z]+)(-?\d*))", re.DOTALL)
# Bold and italic mean nothing to a search, so they are taken over to mark raised text, and hidden or deleted text.
_RTF_STAND_INS = {b"b": b"unused", b"i": b"unused", b"super": b"b", b"nosupersub": b"b0", b"v": b"i", b"deleted": b"i"}

Format = dict[str, str]  # the properties of a run that matter here, by their names in the file


def read_docx(path: Path) -> Content:
    """Reads a Word document. Its page headers and footers come once, at the end.

    Args:
        path: The file.
    """
    content = Content()
    with package(path, "DOCX") as parts:
        body = parts.main_part()
        styles = [style for name in parts.related(body, "styles").values() for style in parts.tree(name)]
        styles_by_id = {attribute(style, "styleId"): style for style in styles}
        formats = {style_id: _style_format(style_id, styles_by_id) for style_id in styles_by_id}
        margins = parts.related(body, "header", "footer").values()
        for name in [body, *margins, *parts.related(body, "footnotes", "endnotes").values()]:
            _amend_runs(parts.tree(name), formats, content.hidden)
        content.title = _styled_title(parts.tree(body), styles_by_id)
        content.blocks = convert(parts.to_bytes(), "docx")
        lines = [_paragraph_text(paragraph) for name in margins for paragraph in parts.tree(name).iter("{*}p")]
        content.blocks += margin_blocks(lines)
    return content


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
        content.blocks = convert(_RTF_WORD.sub(replace_word, path.read_bytes()), "rtf", write_run)
    return content


def margin_blocks(lines: list[str]) -> list[Block]:
    """Returns the blocks for page headers and footers, which belong to no section. Page numbers are dropped.

    Args:
        lines: The text of each paragraph in them. One that recurs is kept once.
    """
    worded = [Paragraph(line) for line in dict.fromkeys(lines) if any(map(str.isalpha, line))]
    return [Heading("", 1), *worded] if worded else []


def _run_format(element: Xml) -> Format:
    """The format that a run or a style itself sets."""
    settings = (
        setting
        for group in element.iterchildren("{*}rPr")
        for setting in group.iterchildren("{*}vanish", "{*}vertAlign")
    )
    return {local_name(setting): attribute(setting, "val", "on") for setting in settings}


def _style_format(style_id: str, styles: dict[str, Xml]) -> Format:
    found: Format = {}
    seen = set()
    while style_id in styles and style_id not in seen:
        seen.add(style_id)
        found = _run_format(styles[style_id]) | found
        style_id = _setting(styles[style_id], "{*}basedOn")
    return found


def _setting(element: Xml, path: str) -> str:
    found = element.find(path)
    return "" if found is None else attribute(found, "val")


def _amend_runs(root: Xml, formats: dict[str, Format], hidden: Counter[str]) -> None:
    for paragraph in list(root.iter("{*}p")):
        inherited = formats.get(_setting(paragraph, "{*}pPr/{*}pStyle"), {})
        was_hidden = False
        for run in _direct_runs(paragraph):
            settings = inherited | formats.get(_setting(run, "{*}rPr/{*}rStyle"), {}) | _run_format(run)
            is_hidden = settings.get("vanish", "off") not in _OFF
            if is_hidden:
                if not was_hidden:
                    hidden[HIDDEN_TEXT] += 1
                run[:] = run.findall("{*}fldChar")  # a field's brackets must stay paired
            elif "vertAlign" in settings:
                for text in run.iterfind("{*}t"):
                    text.text = aligned(text.text or "", settings["vertAlign"])
            was_hidden = is_hidden


def _direct_runs(paragraph: Xml) -> list[Xml]:
    """A paragraph's runs, without those of a text box in it, which has its own paragraphs."""
    return [run for run in paragraph.iter("{*}r") if next(run.iterancestors("{*}p"), None) is paragraph]


def _paragraph_text(paragraph: Xml) -> str:
    pieces = (piece for run in _direct_runs(paragraph) for piece in run.iterchildren("{*}t", "{*}tab"))
    return "".join(piece.text or " " for piece in pieces).strip()


def _styled_title(body: Xml, styles: dict[str, Xml]) -> str:
    """The first paragraph in the style Title. The title in a file's properties is too often a template's."""
    title_styles = {name for name, style in styles.items() if _setting(style, "{*}name").casefold() == "title"}
    titles = (each for each in body.iter("{*}p") if _setting(each, "{*}pPr/{*}pStyle") in title_styles)
    return next(map(_paragraph_text, titles), "")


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
