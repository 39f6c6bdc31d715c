"""HWPX, the XML format of Hangul.

It is read here and not by unhwp, which passes over its equations and 덧말 and has no build for Linux on ARM.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from churim.documents.blocks import HIDDEN_TEXT, Block, Content
from churim.documents.charts import chart_blocks
from churim.documents.grids import Cell, spread, table_blocks
from churim.documents.hwp import outline_block
from churim.documents.markup import (
    HANGUL_JAMO,
    HANGUL_LETTERS,
    LATIN_LETTERS,
    circled,
    lettered,
    margin_blocks,
    plain_text,
    roman,
    struck,
    subscript,
    superscript,
)
from churim.documents.office import Package, Xml, local_name, package

_SIGNS = {"tab": "\t", "lineBreak": "\n", "hyphen": "-", "nbSpace": " ", "fwSpace": " "}
_NOT_SHOWN = {"secPr", "fieldBegin", "shapeComment", "linesegarray"}  # a field's start holds its settings or a memo
_LETTERS = {
    "LATIN_CAPITAL": LATIN_LETTERS,
    "LATIN_SMALL": LATIN_LETTERS.lower(),
    "HANGUL_SYLLABLE": HANGUL_LETTERS + "거너더러머버서어저처커터퍼허고노도로모보소오조초코토포호",
    "CIRCLED_HANGUL_SYLLABLE": "㉮㉯㉰㉱㉲㉳㉴㉵㉶㉷㉸㉹㉺㉻",
    "HANGUL_JAMO": HANGUL_JAMO,
    "CIRCLED_HANGUL_JAMO": "㉠㉡㉢㉣㉤㉥㉦㉧㉨㉩㉪㉫㉬㉭",
}


def read_hwpx(path: Path) -> Content:
    """Reads an HWPX file. Its page headers and footers come once, at the end.

    Args:
        path: The file.
    """
    with package(path, "HWPX") as parts:
        parts.check_unencrypted()
        sections = [name for name in parts.names if re.fullmatch(r"Contents/section\d+\.xml", name)]
        if not sections:
            raise ValueError("no section")
        reader = _Reader(parts)
        for name in sorted(sections, key=lambda name: (len(name), name)):
            reader.content.blocks += reader.blocks(parts.tree(name))
        reader.content.blocks += margin_blocks(reader.margins)
        return reader.content


class _Numbering:
    """Counts numbered paragraphs, whose text holds no number."""

    def __init__(self, header: list[Xml]) -> None:
        self.outline_id = "1"
        self._definitions = {each.get("id"): each for root in header for each in root.iter("{*}numbering")}
        self._bullets = {each.get("id"): each.get("char", "") for root in header for each in root.iter("{*}bullet")}
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)

    def next_label(self, head: Xml) -> str:
        if head.get("type") == "BULLET":
            return str(self._bullets.get(head.get("idRef"), ""))
        name = self.outline_id if head.get("type") == "OUTLINE" else head.get("idRef")
        if head.get("type") == "NONE" or name not in self._definitions:
            return ""
        levels = {int(each.get("level")): each for each in self._definitions[name].iter("{*}paraHead")}
        level = int(head.get("level", 0)) + 1
        if level not in levels:
            return ""
        counts = {above: count for above, count in self._counts[name].items() if above <= level}
        counts[level] = counts.get(level, 0) + 1
        self._counts[name] = counts

        def write(reference: re.Match[str]) -> str:
            named = int(reference[1])
            definition = levels.get(named, levels[level])
            number = max(int(definition.get("start", 1)), 1) + counts.get(named, 1) - 1
            return _numeral(number, definition.get("numFormat", ""))

        return re.sub(r"\^(\d)", write, levels[level].text or "")


class _Reader:
    def __init__(self, parts: Package) -> None:
        self.content = Content()
        self.margins: list[str] = []
        self._parts = parts
        header = [parts.tree(name) for name in parts.names if name == "Contents/header.xml"]
        self._numbering = _Numbering(header)
        self._heads = {each.get("id"): each.find(".//{*}heading") for root in header for each in root.iter("{*}paraPr")}
        self._formats = {each.get("id"): _format_of(each) for root in header for each in root.iter("{*}charPr")}
        self._is_deleted = False  # a tracked deletion may span runs and paragraphs

    def blocks(self, container: Xml) -> list[Block]:
        found: list[Block] = []
        for child in container:
            found += self._paragraph(child) if local_name(child) == "p" else self.blocks(child)
        return found

    def _paragraph(self, paragraph: Xml) -> list[Block]:
        attached: list[Block] = []  # tables, text boxes and footnotes, which follow the paragraph's own text
        pieces = []
        for run in paragraph:
            write = self._formats.get(run.get("charPrIDRef"), str)
            pieces.append(write(self._text(run, attached)))
        text = "".join(pieces)
        head = self._heads.get(paragraph.get("paraPrIDRef"))
        level = None
        if head is not None and (text.strip() or not self._is_deleted):
            text = f"{self._numbering.next_label(head)} {text}" if head.get("type") != "NONE" else text
            level = int(head.get("level", 0)) if head.get("type") == "OUTLINE" else None
        return [outline_block(text.strip(), level), *attached] if text.strip() else attached

    def _text(self, element: Xml, attached: list[Block]) -> str:
        tag = local_name(element)
        if tag in ("deleteBegin", "deleteEnd"):
            self._is_deleted = tag == "deleteBegin"
        elif tag == "secPr":
            self._numbering.outline_id = element.get("outlineShapeIDRef", "1")
        if tag in _NOT_SHOWN:
            return ""
        if tag == "t":
            pieces = [self._unless_deleted(element.text)]
            for child in element:
                pieces += [self._text(child, attached), self._unless_deleted(child.tail)]
            return "".join(pieces)
        if (inline := _inline_text(element, tag)) is not None:
            return self._unless_deleted(inline)
        if (blocks := self._attachment(element, tag)) is not None:
            attached += blocks
            return ""
        children = element[:1] if tag == "switch" else element  # the rest repeats it for older programs
        return "".join(self._text(child, attached) for child in children)

    def _unless_deleted(self, text: str | None) -> str:
        return "" if self._is_deleted else text or ""

    def _attachment(self, element: Xml, tag: str) -> list[Block] | None:
        if tag == "tbl":
            rows = [[self._cell(cell) for cell in row.iterfind("{*}tc")] for row in element.iterfind("{*}tr")]
            captions = [block for caption in element.iterfind("{*}caption") for block in self.blocks(caption)]
            return captions + table_blocks(spread(rows))
        if tag == "chart" and element.get("chartIDRef") in self._parts.names:
            return chart_blocks(self._parts.tree(element.get("chartIDRef")))
        if tag == "subList":
            return self.blocks(element)
        if tag in ("header", "footer"):
            self.margins.append(plain_text(self.blocks(element)))
        elif tag == "hiddenComment":
            self.content.hidden[HIDDEN_TEXT] += 1
        else:
            return None
        return []

    def _cell(self, cell: Xml) -> tuple[Cell, int, int]:
        span = cell.find("{*}cellSpan")
        spans = {} if span is None else span.attrib
        return Cell.holding(self.blocks(cell)), int(spans.get("rowSpan", 1)), int(spans.get("colSpan", 1))


def _inline_text(element: Xml, tag: str) -> str | None:
    """The text of an object that stands in a line, or `None` for any other element."""
    if tag == "dutmal":
        return f"{element.findtext('{*}mainText', '')}({element.findtext('{*}subText', '')})"
    if tag == "compose":  # 글자겹침
        return str(element.get("composeText", ""))
    if tag == "equation":
        return f" {element.findtext('{*}script', '')} "
    if tag == "textart":  # 글맵시
        return str(element.get("text", ""))
    if tag == "autoNum" and element.get("numType") in ("TABLE", "PICTURE", "EQUATION"):
        return str(element.get("num", ""))
    return _SIGNS.get(tag)


def _format_of(properties: Xml) -> Callable[[str], str]:
    if properties.find("{*}supscript") is not None:
        return superscript
    if properties.find("{*}subscript") is not None:
        return subscript
    # Hangul writes other shapes, such as 3D, for text that is not crossed out at all.
    return struck if properties.find("{*}strikeout[@shape='SOLID']") is not None else str


def _numeral(number: int, shape: str) -> str:
    if shape in _LETTERS:
        return lettered(number, _LETTERS[shape])
    if shape == "CIRCLED_DIGIT":
        return circled(number)
    if shape.startswith("ROMAN"):
        return roman(number) if shape == "ROMAN_CAPITAL" else roman(number).lower()
    return str(number)
