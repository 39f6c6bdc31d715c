"""A document's text, and where its headings, paragraphs and table rows lie in it.

`lay_out` writes the text for a reader's blocks. `parse_text` finds the same elements in a text that is given.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from churim.core.records import Document
from churim.core.unicode import canonical
from churim.documents.blocks import Block, Code, Content, Heading, Page, Table
from churim.documents.limits import MAX_TEXT, too_large
from churim.documents.markup import HANGUL_LETTERS, one_line, tidy
from churim.documents.tables import LINE

# What begins a list item or a numbered line.
MARKER = (
    rf"(?:[-*+•·◦▪○●◎◇◆□■▶※①-⑳ㅇ]|\(?(?:\d{{1,3}}|[{HANGUL_LETTERS}]|[A-Za-z]|[IVXivx]{{2,4}})[.)]"
    r"|[Ⅰ-Ⅻ]\.?|\d{1,2}(?:\.\d{1,2})+\.?)"
)
_OPENS_PARAGRAPH = re.compile(
    rf"{MARKER}\s|[□■①-⑳Ⅰ-Ⅻ]|\d{{1,2}}\.[가-힣]|제\s?\d+\s?[편장절관조]|[\[<【(]?\s?(?:별\s?[표지첨]|부\s*칙|붙\s?임)"
)
_HASH_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_FENCE = re.compile(r"(`{3,}|~{3,})[^`~]*")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: \t]+")
_LONGEST_UNDERLINED = 80
_LONGEST_OPENING = 24


@dataclass(frozen=True, slots=True)
class Element:
    """A run of a document's text that has one role.

    Attributes:
        kind: A `lead` is a table's caption or header row, which goes with the row after it.
        start: The offset of its first character.
        end: The offset after its last character.
        page: The page that it is on, if the document has pages.
        name: What a heading is called, or the caption above a row.
        level: A heading's level, or `None` for one that only its number marks.
        header: The header row above a row.
    """

    kind: Literal["heading", "text", "code", "row", "lead"]
    start: int
    end: int
    page: int | None = None
    name: str = ""
    level: int | None = None
    header: str = ""


@dataclass(frozen=True)
class FileDocument(Document):
    """A document that people know by its file's name: the file itself, or a row of a spreadsheet.

    Attributes:
        file: The file's path below the indexed folder.
        sheet: The name of the sheet that a row is on.
        elements: The structure that its reader found, or `None` if the text itself shows it.
        hidden: What the file hides and the reader left out, by kind. Only a file's first document has it.
    """

    file: str = ""
    sheet: str = ""
    elements: Sequence[Element] | None = field(default=None, repr=False)
    hidden: Counter[str] = field(default_factory=Counter)


def file_document(name: str, content: Content) -> FileDocument:
    """Makes the document for what a reader found in the file with this id.

    Args:
        name: The file's id.
        content: What its reader found.
    """
    text, elements = lay_out(content.blocks)
    return FileDocument(name, text, one_line(content.title), file=name, elements=elements, hidden=content.hidden)


def lay_out(blocks: Iterable[Block]) -> tuple[str, list[Element]]:
    """Writes blocks as text: a line for each paragraph or table row, and a form feed between pages.

    Args:
        blocks: A reader's blocks, in reading order.
    """
    pieces: list[str] = []
    elements: list[Element] = []
    size = 0
    page = None
    separator = ""
    for block in blocks:
        if isinstance(block, Page):
            separator = separator.strip("\n") + "\f" * (block.number - (page or 1))
            page = block.number
            continue
        for text, role in _lines(block):
            if text:
                pieces += [separator, text]
                size += len(separator) + len(text)
                separator = "\n"
            if text or role.kind == "heading":
                elements.append(Element(role.kind, size - len(text), size, page, role.name, role.level, role.header))
            if size > MAX_TEXT:
                raise too_large("its text", MAX_TEXT)
    return "".join(pieces), elements


def parse_text(text: str) -> list[Element]:
    """Finds Markdown's headings, fenced code and tables, and the paragraphs between them. Form feeds end pages.

    Args:
        text: A document's text, which the elements' offsets count in.
    """
    pages = text.split("\f")
    elements: list[Element] = []
    offset = 0
    for number, page in enumerate(pages, 1):
        lines = list(_stripped_lines(page, offset, number if len(pages) > 1 else None))
        elements += _markdown(lines)
        offset += len(page) + 1
    return elements


def opens_paragraph(text: str) -> bool:
    """Whether a text begins with a list marker, a number or Markdown, as only the start of a line does.

    Args:
        text: The text, such as a stored passage's.
    """
    return bool(_OPENS_PARAGRAPH.match(text)) or text.startswith(("#", "|", "```", "~~~"))


def _lines(block: Block) -> Iterator[tuple[str, Element]]:
    """A block's text, each piece with an element that is yet to be given its place."""
    if isinstance(block, Table):
        caption = one_line(block.caption)
        header = _row_text(block.header)
        rows = [text for row in block.rows if (text := _row_text(row))]
        lead = Element("lead" if rows else "text", 0, 0)
        row = Element("row", 0, 0, name=caption, header=header)
        yield from [(caption, lead), (header, lead)]
        yield from ((text, row) for text in rows)
    elif isinstance(block, Heading):
        name = one_line(block.text)
        yield name, Element("heading", 0, 0, name=name, level=block.level)
    elif isinstance(block, Code):
        yield block.text.replace("\f", "\n").strip(), Element("code", 0, 0)
    elif not isinstance(block, Page):
        yield tidy(block.text), Element("text", 0, 0)


