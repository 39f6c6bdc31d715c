"""DOCX.

anydoc reports neither hidden nor raised text, and drops some signs, so a file is amended in memory before it is
handed over.
"""

from collections import Counter
from pathlib import Path

from lxml import etree

from churim.core.errors import InputError
from churim.documents.blocks import HIDDEN_TEXT, Content
from churim.documents.charts import format_charts
from churim.documents.markup import aligned, margin_blocks
from churim.documents.office import (
    TRUE,
    Package,
    Xml,
    attribute,
    convert,
    local_name,
    package,
    relationship_id,
    setting,
)
from churim.documents.word_numbering import Numbering

_OFF = ("0", "false", "off")
# A symbol is stored as its place in a font, without which 5 μg would read as 5 g.
_SYMBOLS = {
    "Symbol": dict(zip("ABCDEFGHIKLMNOPQRSTUWXYZ", "ΑΒΧΔΕΦΓΗΙΚΛΜΝΟΠΘΡΣΤΥΩΞΨΖ", strict=True))
    | dict(zip("abcdefghiklmnopqrstuwxyz", "αβχδεφγηικλμνοπθρστυωξψζ", strict=True))
    | dict(zip("£³±´¸°¹»¥®¬Ö·-<>=+%", "≤≥±×÷°≠≈∞→←√•−<>=+%", strict=True)),
    "Wingdings": dict(zip("o¨ýþûüàè", "☐☐☒☑✗✓→→", strict=True)),
}

Format = dict[str, str]  # the properties of a paragraph or run that matter here, by their names in the file


def read_docx(path: Path) -> Content:
    """Reads a Word document. Its page headers and footers come once, at the end.

    Args:
        path: The file.
    """
    content = Content()
    with package(path, "DOCX") as parts:
        main = parts.main_part()
        body = parts.tree(main)
        if body.find(".//{*}altChunk") is not None:
            raise InputError("it embeds a document that only Word unpacks; open it in Word and save it")
        styles = _Styles(_entries(parts, main, "styles"))
        margins = _shown_margins(parts, main)
        notes = map(parts.tree, parts.related(main, "footnotes", "endnotes").values())
        for root in [body, *margins, *notes]:
            _remove_unseen(root, content.hidden)
            _amend_runs(root, styles, content.hidden)
            _write_signs(root)
            _write_numbers(root, styles, Numbering(_entries(parts, main, "numbering")))
        format_charts(parts, main)
        content.title = styles.title(body)
        content.blocks = convert(parts.to_bytes(), "docx")
        content.blocks += margin_blocks([_text(paragraph) for root in margins for paragraph in root.iter("{*}p")])
    return content


class _Styles:
    def __init__(self, styles: list[Xml]) -> None:
        self._styles = {attribute(style, "styleId"): style for style in styles if local_name(style) == "style"}
        self._formats = {style_id: self._with_bases(style_id) for style_id in self._styles}
        defaults = (
            style_id
            for style_id, style in self._styles.items()
            if attribute(style, "type") == "paragraph" and attribute(style, "default") in TRUE
        )
        self._default = next(defaults, "")

    def of_paragraph(self, paragraph: Xml) -> Format:
        found = self._formats.get(setting(paragraph, "{*}pPr/{*}pStyle") or self._default, {})
        table = next(paragraph.iterancestors("{*}tbl"), None)
        if table is not None:
            # Only its first child is looked at, as a search would pass over all its rows.
            found = self._formats.get(setting(table[0], "{*}tblStyle"), {}) | found
        return found | _format(paragraph)

    def of_run(self, run: Xml) -> Format:
        return self._formats.get(setting(run, "{*}rPr/{*}rStyle"), {}) | _format(run)

    def title(self, body: Xml) -> str:
        """The first paragraph in the style Title. The title in a file's properties is too often a template's."""
        wanted = {name for name, style in self._styles.items() if setting(style, "{*}name").casefold() == "title"}
        titles = (each for each in body.iter("{*}p") if setting(each, "{*}pPr/{*}pStyle") in wanted)
        return next(map(_text, titles), "")

    def _with_bases(self, style_id: str) -> Format:
        found: Format = {}
        seen = set()
        while style_id in self._styles and style_id not in seen:
            seen.add(style_id)
            found = _format(self._styles[style_id]) | found
            style_id = setting(self._styles[style_id], "{*}basedOn")
        return found


def _format(element: Xml) -> Format:
    """The format that a run, a paragraph or a style itself sets."""
    found = [
        each for group in element.iterchildren("{*}rPr") for each in group.iterchildren("{*}vanish", "{*}vertAlign")
    ]
    found += element.iterfind("{*}pPr/{*}numPr/*")
    return {local_name(each): attribute(each, "val", "on") for each in found}


def _entries(parts: Package, main: str, kind: str) -> list[Xml]:
    return [entry for name in parts.related(main, kind).values() for entry in parts.tree(name)]


