"""Which paragraphs are headings, at which level, and which is the document's title."""

import re
from dataclasses import dataclass
from itertools import groupby

from churim.documents.pdf.layout import Layout, Part
from churim.documents.pdf.paragraphs import BULLET, Text

_LARGER = 1.08  # times the body's font size
_LONGEST = 120  # characters
_WIDEST_REACH = 15  # pages that an unnumbered heading is believed to cover
_SENTENCE = re.compile(r"([,;:]|[a-z%)\d]\.|[다요]\.?|[함음임됨]\.)[\"”]?$")
_NO_HEADING = re.compile(r"[a-z(※*①-⑳]|/s/|\d{4}\. ?\d|[\[<【](?!별[표지]|붙임|참고)")
_LETTERS = re.compile(r"[^\W\d_]\s*[^\W\d_]")
# From the outermost, for headings that look alike.
_NUMBERINGS = [
    re.compile(pattern)
    for pattern in (
        r"제 ?\d+ ?편|(PART|Part) [IVX\d]+\b",
        r"제 ?\d+ ?장|부 ?칙|(CHAPTER|Chapter|ITEM|Item|ARTICLE|Article) [IVX\d]",
        r"제 ?\d+ ?절|[Ⅰ-Ⅻ]|[IVX]+\. ",
        r"제 ?\d+ ?관|(NOTE|Note) \d",
        r"제 ?\d+ ?조|\d{1,2}\.? ",
        r"\d+\.\d+\.? |[가-하]\. ",
        r"\d+\.\d+\.\d|\d+\) ",
    )
]


@dataclass
class Outline:
    """The headings of a document.

    Attributes:
        levels: The level of each heading, by the `id` of its text.
        title: The document's title, or `""`.
    """

    levels: dict[int, int]
    title: str


def find_outline(layout: Layout) -> Outline:
    """Finds the short paragraphs that stand out by size or weight, and ranks their styles.

    Args:
        layout: The document's pages.
    """
    pages = [[part for part in parts if isinstance(part, Text)] for parts in layout.pages]
    title = _title(pages, layout.body_size)
    candidates = [
        (page, text)
        for page, parts in enumerate(layout.pages)
        for text in _candidates(parts, layout)
        if text.text != title
    ]
    if len(pages) > 2:
        candidates = _without_cover(candidates)
    ranks = sorted({_rank(text) for _, text in candidates})
    level_of = {rank: level for level, rank in enumerate(ranks, 1)}
    levels = {}
    next_pages = [len(pages)] * (len(ranks) + 1)  # where a section of each level would end
    for page, text in reversed(candidates):
        level = level_of[_rank(text)]
        reach = next_pages[level] - page
        next_pages[level:] = [page] * (len(next_pages) - level)
        is_credible = reach <= _WIDEST_REACH or _numbering(text) < len(_NUMBERINGS)
        levels[id(text)] = level if is_credible else len(ranks)
    return Outline(levels, title)


def _size(text: Text) -> float:
    return round(text.lines[0].size * 2) / 2


def _numbering(text: Text) -> int:
    return next((depth for depth, pattern in enumerate(_NUMBERINGS) if pattern.match(text.text)), len(_NUMBERINGS))


def _rank(text: Text) -> tuple[float, int, bool]:
    numbering = _numbering(text)
    is_plain = numbering == len(_NUMBERINGS) and not (text.text.isupper() and text.text.isascii())
    return -_size(text), numbering, is_plain


def _stands_out(text: Text, body_size: float, body_is_bold: bool) -> bool:
    most_lines = 3 if _numbering(text) < 2 else 2
    if len(text.lines) > most_lines or len(text.text) > _LONGEST * (most_lines - 1):
        return False
    is_larger = text.lines[0].size >= _LARGER * body_size
    is_bold = all(line.bold for line in text.lines) and not body_is_bold and text.lines[0].size > 0.92 * body_size
    if not (is_larger or is_bold) or not _LETTERS.search(text.text):
        return False
    if _NO_HEADING.match(text.text) or BULLET.match(text.text):
        return False
    # "Item 2. Properties." ends like a sentence, and is none.
    return not _SENTENCE.search(text.text) or (_numbering(text) < 2 and text.text.isascii())


def _candidates(parts: list[Part], layout: Layout) -> list[Text]:
    """What stands out, less each run of three or more that look alike: a list of names, or a table of contents."""
    marked = [
        part if isinstance(part, Text) and _stands_out(part, layout.body_size, layout.body_is_bold) else None
        for part in parts
    ]
    runs = [list(run) for _, run in groupby(marked, lambda text: _rank(text) if text else None)]
    return [text for run in runs if len(run) < 3 for text in run if text]


def _without_cover(candidates: list[tuple[int, Text]]) -> list[tuple[int, Text]]:
    """Drops the display lines of a first page, whose sections nothing might ever end."""
    later_sizes = {_size(text) for page, text in candidates if page}
    is_cover = sum(text.is_centred for page, text in candidates if not page) > 2
    return [
        (page, text)
        for page, text in candidates
        if page or _numbering(text) < len(_NUMBERINGS) or (_size(text) in later_sizes and not is_cover)
    ]


def _title(pages: list[list[Text]], body_size: float) -> str:
    """The largest text of the first page, if it comes early and no heading looks like it."""
    if not pages or not pages[0]:
        return ""
    largest = max(pages[0], key=_size)
    is_early = any(text is largest for text in pages[0][:3])
    is_unique = {text.text for texts in pages[:10] for text in texts if _size(text) >= _size(largest)} == {largest.text}
    is_name = len(largest.text) <= _LONGEST and _LETTERS.search(largest.text) and not _SENTENCE.search(largest.text)
    is_unnumbered = _numbering(largest) == len(_NUMBERINGS)
    is_large = _size(largest) > 1.1 * body_size
    return largest.text if is_early and is_unique and is_name and is_unnumbered and is_large else ""
