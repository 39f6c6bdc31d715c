"""HTML: what a browser shows of a page, without the site's menus."""

import re
from collections import Counter
from collections.abc import Callable

from lxml import etree

from churim.core.errors import InputError
from churim.documents.blocks import Block, Code, Content, Heading, Paragraph
from churim.documents.grids import Cell, spread, table_blocks
from churim.documents.limits import MAX_NESTING
from churim.documents.markup import (
    LATIN_LETTERS,
    as_list_item,
    lettered,
    one_line,
    plain_text,
    roman,
    struck,
    subscript,
    superscript,
)
from churim.documents.office import Xml
from churim.documents.stylesheets import StyleSheets

_BLOCK_TAGS = {
    "p", "div", "ul", "ol", "dl", "dt", "dd", "blockquote", "section", "article", "aside", "header", "footer", "main",
    "figure", "figcaption", "caption", "address", "details", "summary", "option", "form", "center", "hr", "tr", "td",
    "th", "fieldset", "legend", "dialog", "textarea", "text",
}  # fmt: skip
_NO_TEXT_TAGS = {"title", "script", "style", "template", "noscript", "iframe", "datalist", "rp", "annotation"}
_FORMATS: dict[str, Callable[[str], str]] = {
    "sup": superscript, "sub": subscript, "del": struck, "s": struck, "strike": struck, "rt": "({})".format,
    "msqrt": "√({})".format, "button": " {} ".format,
}  # fmt: skip
_STYLED_AS = {"line-through": "s", "vertical-align:super": "sup", "vertical-align:sub": "sub"}
_FORMULAS = {"mfrac": "({})/({})", "msup": "{}^({})", "msub": "{}_({})"}  # MathML's elements of two parts
_NUMERALS: dict[str, Callable[[int], str]] = {
    "A": lambda number: lettered(number, LATIN_LETTERS),
    "a": lambda number: lettered(number, LATIN_LETTERS.lower()),
    "I": roman,
    "i": lambda number: roman(number).lower(),
}
_MENU_ROLES = {"navigation", "menu", "menubar", "search"}
_SITE_TAGS = {"header", "footer", "aside"}
_FEWEST_LINKS = 3  # in a menu
_WIDEST_SPAN = 1000  # as in browsers


def read_html(markup: str) -> Content:
    """Reads a web page.

    Args:
        markup: Its HTML.
    """
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    markup = re.sub(r"(?i)</(?:body|html)\s*>", "", markup)  # browsers show what follows them, and the parser would not
    root = etree.fromstring(markup.encode(), parser) if markup.strip() else None
    if root is None:
        return Content()
    page = _Page(root)
    return Content(page.blocks(root, 0), one_line(root.findtext("head/title") or ""), page.hidden)