def _shown_margins(parts: Package, main: str) -> list[Xml]:
    """The page headers and footers. A file keeps those for first and even pages after they are turned off."""
    switches = {"first": parts.tree(main).findall(".//{*}titlePg")}
    switches["even"] = [each for each in _entries(parts, main, "settings") if local_name(each) == "evenAndOddHeaders"]
    off = {kind for kind, found in switches.items() if all(attribute(each, "val") in _OFF for each in found)}
    references = parts.tree(main).iter("{*}headerReference", "{*}footerReference")
    shown = {relationship_id(each) for each in references if attribute(each, "type") not in off}
    return [parts.tree(name) for link, name in parts.related(main, "header", "footer").items() if link in shown]


def _remove_unseen(root: Xml, hidden: Counter[str]) -> None:
    """Removes deleted table rows, text that was moved elsewhere, and hidden shapes."""
    for mark in root.findall(".//{*}trPr/{*}del"):
        row = mark.getparent().getparent()
        row.getparent().remove(row)
    for moved in list(root.iter("{*}moveFrom")):
        moved.clear()
    for properties in list(root.iter("{*}docPr")):
        if properties.get("hidden") in TRUE:
            shape = properties
            while local_name(shape.getparent()) != "r":
                shape = shape.getparent()  # up to what also holds its copy for older programs
            shape.clear()
            hidden["shapes"] += 1


def _amend_runs(root: Xml, styles: _Styles, hidden: Counter[str]) -> None:
    for paragraph in list(root.iter("{*}p")):
        inherited = styles.of_paragraph(paragraph)
        was_hidden = False
        for run in _direct_runs(paragraph):
            settings = inherited | styles.of_run(run)
            is_hidden = settings.get("vanish", "off") not in _OFF
            if is_hidden:
                if not was_hidden:
                    hidden[HIDDEN_TEXT] += 1
                run[:] = run.findall("{*}fldChar")  # a field's brackets must stay paired
            elif "vertAlign" in settings:
                for text in run.iterfind("{*}t"):
                    text.text = aligned(text.text or "", settings["vertAlign"])
            was_hidden = is_hidden


def _write_signs(root: Xml) -> None:
    """Turns symbols, hyphens that do not break, and text with a reading above it (윗주) into plain text."""
    for element in list(root.iter("{*}sym", "{*}noBreakHyphen", "{*}ruby")):
        text = "-"
        if local_name(element) == "sym":
            place = chr(int(attribute(element, "char", "0"), 16) & 0xFF)
            text = _SYMBOLS.get(attribute(element, "font"), {}).get(place, "")
        elif local_name(element) == "ruby":
            base = "".join(each.text or "" for each in element.iterfind("{*}rubyBase//{*}t"))
            reading = "".join(each.text or "" for each in element.iterfind("{*}rt//{*}t"))
            text = f"{base}({reading})" if reading else base
        element.clear()
        element.tag = etree.QName(element, "t")
        element.text = text


def _write_numbers(root: Xml, styles: _Styles, numbering: Numbering) -> None:
    """Writes each automatic number before its paragraph's text, and takes the paragraph out of its list."""
    for paragraph in list(root.iter("{*}p")):
        settings = styles.of_paragraph(paragraph)
        is_copy = next(paragraph.iterancestors("{*}Fallback"), None) is not None  # of a text box, for older programs
        if "numId" not in settings or is_copy:
            continue
        mark = [local_name(each) for each in paragraph.iterfind("{*}pPr/{*}rPr/*")]
        has_mark = {"del", "moveFrom", "vanish"}.isdisjoint(mark) and settings.get("vanish", "off") in _OFF
        label: str | None = ""
        if has_mark or _text(paragraph):
            label = numbering.next_label(settings["numId"], int(settings.get("ilvl", 0)))
        if label is not None:
            _set_label(paragraph, label)


def _set_label(paragraph: Xml, label: str) -> None:
    def added(parent: Xml, tag: str, place: int = 0) -> Xml:
        parent.insert(place, parent.makeelement(etree.QName(paragraph, tag)))
        return parent[place]

    properties = paragraph.find("{*}pPr")
    if properties is None:
        properties = added(paragraph, "pPr")
    etree.strip_elements(properties, "{*}numPr")
    added(added(properties, "numPr"), "numId").set(etree.QName(paragraph, "val"), "0")  # overrides its style's list
    if label:
        text = added(added(paragraph, "r", 1), "t")
        text.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        text.text = f"{label} "


def _direct_runs(paragraph: Xml) -> list[Xml]:
    """A paragraph's runs, without those of a text box in it, which has its own paragraphs."""
    return [run for run in paragraph.iter("{*}r") if next(run.iterancestors("{*}p"), None) is paragraph]


def _text(paragraph: Xml) -> str:
    pieces = (piece for run in _direct_runs(paragraph) for piece in run.iterchildren("{*}t", "{*}tab"))
    return "".join(piece.text or " " for piece in pieces).strip()
