"""HTML: what a browser shows of a page, without the site's menus."""

import re
from collections import Counter

from lxml import etree

from churim.core.errors import InputError
from churim.documents.blocks import Block, Code, Content, Heading, ListItem, Paragraph
from churim.documents.grids import Cell, spread, table_blocks
from churim.documents.limits import MAX_NESTING
from churim.documents.markup import LATIN_LETTERS, lettered, one_line, plain_text, struck, subscript, superscript
from churim.documents.office import Xml

_BLOCK_TAGS = {
    "p", "div", "ul", "ol", "dl", "dt", "dd", "blockquote", "section", "article", "aside", "header", "footer", "main",
    "figure", "figcaption", "caption", "address", "details", "summary", "option", "form", "center", "hr", "tr", "td",
    "th",
}  # fmt: skip
_NO_TEXT_TAGS = {"title", "script", "style", "template", "noscript"}
_FORMATS = {"sup": superscript, "sub": subscript, "del": struck, "s": struck, "strike": struck}
_MENU_ROLES = {"navigation", "menu", "menubar", "search"}
_SITE_TAGS = {"header", "footer", "aside"}
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_SHOWING = re.compile(r"display\s*:\s*(?!none|\s)", re.IGNORECASE)
_FEWEST_LINKS = 3  # in a menu
_WIDEST_SPAN = 1000  # as in browsers


def read_html(markup: str) -> Content:
    """Reads a web page.

    Args:
        markup: Its HTML.
    """
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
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
        self._hiding_selectors = _hiding_selectors("".join(sheet.text or "" for sheet in root.iter("style")))
        self._item_numbers: dict[Xml, int] = {}

    def blocks(self, element: Xml, depth: int) -> list[Block]:
        flow = _Flow()
        self._children(element, flow, depth)
        flow.add()
        return flow.blocks

    def _children(self, element: Xml, flow: _Flow, depth: int) -> None:
        if depth > MAX_NESTING:
            raise InputError(f"it is nested more than {MAX_NESTING} levels deep")
        flow.write(element.text)
        for child in element:
            if self._is_shown(child):
                self._element(child, flow, depth + 1)
            flow.write(child.tail)

    def _element(self, element: Xml, flow: _Flow, depth: int) -> None:
        tag = element.tag
        if tag == "br":
            flow.pieces.append("\n")
        elif tag in _FORMATS:
            flow.write(_FORMATS[tag](plain_text(self.blocks(element, depth))))
        elif re.fullmatch("h[1-6]", tag):
            flow.add(Heading(plain_text(self.blocks(element, depth)), int(tag[1])))
        elif tag == "pre":
            flow.add(Code(self._preformatted(element)))
        elif tag == "table":
            flow.add(*self._table(element, depth + 1))
        elif tag == "li":
            blocks = self.blocks(element, depth + 1)
            if blocks and isinstance(blocks[0], Paragraph):
                blocks[0] = ListItem(f"{self._marker(element)} {blocks[0].text.lstrip()}")
            flow.add(*blocks)
        elif tag in _BLOCK_TAGS:
            flow.add()
            if tag == "footer" and not _is_in_content(element):
                flow.add(Heading("", 1))
            self._children(element, flow, depth)
            flow.add()
        else:
            self._children(element, flow, depth)

    def _is_shown(self, element: Xml) -> bool:
        if element.tag in _NO_TEXT_TAGS or _is_menu(element):
            return False
        style = element.get("style", "")
        selectors = {f"#{element.get('id')}", *(f".{name}" for name in element.get("class", "").split())}
        selectors |= {element.tag + selector for selector in selectors}
        by_sheet = not self._hiding_selectors.isdisjoint(selectors) and not _SHOWING.search(style)
        if by_sheet or _HIDING.search(style) or "hidden" in element.attrib:
            if any(map(str.strip, element.itertext())):
                self.hidden["elements"] += 1
            return False
        return True

    def _preformatted(self, element: Xml) -> str:
        pieces = ["\n" if element.tag == "br" else element.text or ""]
        for child in element:
            pieces += [self._preformatted(child) if self._is_shown(child) else "", child.tail or ""]
        return "".join(pieces)

    def _marker(self, item: Xml) -> str:
        parent = item.getparent()
        if parent.tag != "ol":
            return "-"
        number = _number(item, "value", self._item_numbers.get(parent, _number(parent, "start", 1)))
        self._item_numbers[parent] = number + 1
        letters = {"A": LATIN_LETTERS, "a": LATIN_LETTERS.lower()}.get(parent.get("type"))
        return f"{lettered(number, letters) if letters else number}."

    def _table(self, table: Xml, depth: int) -> list[Block]:
        rows: list[list[tuple[Cell, int, int]]] = []
        outside = _Flow()  # a caption, or text that lies in no cell, which browsers show above the table

        def collect(element: Xml, depth: int) -> None:
            outside.write(element.text)
            for child in element:
                if not self._is_shown(child):
                    pass
                elif child.tag in ("td", "th") and rows:
                    cell = Cell.holding(self.blocks(child, depth + 1))
                    rows[-1].append(
                        (cell, _number(child, "rowspan", 1), min(_number(child, "colspan", 1), _WIDEST_SPAN))
                    )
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


def _hiding_selectors(sheet: str) -> set[str]:
    """The selectors that a style sheet hides. Rules for print or for some screens lie inside braces, and are passed."""
    selectors: set[str] = set()
    depth = 0
    selector = ""
    for text, brace in re.findall(r"([^{}]*)([{}]|\Z)", re.sub(r"/\*.*?(?:\*/|\Z)", "", sheet, flags=re.DOTALL)):
        if brace == "}" and depth == 1:
            names = {name.strip() for name in selector.split(",")}
            if _HIDING.search(text):
                selectors |= names
            elif _SHOWING.search(text):
                selectors -= names
        selector = text.rpartition(";")[2] if brace == "{" else ""
        depth = depth + 1 if brace == "{" else max(depth - 1, 0)
    return selectors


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
