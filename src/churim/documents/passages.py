"""Cutting a document into passages that know their section, page and table header."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from churim.core.errors import InputError
from churim.core.places import MAX_HEADER, MAX_HEADING, clipped, title_or_name
from churim.core.records import Document, Passage, Span
from churim.documents.layout import MARKER, Element, FileDocument, parse_text
from churim.documents.markup import HANGUL_LETTERS, LATIN_LETTERS
from churim.documents.outline import with_sections
from churim.text.sentences import LINE_END, SENTENCE_END, token_costs

SPLITTER_VERSION = 2
PASSAGE_TOKENS = 400
_FEWEST_TOKENS = 32
_BOUNDARIES = (SENTENCE_END, LINE_END, re.compile(r"\s"))
_AFTER_MARKER = re.compile(rf"(?<!\S){MARKER}\s*\Z")
_LONGEST_MARKER = 12
_MARKER = re.compile(rf"{MARKER}(?=\s)")
_SEQUENCES = ("1234567890", HANGUL_LETTERS, "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳", LATIN_LETTERS, LATIN_LETTERS.lower())
_FIRST_OF_KIND = {ord(sign): sequence[0] for sequence in _SEQUENCES for sign in sequence}


@dataclass(frozen=True, slots=True)
class Cut:
    """Where one passage lies in its document.

    Attributes:
        start: The offset of its first character in the document's text.
        end: The offset after its last character.
        page: Its page, slide or sheet, if the document has them.
        section: The headings above it, outermost first.
        header: The header row of its table, or `""`.
    """

    start: int
    end: int
    page: int | None = None
    section: tuple[str, ...] = ()
    header: str = ""


@dataclass
class _Stretch:
    """Elements that only their length keeps from being one passage."""

    section: tuple[str, ...]
    header: str = ""
    elements: list[Element] = field(default_factory=list)


def cut(document: Document, passage_tokens: int = PASSAGE_TOKENS) -> list[Cut]:
    """Cuts a document at its headings, pages and table rows, and then by length.

    The passages hold all of the text but the white space between them, so the text can be put together from them.
    A heading is therefore the first line of the passage below it, and a header row that of its table's first row.

    Args:
        document: Unless a reader found its structure, that is parsed from its text.
        passage_tokens: The most tokens in a passage, by an estimate that needs no model.
    """
    check_passage_tokens(passage_tokens)
    text = document.text
    elements = None
    outermost: tuple[str, ...] = ()
    if isinstance(document, FileDocument):
        elements = document.elements
        outermost = (clipped(document.sheet, MAX_HEADING),) if document.sheet else ()
    return [
        Cut(start, end, stretch.elements[0].page, outermost + stretch.section, stretch.header)
        for stretch in _stretches(text, parse_text(text) if elements is None else elements)
        for start, end in _by_length(text, stretch.elements, passage_tokens)
    ]


def as_passages(document: Document, passage_tokens: int = PASSAGE_TOKENS) -> list[Passage]:
    """Returns the passages that an index would give for a document.

    Args:
        document: The document.
        passage_tokens: The most tokens in a passage.
    """
    file = document.file if isinstance(document, FileDocument) else ""
    whole = replace(Passage.whole(document), title=title_or_name(document.title, file), file=file)
    return [
        replace(
            whole,
            text=document.text[place.start : place.end],
            number=number,
            start=place.start,
            page=place.page,
            section=place.section,
            header=place.header,
        )
        for number, place in enumerate(cut(document, passage_tokens))
    ]


def check_passage_tokens(passage_tokens: int) -> None:
    """Refuses a passage size that could not hold a sentence.

    Args:
        passage_tokens: The most tokens in a passage.
    """
    if not isinstance(passage_tokens, int) or passage_tokens < _FEWEST_TOKENS:
        raise InputError(f"The passage size must be {_FEWEST_TOKENS} tokens or more, not {passage_tokens!r}.")


def _stretches(text: str, elements: Sequence[Element]) -> Iterator[_Stretch]:
    """Joins neighbouring headings that have no body, as in a table of contents."""
    empty: _Stretch | None = None
    for stretch in _sections_and_rows(text, elements):
        is_empty = stretch.elements[-1].kind == "heading"
        if empty and is_empty and empty.elements[0].page == stretch.elements[0].page:
            empty.elements += stretch.elements
            while empty.section != stretch.section[: len(empty.section)]:
                empty.section = empty.section[:-1]
            continue
        if empty:
            yield empty
        empty = stretch if is_empty else None
        if not is_empty:
            yield stretch
    if empty:
        yield empty


def _sections_and_rows(text: str, elements: Sequence[Element]) -> Iterator[_Stretch]:
    stretch = _Stretch(())
    last_depth = 0
    for element, section, depth in with_sections(text, elements):
        if stretch.elements and not _goes_on(stretch.elements[-1], element, depth > last_depth):
            yield stretch
            stretch = _Stretch(())
        last_depth = depth
        if element.start == element.end:
            continue
        stretch.elements.append(element)
        stretch.section = section
        if element.kind == "row":
            stretch.header = clipped(element.header, MAX_HEADER)
            if element.name:
                stretch.section += (clipped(element.name, MAX_HEADING),)
    if stretch.elements:
        yield stretch


def _goes_on(last: Element, element: Element, is_deeper: bool) -> bool:
    """Whether an element may share a passage with the one before it. A row that has column names stands alone."""
    if element.page != last.page:
        return False
    if element.kind == "heading":
        return last.kind == "heading" and is_deeper
    if last.kind in ("heading", "lead"):
        return True
    if element.kind == "lead" or last.header:
        return False
    return last.kind != "row" or not last.name or element.name == last.name


def _by_length(text: str, elements: list[Element], limit: int) -> Iterator[Span]:
    """Character ranges of similar size, none above the limit."""
    offset = elements[0].start
    text = text[offset : elements[-1].end]
    if len(text) <= limit:  # no character costs more than a token
        yield offset, offset + len(text)
        return
    position = np.concatenate([[0], np.cumsum(token_costs(text), dtype=np.float64)])
    ends = [element.end - offset for element in elements]
    depths = _list_depths(text, [element.start - offset for element in elements if element.kind != "heading"])
    depths = [0] * (len(elements) - len(depths)) + depths  # headings come first
    start = 0
    while start < len(text):
        left = position[-1] - position[start]
        end = len(text)
        if left > limit:
            # An equal share of what is left, so that the last passage is no scrap.
            share = left / math.ceil(left / limit)
            bounds = position[start] + np.array([share / 2, share, min(limit, left - share / 3), limit])
            earliest, ideal, latest, last_possible = map(int, np.searchsorted(position, bounds, side="right") - 1)
            nearby = range(bisect_right(ends, earliest), min(bisect_right(ends, latest), len(ends) - 1))
            before = [index for index in nearby if elements[index].kind not in ("heading", "lead")]
            outermost = min((depths[index + 1] for index in before), default=0)
            element_ends = [ends[index] for index in before if depths[index + 1] == outermost]
            end = _best_cut(text, element_ends, earliest, ideal, latest)
            around = elements[bisect_right(ends, end)]
            first, after = around.start - offset, around.end - offset
            if around.kind == "code" and start <= first < end and position[after] - position[first] <= limit:
                end = after if after <= last_possible else first  # code that fits in a passage stays whole
        part = text[start:end]
        if part.strip():
            yield offset + end - len(part.lstrip()), offset + start + len(part.rstrip())
        start = end


def _list_depths(text: str, starts: list[int]) -> list[int]:
    """How deep in a list each paragraph lies. The kind of marker that comes first is the outermost, as ① before 1."""
    kinds: dict[str, int] = {}
    depths = []
    for start in starts:
        marker = _MARKER.match(text, start)
        kind = marker[0].translate(_FIRST_OF_KIND).replace("11", "1") if marker else ""
        depths.append(kinds.setdefault(kind, len(kinds)))
    return depths


def _best_cut(text: str, element_ends: list[int], earliest: int, ideal: int, latest: int) -> int:
    """The end of a paragraph, else of a sentence, a line or a word. A list marker stays with its item."""
    ends = element_ends
    for boundary in _BOUNDARIES:
        if not ends:
            found = (match.end() for match in boundary.finditer(text, earliest, latest))
            ends = [end for end in found if not _AFTER_MARKER.search(text, max(end - _LONGEST_MARKER, 0), end)]
    return min(ends, key=lambda end: abs(end - ideal), default=ideal)
