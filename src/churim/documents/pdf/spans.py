"""Positioned text, and how it joins into phrases and rows. Lengths are in points, and y grows downwards."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from churim.documents.markup import superscript

HANGUL = re.compile("[가-힣]")
_WORD_GAP = 0.2  # in font sizes, as are the next two
_PHRASE_GAP = 0.9
_SAME_ROW = 0.55
_RAISABLE = re.compile(r"[0-9+\-−(), ]+")
_FIGURE = re.compile(r"[-−–—+△▲▼($€£₩ ]*(\d([\d,.]*\d)?|\.\d+|[-−–—]|N/?[AM])[ %)x원]*(\(\w\)|[⁰¹²³⁴-⁾,*])*\s*")


@dataclass(slots=True)
class Span:
    """Text on one baseline: a run in one style, or several of them joined.

    Attributes:
        text: Ends in a space if the file has one there.
        left: Where it begins.
        right: Where its last visible character ends.
        baseline: Its height on the page.
        size: The font size of most of it.
        bold: Whether all its words are bold.
    """

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool = False

    @property
    def centre(self) -> float:
        """Halfway between its ends."""
        return (self.left + self.right) / 2


Row = list[Span]  # the phrases on one baseline, from left to right


@dataclass(slots=True)
class Rule:
    """A horizontal or vertical line.

    Attributes:
        position: The y of a horizontal rule, or the x of a vertical one.
        start: Its lower coordinate along its length.
        end: Its higher one.
    """

    position: float
    start: float
    end: float


@dataclass
class Drawing:
    """What one page shows, turned so that most of its text is upright.

    Attributes:
        height: Of the page.
        spans: The upright text, in the order of drawing.
        turned: Text at other angles, such as a watermark or the label of an axis.
        horizontals: The horizontal rules, from the top.
        verticals: The vertical rules, from the left.
        hidden: How many lines have invisible text that was left out.
        needs_ocr: Whether the page shows text that the file does not hold as characters.
        is_recognized: Whether the text comes from OCR, whose font sizes say nothing about headings.
    """

    height: float
    spans: list[Span] = field(default_factory=list)
    turned: list[str] = field(default_factory=list)
    horizontals: list[Rule] = field(default_factory=list)
    verticals: list[Rule] = field(default_factory=list)
    hidden: int = 0
    needs_ocr: bool = False
    is_recognized: bool = False


def is_figure(text: str) -> bool:
    """Whether the text is an amount, a year, or the dash that stands for none.

    Args:
        text: A phrase or a cell.
    """
    return _FIGURE.fullmatch(text) is not None


def usual_size(spans: Iterable[Span]) -> float:
    """The font size that most characters have.

    Args:
        spans: The text to count.
    """
    characters: Counter[float] = Counter()
    for span in spans:
        characters[span.size] += len(span.text)
    return max(characters, key=characters.__getitem__, default=0)


def is_bold(spans: Sequence[Span]) -> bool:
    """Whether all the words are bold. In Korean text only Hangul counts, as the rest has fonts that do not say.

    Args:
        spans: The text of a line, a row or a cell.
    """
    korean = [span for span in spans if HANGUL.search(span.text)]
    words = korean or [span for span in spans if any(map(str.isalpha, span.text))]
    return all(span.bold for span in words or spans)


def joined(spans: Sequence[Span]) -> Span:
    """Makes one span of neighbours, given from left to right. Raised digits become superscripts.

    Args:
        spans: At least one.
    """
    if len(spans) == 1:
        return spans[0]
    main = max(spans, key=lambda span: len(span.text) * span.size**4)  # a short base outweighs its exponent
    text = spans[0].text
    previous = spans[0]
    for span in spans[1:]:
        if span.left - previous.right > _WORD_GAP * main.size and not text.endswith(" "):
            text += " "
        raised = span.size < 0.9 * main.size and span.baseline < main.baseline - 0.15 * main.size
        text += superscript(span.text) if raised and _RAISABLE.fullmatch(span.text) else span.text
        previous = span
    bold = any(span.bold for span in spans) and is_bold(spans)
    return Span(text, spans[0].left, max(span.right for span in spans), main.baseline, main.size, bold)


def phrases(spans: Iterable[Span]) -> list[Span]:
    """Joins each span to the one before it, where no more than a space lies between them.

    Args:
        spans: The text, in the order of drawing or from left to right.
    """
    groups: list[list[Span]] = []
    for span in spans:
        if groups and _adjoins(groups[-1][-1], span):
            groups[-1].append(span)
        else:
            groups.append([span])
    return list(map(joined, groups))


def rows_of(spans: Iterable[Span]) -> list[Row]:
    """Sorts text into rows, from the top.

    Args:
        spans: The text of a page or a cell, in any order.
    """
    rows: list[Row] = []
    for span in sorted(spans, key=attrgetter("baseline")):
        if rows and _level_with(rows[-1][0], span):
            rows[-1].append(span)
        else:
            rows.append([span])
    return [phrases(sorted(row, key=attrgetter("left"))) if len(row) > 1 else row for row in rows]


def _level_with(first: Span, second: Span) -> bool:
    return abs(first.baseline - second.baseline) < _SAME_ROW * max(first.size, second.size)


def _adjoins(first: Span, second: Span) -> bool:
    gap = (second.left - first.right) / max(first.size, second.size)
    if not -0.5 < gap < _PHRASE_GAP or not _level_with(first, second):
        return False
    # The columns of a financial statement can be closer than that.
    return gap < 0.4 or not (is_figure(first.text) and (is_figure(second.text) or second.text.strip() == "$"))