class _Flow:
    """Blocks, and the running text that will be the next of them."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.pieces: list[str] = []

    def write(self, text: str | None) -> None:
        self.pieces.append(re.sub(r"\s+", " ", text or ""))

    def add(self, *blocks: Block) -> None:
        text = re.sub(" +", " ", "".join(self.pieces))
        if text.strip():
            self.blocks.append(Paragraph(text))
        self.pieces = []
        self.blocks += blocks


class _Page:
    def __init__(self, root: Xml) -> None:
        self.hidden: Counter[str] = Counter()
        self._style_sheets = StyleSheets(root)
        self._item_numbers: dict[Xml, int] = {}

    def blocks(self, element: Xml, depth: int) -> list[Block]:
        flow = _Flow()
        self._children(element, flow, depth)
        flow.add()
        return flow.blocks

    def _children(self, element: Xml, flow: _Flow, depth: int) -> None:
        flow.write(element.text)
        for child in element:
            if self._is_shown(child):
                self._element(child, flow, depth + 1)
            flow.write(child.tail)

    def _element(self, element: Xml, flow: _Flow, depth: int) -> None:
        _check_depth(depth)
        tag = element.tag
        if tag in ("span", "font"):
            style = element.get("style", "").replace(" ", "").lower()
            tag = next((same for declaration, same in _STYLED_AS.items() if declaration in style), tag)
        if tag == "br":
            flow.pieces.append("\n")
        elif tag in _FORMATS:
            flow.write(_FORMATS[tag](plain_text(self.blocks(element, depth))))
        elif tag in _FORMULAS and len(element) == 2:
            flow.write(_FORMULAS[tag].format(*(self._formula_part(part, depth + 1) for part in element)))
        elif tag == "input" and element.get("type", "text").lower() in ("text", "number", "date"):
            flow.write(f" {element.get('value', '')} ")
        elif re.fullmatch("h[1-6]", tag):
            flow.add(Heading(plain_text(self.blocks(element, depth)), int(tag[1])))
        elif tag == "pre":
            flow.add(Code(self._preformatted(element, depth)))
        elif tag == "table":
            flow.add(*self._table(element, depth + 1))
        elif tag == "li":
            flow.add(*as_list_item(self._marker(element), self.blocks(element, depth + 1)))
        elif tag in _BLOCK_TAGS:
            flow.add()
            if tag == "footer" and not _is_in_content(element):
                flow.add(Heading("", 1))
            self._children(element, flow, depth)
            flow.add()
        else:
            self._children(element, flow, depth)

    def _formula_part(self, part: Xml, depth: int) -> str:
        flow = _Flow()
        if self._is_shown(part):
            self._element(part, flow, depth)
        flow.add()
        return plain_text(flow.blocks)

    def _is_shown(self, element: Xml) -> bool:
        if element.tag in _NO_TEXT_TAGS or _is_menu(element):
            return False
        is_closed = element.tag == "dialog" and "open" not in element.attrib
        if is_closed or "hidden" in element.attrib or self._style_sheets.hide(element):
            if any(map(str.strip, element.itertext())):
                self.hidden["elements"] += 1
            return False
        return True

    def _preformatted(self, element: Xml, depth: int) -> str:
        _check_depth(depth)
        pieces = ["\n" if element.tag == "br" else element.text or ""]
        for child in element:
            pieces += [self._preformatted(child, depth + 1) if self._is_shown(child) else "", child.tail or ""]
        return "".join(pieces)

    def _marker(self, item: Xml) -> str:
        parent = item.getparent()
        if parent.tag != "ol":
            return "-"
        is_reversed = "reversed" in parent.attrib
        if parent not in self._item_numbers:
            self._item_numbers[parent] = _number(parent, "start", len(parent.findall("li")) if is_reversed else 1)
        number = _number(item, "value", self._item_numbers[parent])
        self._item_numbers[parent] = number - 1 if is_reversed else number + 1
        return f"{_NUMERALS.get(parent.get('type'), str)(number)}."

    def _table(self, table: Xml, depth: int) -> list[Block]:
        rows: list[list[tuple[Cell, int, int]]] = []
        outside = _Flow()  # a caption, or text that lies in no cell, which browsers show above the table

        def collect(element: Xml, depth: int) -> None:
            _check_depth(depth)
            outside.write(element.text)
            for child in sorted(element, key=lambda each: each.tag == "tfoot"):
                if not self._is_shown(child):
                    pass
                elif child.tag in ("td", "th"):
                    if not rows:
                        rows.append([])
                    down = _number(child, "rowspan", 1)
                    across = min(_number(child, "colspan", 1), _WIDEST_SPAN)
                    rows[-1].append((Cell.holding(self.blocks(child, depth + 1)), down, across))
                elif child.tag in ("thead", "tbody", "tfoot", "tr", "form"):
                    if child.tag == "tr":
                        rows.append([])
                    collect(child, depth + 1)
                else:
                    self._element(child, outside, depth + 1)
                outside.write(child.tail)

        collect(table, depth)
        outside.add()
        grid = spread(rows)
        if outside.blocks:
            grid.insert(0, [Cell.holding(outside.blocks)])
        return table_blocks(grid)


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"it is nested more than {MAX_NESTING} levels deep")


def _is_menu(element: Xml) -> bool:
    """Navigation, or a list or side bar outside the page's content that is little but links."""
    if element.tag == "nav" or element.get("role") in _MENU_ROLES:
        return True
    if element.tag not in {"ul", *_SITE_TAGS} or _is_in_content(element) or element.find(".//h1") is not None:
        return False
    links = list(element.iter("a"))
    return len(links) >= _FEWEST_LINKS and sum(map(_length, links)) > 0.8 * _length(element)


def _is_in_content(element: Xml) -> bool:
    return any(above.tag in ("main", "article") or above.get("role") == "main" for above in element.iterancestors())


def _length(element: Xml) -> int:
    return sum(len(text.strip()) for text in element.itertext())


def _number(element: Xml, name: str, default: int) -> int:
    value = element.get(name, "").strip()
    return int(value) if re.fullmatch("[0-9]{1,9}", value) else default
