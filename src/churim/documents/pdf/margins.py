"""Running headers, running footers and page numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from churim.documents.pdf.spans import Row

_DEEPEST = 3  # rows from an edge
_MARGIN = 0.13  # of the page's height
_NEARBY = 2  # pages, since odd and even pages may differ
_NUMBER = re.compile(r"(?<![\d,.])\d{1,4}(?![\d,.]\d)")
_PAGE_NUMBER = re.compile(r"[-–—(\[ ]*(page |p\. ?|[A-Z]-)?\d{1,4}( ?(/|of) ?\d+)?( ?쪽| ?페이지)?[-–—)\] ]*", re.I)
# One of these may open each page of a file, and so count up just as page numbers do.
_NUMBERED_PART = re.compile(
    r"\W*(별표|별지|붙임|첨부|서식|표|그림|제 ?\d+ ?[편장절조]|\d+[.)] "
    r"|(annex|appendix|article|chapter|exhibit|figure|item|note|schedule|section|step|table) \d)",
    re.I,
)


class _Mark(NamedTuple):
    """What a row would share with its like on other pages: its words, and its height or its count of pages."""

    words: str
    height: int | None = None
    page_offset: int | None = None


def without_margins(pages: list[list[Row]], heights: list[float], body_size: float) -> list[list[Row]]:
    """Drops the outermost rows that recur on nearby pages, unchanged or with a number that counts the pages.

    Args:
        pages: The rows of each page, from the top.
        heights: The height of each page.
        body_size: The font size of running text. What is much larger is a heading, however often it recurs.
    """
    marks: dict[tuple[int, int], list[_Mark]] = {}
    pages_with: defaultdict[_Mark, set[int]] = defaultdict(set)
    for page, (rows, height) in enumerate(zip(pages, heights, strict=True)):
        for index, row in enumerate(rows):
            is_outer = min(index, len(rows) - 1 - index) < _DEEPEST
            if is_outer and row[0].text and row[0].size < 1.25 * body_size:
                marks[page, index] = list(_marks(row, page, height))
                for mark in marks[page, index]:
                    pages_with[mark].add(page)

    def recurs(mark: _Mark, page: int) -> bool:
        found = pages_with[mark]
        follows = any(page - step in found for step in range(1, _NEARBY + 1))
        precedes = any(page + step in found for step in range(1, _NEARBY + 1))
        # Words that head only a part of the document name that part, so their first appearance stays.
        may_be_first = mark.page_offset is not None or len(found) > len(pages) / 3
        return (follows or (precedes and may_be_first)) and (len(found) > 2 or len(pages) <= 3)

    def depth(page: int, inwards: range) -> int:
        rows = pages[page]
        deepest = 0
        for count, index in enumerate(inwards[:_DEEPEST], 1):
            is_number = count == 1 and _is_page_number(rows[index], heights[page], len(pages))
            if not is_number and not any(recurs(mark, page) for mark in marks.get((page, index), ())):
                break
            if is_number or (count < len(rows) and _stands_apart(rows[index], rows[inwards[count]])):
                deepest = count
        return deepest

    bodies = []
    for page, rows in enumerate(pages):
        downwards = range(len(rows))
        bodies.append(rows[depth(page, downwards) : len(rows) - depth(page, downwards[::-1])])
    return bodies


def _text_of(row: Row) -> str:
    return " ".join(phrase.text.strip() for phrase in row)


def _in_margin(row: Row, height: float) -> bool:
    return not _MARGIN * height < row[0].baseline < (1 - _MARGIN) * height


def _is_page_number(row: Row, height: float, page_count: int) -> bool:
    text = _text_of(row)
    if not _in_margin(row, height) or not _PAGE_NUMBER.fullmatch(text):
        return False
    return int(re.findall(r"\d+", text)[0]) <= page_count and row[0].baseline > height / 2


def _marks(row: Row, page: int, height: float) -> Iterator[_Mark]:
    text = _text_of(row)
    in_margin = _in_margin(row, height)
    if in_margin:
        yield _Mark(text, height=round(row[0].baseline / row[0].size / 2))
    # A page that was printed from HTML has its number wherever its text ends.
    if (in_margin and not _NUMBERED_PART.match(text)) or _PAGE_NUMBER.fullmatch(text):
        for number in _NUMBER.finditer(text):
            yield _Mark(f"{text[: number.start()]}#{text[number.end() :]}", page_offset=int(number[0]) - page)


def _stands_apart(row: Row, inner: Row) -> bool:
    """False for the header that a table repeats on each page."""
    distance = abs(row[0].baseline - inner[0].baseline) / row[0].size
    if _PAGE_NUMBER.fullmatch(_text_of(row)):
        return True
    return distance > (3 if len(row) > 1 and len(inner) > 1 else 1.5)
