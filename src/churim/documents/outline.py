"""A document's sections: from its headings' levels, and from how Korean documents are numbered."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import pairwise
from unicodedata import normalize

import numpy as np

from churim.core.places import MAX_HEADING, MAX_SECTION_DEPTH, clipped
from churim.core.unicode import Composed, canonical
from churim.documents.layout import Element
from churim.documents.markup import HANGUL_LETTERS, roman


class _Rank(IntEnum):
    """Kinds of number, outermost first."""

    PART = 1  # 편
    CHAPTER = 2  # 장, and annexes such as 별표
    DIVISION = 3  # 절
    SUBDIVISION = 4  # 관
    ROMAN = 5  # Ⅰ.
    DIGIT = 6  # 1.
    TWO_DIGITS = 7  # 1.1
    THREE_DIGITS = 8  # 1.1.1
    HANGUL = 9  # 가.
    BOX = 10  # □
    ARTICLE = 11  # 조


_DIVISIONS = {"편": _Rank.PART, "장": _Rank.CHAPTER, "절": _Rank.DIVISION, "관": _Rank.SUBDIVISION}
_LEGAL = {*_DIVISIONS.values(), _Rank.ARTICLE}
_ROMANS = {roman(number): number for number in range(1, 31)}

_DIVISION = re.compile(r"제\s?\d+\s?([편장절관])(?:의\s?\d+)?(?:\s|$)")
_ANNEX = re.compile(
    r"[\[<【(]\s?(?:별\s?[표지첨]|붙\s?임)[^\]>】)]{0,20}[\]>】)](?:\s|$)"
    r"|(?:별\s?[표지첨]|붙\s?임)\s?\d*(?:\s\|)?(?:\s(?!.*\d\s?부\b)|$)"  # but not a list of enclosures: 붙임 계획서 1부
    r"|부\s*칙\s*(?:[<(\[]|$)|참\s?고\s?\d*\s\|"
)
_ARTICLE = re.compile(
    r"제\s?(?P<number>\d{1,4})\s?조(?:의\s?\d+)?"
    r"(?P<title>\s?\((?:[^()]|\([^()]*\))+\)|\s?\[[^\]]+\]|\s?【[^】]+】)?"
    r"(?(title)(?!에|의\s|[을를은는이가와과]\s|\s?제\d+항|\s?,|\s(?:및|또는)\s)|(?=\s|①|$))"  # not a cross-reference
)
_SURELY_ARTICLE = re.compile(r"\s*(?:①|삭제|$)")
_ROMAN = re.compile(r"([Ⅰ-Ⅻ])[.\s]|([IVX]{1,5})(?:\.|\s\|)\s")
_DIGITS = re.compile(
    r"(\d{1,2})(?:\.\s*|\s\|\s)(?=[^\d\s])|(\d{1,2}(?:\.\d{1,2}){1,2})\.?\s+(?=\D)|(\d{1,2})\.\s+(?=\d{4})"
)
_HANGUL = re.compile(rf"([{HANGUL_LETTERS}])\.\s")
_BOX = re.compile(r"[□■❑❏]\s*[^\s□■]")
_AMENDMENT = re.compile(r"\s*<(?:개정|신설)[^<>]*>$")
_SENTENCE = re.compile(r"(?:[.,;다것]|[세해어아예에네]요)$|[다요]\.\s|:\s*\S")
_LONGEST_TITLE = 50
_LOOKED_AT = 300  # characters of a paragraph's first line


@dataclass
class _Series:
    """Lines that are numbered in sequence: either the headings of one level, or the items of a list."""

    rank: _Rank
    last_number: int
    indexes: list[int] = field(default_factory=list)


def with_sections(text: str, elements: Sequence[Element]) -> Iterator[tuple[Element, tuple[str, ...], int]]:
    """Turns numbered lines into headings, and follows the sections that the headings open.

    Args:
        text: The document's text.
        elements: Its elements, in order.

    Yields:
        Each element, the headings above it (a heading's own name included), and how deep that section lies.
    """
    lines = [_first_line(text, elements, index) for index in range(len(elements))]
    numbered = _numbered_headings(elements, lines)
    elements = _with_captions(elements, lines, numbered)
    path: list[tuple[Element, _Rank | None]] = []
    section: tuple[str, ...] = ()
    for index, element in enumerate(elements):
        parts = [element]
        rank = None
        if index in numbered:
            rank, length = numbered[index]
            parts = _split_heading(text, element, length)
        elif element.kind == "heading":
            rank = _rank_of(canonical(lines[index]))
        if parts[0].kind == "heading":
            ended = (depth for depth, above in enumerate(path) if _ends(parts[0], rank, *above))
            del path[next(ended, len(path)) :]
            if parts[0].name:
                name = clipped(parts[0].name, _LOOKED_AT)
                name = _AMENDMENT.sub("", name) if rank in _LEGAL else name
                path.append((replace(parts[0], name=clipped(name, MAX_HEADING)), rank))
            section = tuple(heading.name for heading, _ in path[-MAX_SECTION_DEPTH:])
        for part in parts:
            yield part, section, len(path)


def is_title(line: str) -> bool:
    """Whether a line is short and no sentence, as a heading is.

    Args:
        line: The line, with its number.
    """
    line = _AMENDMENT.sub("", canonical(line[:_LOOKED_AT]))
    return len(line) <= _LONGEST_TITLE and not _SENTENCE.search(line, 3)


def _first_line(text: str, elements: Sequence[Element], index: int) -> str:
    """The line that may bear a number. Korean reports often set a heading as a table of one row."""
    element = elements[index]
    if element.kind == "heading":
        return element.name[:_LOOKED_AT]
    line = text[element.start : min(element.end, element.start + _LOOKED_AT)].splitlines()[0].rstrip()
    if element.kind == "row":
        rows_nearby = sum(other.kind == "row" for other in elements[max(index - 1, 0) : index + 2])
        return line if rows_nearby == 1 and not element.header and line.count("|") == 1 else ""
    return line if element.kind == "text" else ""


def _numbered_headings(elements: Sequence[Element], lines: list[str]) -> dict[int, tuple[_Rank, int]]:
    """For each element that begins with a heading, its rank and the heading's length."""
    headings: dict[int, tuple[_Rank, int]] = {}
    all_series: list[_Series] = []
    open_series: dict[_Rank, list[_Series]] = defaultdict(list)
    in_article = False
    last_article = 0
    for index, line in enumerate(map(canonical, lines)):
        is_marked = elements[index].kind == "heading"
        if legal := _legal_heading(line, last_article):
            in_article = legal[0] == _Rank.ARTICLE
            if article := _ARTICLE.match(line):
                last_article = int(article["number"])
            else:
                open_series.clear()
            if not is_marked:
                length = Composed(lines[index]).original_offsets(np.array([legal[1]]))[0]
                headings[index] = legal[0], int(length)
            continue
        number = _outline_number(line)
        if is_marked:
            in_article = False
            open_series.pop(_Rank.BOX, None)
        if number:
            series = _series_for(open_series[number[0]], *number)
            # An article's own numbers are its items. A report that only quoted the article goes on with its outline.
            if in_article and not series.indexes and series.rank not in (_Rank.ROMAN, _Rank.BOX):
                continue
            if not series.indexes:
                all_series.append(series)
            series.indexes.append(index)
            in_article = False
    for series in all_series:
        if _are_headings(series, elements, lines):
            unmarked = [index for index in series.indexes if elements[index].kind != "heading"]
            headings |= {index: (series.rank, len(lines[index])) for index in unmarked}
    return headings


def _legal_heading(line: str, last_article: int) -> tuple[_Rank, int] | None:
    """The rank and length of a heading such as 제2장, 별표 or 제15조(제목), which the body may follow on its line."""
    if article := _ARTICLE.match(line):
        is_next = int(article["number"]) in (1, last_article + 1)
        if article["title"] or _SURELY_ARTICLE.match(line, article.end()):
            return _Rank.ARTICLE, article.end()
        if is_next:
            return _Rank.ARTICLE, len(line) if is_title(line) else article.end()
    elif is_title(line):
        if division := _DIVISION.match(line):
            return _DIVISIONS[division[1]], len(line)
        if _ANNEX.match(line):
            return _Rank.CHAPTER, len(line)
    return None


def _outline_number(line: str) -> tuple[_Rank, int] | None:
    if match := _DIGITS.match(line):
        numbers = (match[1] or match[2] or match[3]).split(".")
        return _Rank(_Rank.DIGIT + len(numbers) - 1), int(numbers[-1])
    if match := _HANGUL.match(line):
        return _Rank.HANGUL, HANGUL_LETTERS.index(match[1]) + 1
    if match := _ROMAN.match(line):
        return _Rank.ROMAN, _ROMANS.get(normalize("NFKC", match[1] or match[2]), 0)
    return (_Rank.BOX, 0) if _BOX.match(line) else None


def _rank_of(heading: str) -> _Rank | None:
    found = _legal_heading(heading, 0) or _outline_number(heading)
    return found[0] if found else None


def _series_for(stack: list[_Series], rank: _Rank, number: int) -> _Series:
    """The latest open series that this number continues, or a new one. Lists may nest with the same kind of number."""
    for depth in reversed(range(len(stack))):
        if rank == _Rank.BOX or stack[depth].last_number == number - 1:
            del stack[depth + 1 :]
            stack[depth].last_number = number
            return stack[depth]
    stack.append(_Series(rank, number))
    del stack[:-MAX_SECTION_DEPTH]
    return stack[-1]


def _are_headings(series: _Series, elements: Sequence[Element], lines: list[str]) -> bool:
    """Headings read like titles and have a body. The items of a list follow one another directly."""
    if len(series.indexes) == 1 and series.rank != _Rank.BOX:
        return False
    titles = 0
    for index, following in pairwise([*series.indexes, len(elements)]):
        has_more_lines = elements[index].end - elements[index].start > len(lines[index])
        has_body = has_more_lines or (index + 1 < following and elements[index + 1].kind != "heading")
        if elements[index].kind == "heading" or (has_body and is_title(lines[index])):
            titles += 1
    return 2 * titles > len(series.indexes)


def _with_captions(elements: Sequence[Element], lines: list[str], headings: Container[int]) -> list[Element]:
    """A short line just above a table, such as its title or its unit, names each of its rows."""
    captioned = list(elements)
    for index, (element, following) in enumerate(pairwise(elements)):
        line = lines[index]
        is_line = element.kind == "text" and element.end - element.start == len(line) <= MAX_HEADING
        is_above_table = following.kind == "lead" and following.page == element.page
        if not is_line or not is_above_table or index in headings or not (is_title(line) or line[0] in "(<[〈"):
            continue
        captioned[index] = replace(element, kind="lead")
        row = index + 1
        while row < len(elements) and elements[row].kind == "lead":
            row += 1
        while row < len(elements) and elements[row].kind == "row":
            captioned[row] = replace(elements[row], name=f"{line} {elements[row].name}".strip())
            row += 1
    return captioned


def _split_heading(text: str, element: Element, length: int) -> list[Element]:
    """The heading that an element begins with, and the rest of it."""
    end = element.start + length
    name = " ".join(text[element.start : end].replace(" | ", " ").split())
    heading = Element("heading", element.start, end, element.page, name)
    rest = text[end : element.end].lstrip()
    return [heading, replace(element, start=element.end - len(rest))] if rest else [heading]


def _ends(heading: Element, rank: _Rank | None, above: Element, above_rank: _Rank | None) -> bool:
    """Whether a heading ends the section of an earlier one."""
    if rank in _LEGAL and above_rank in _LEGAL and rank != above_rank:
        return rank < above_rank
    if heading.level is not None and above.level is not None:
        return heading.level <= above.level or (rank in _LEGAL and rank == above_rank)
    if rank and above_rank:
        return rank <= above_rank
    return heading.level is not None