def _row_text(cells: Iterable[str]) -> str:
    """Blank cells keep their column, unless no cell follows them."""
    texts = [one_line(cell) for cell in cells]
    while texts and not texts[-1]:
        texts.pop()
    return " | ".join(texts).lstrip()


def _stripped_lines(page: str, offset: int, number: int | None) -> Iterator[tuple[str, Element]]:
    for line in LINE.finditer(page):
        text = line[0].strip()
        start = offset + line.end() - len(line[0].lstrip())
        # An indented # begins a comment in code, and so keeps a space that no heading has.
        is_comment = text.startswith("#") and line[0].startswith(("    ", "\t"))
        yield f" {text}" if is_comment else text, Element("text", start, start + len(text), number)


def _markdown(lines: list[tuple[str, Element]]) -> Iterator[Element]:
    texts = [text for text, _ in lines] + [""]
    index = 0
    while index < len(lines):
        text, first = lines[index]
        after = index + 1
        if not text:
            pass
        elif fence := _FENCE.fullmatch(text):
            after = _after_fence(texts, index, fence[1])
            yield replace(first, kind="code", end=lines[after - 1][1].end)
        elif heading := _HASH_HEADING.fullmatch(text):
            yield replace(first, kind="heading", name=_heading_name(heading[2]), level=len(heading[1]))
        elif _opens_table(texts, index):
            yield replace(first, kind="lead", end=lines[after][1].end)
            after += 1
            while "|" in texts[after]:
                yield replace(lines[after][1], kind="row", header=text)
                after += 1
        elif _is_underlined(texts, index):
            level = 1 if texts[after].startswith("=") else 2
            yield replace(first, kind="heading", end=lines[after][1].end, name=_heading_name(text), level=level)
            after += 1
        else:
            while _continues_paragraph(texts, after):
                after += 1
            yield replace(first, end=lines[after - 1][1].end)
        index = after


def _after_fence(texts: list[str], opening: int, fence: str) -> int:
    """The line after a code block. One that is never closed runs to the last line that holds text."""
    last = opening
    for index in range(opening + 1, len(texts)):
        if texts[index].startswith(fence) and not texts[index].strip(fence[0]):
            return index + 1
        if texts[index]:
            last = index
    return last + 1


def _heading_name(text: str) -> str:
    """Without closing hashes and emphasis."""
    bare = text.rstrip("#")
    return one_line((bare if bare.endswith(" ") else text).replace("**", ""))


def _opens_table(texts: list[str], index: int) -> bool:
    return "|" in texts[index] and bool(_TABLE_RULE.fullmatch(texts[index + 1])) and "|" in texts[index + 2]


def _is_underlined(texts: list[str], index: int) -> bool:
    """A sentence above a line of dashes is only followed by a divider."""
    text = texts[index]
    is_title = len(text) <= _LONGEST_UNDERLINED and text[0].isalnum() and not text.endswith(".")
    return is_title and bool(_UNDERLINE.fullmatch(texts[index + 1]))


def _continues_paragraph(texts: list[str], index: int) -> bool:
    text = texts[index]
    if not text or _OPENS_PARAGRAPH.match(canonical(text[:_LONGEST_OPENING])) or _opens_table(texts, index):
        return False
    return not (_FENCE.fullmatch(text) or _HASH_HEADING.fullmatch(text))
