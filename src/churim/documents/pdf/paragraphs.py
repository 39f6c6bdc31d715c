"""Lines to paragraphs."""

import re
from dataclasses import dataclass
from itertools import pairwise

from churim.documents.markup import HANGUL_LETTERS
from churim.documents.pdf.spans import HANGUL, Row, Span
from churim.documents.pdf.wrapping import Joiner

BULLET = re.compile(r"[•●○◦▪▫∙‣⁃◾▸▶►➢➤✓❍ㅇ·\-–*](?=\s)|[•●○◦▪∙]")
_ITEM = re.compile(
    r"[•●○◦▪▫‣⁃◾▸▶►➢➤✓❍□■◇◆◎◯※①-⑳㉠-㉻☐☑☒◈【]|[ㅇ∙·*]\s|[Ⅰ-Ⅻ][. ]"
    r"|제 ?\d+ ?조(의 ?\d+)? ?([(\[【][^)\]】]*([)\]】](?![가-힣,])|$)|삭제)"
    r"|제 ?\d+ ?[편장절관](의\d+)? |[\[<【]별[표지]"
)
# A wrapped line may begin like these by chance: "한/다. 다만", or "2024. 1./2. 시행".
_COUNTER = re.compile(rf"(\(?)(\d{{1,3}}|[a-z]|[{HANGUL_LETTERS}])(?:의 ?\d+)?([.)])\s+\S")
_DASH = re.compile(r"[-–]\s")
_SENTENCE_END = re.compile(r"(?<!\d)[.:;?!][\"”’)]?\s*$|[>\]]\s*$")
_DOUBLE_SPACING = 2.1  # font sizes between baselines
_NARROWEST = 10  # font sizes, of a line that wrapped


@dataclass
class Text:
    """A paragraph, list item or heading, before it is known which.

    Attributes:
        text: Its lines, joined.
        lines: Those lines.
        is_centred: Whether it stands in the middle of its column.
        runs_on: Whether its last line is full and ends no sentence.
    """

    text: str
    lines: list[Span]
    is_centred: bool = False
    runs_on: bool = False


class Column:
    """The measures of text that is read from top to bottom, which tell a wrapped line from a paragraph's end.

    Args:
        lines: All its lines.
        flow: Its rows, with those of its tables.
        joiner: The document's.
    """

    def __init__(self, lines: list[Span], flow: list[Row], joiner: Joiner) -> None:
        self._joiner = joiner
        self._left = min(row[0].left for row in flow)
        rights = sorted(line.right for line in lines)
        self._right = rights[-1 - len(rights) // 20]  # a few lines may stick out
        if len(lines) < len(flow) and sum(right > self._right - 3 * lines[0].size for right in rights) < 3:
            self._right = max(row[-1].right for row in flow)  # only its tables show how wide it is
        steps = sorted(
            (below.baseline - line.baseline) / line.size
            for line, below in pairwise(lines)
            if self._wraps(line, below.text, below) and not _SENTENCE_END.search(line.text[-4:])
        )
        self._widest_step = min(3, max(1.5, 1.25 * steps[len(steps) // 3])) if steps else 1.8
        self._counts: dict[tuple[str, ...], int] = {}

    def paragraphs(self, lines: list[Span]) -> list[Text]:
        """Groups consecutive lines of the column.

        Args:
            lines: The lines between two tables, from the top.
        """
        groups: list[list[Span]] = []
        for line in lines:
            if groups and self._continues(groups[-1], line):
                groups[-1].append(line)
            else:
                groups.append([line])
                counter = _counter(line.text)
                if counter:
                    self._counts[counter[0]] = counter[1]
        return list(map(self._text, groups))

    def _text(self, lines: list[Span]) -> Text:
        margin = max(line.right for line in lines)
        were_full = [self._is_full(line, margin) for line in lines]
        text = self._joiner.join([line.text for line in lines], were_full)
        runs_on = self._is_full(lines[-1], self._right) and not _SENTENCE_END.search(text[-4:])
        return Text(text, lines, self._is_centred(lines[0]), runs_on)

    def _is_full(self, line: Span, margin: float) -> bool:
        return margin - line.right < 1.5 * line.size and not self._is_centred(line) and _is_long(line)

    def _is_centred(self, line: Span) -> bool:
        is_indented = line.left - self._left > 4 * line.size
        return is_indented and abs(line.centre - (self._left + self._right) / 2) < line.size

    def _wraps(self, line: Span, following: str, neighbour: Span) -> bool:
        """Whether the next word would not have fitted on the line."""
        word = following.split(" ", 1)[0]
        characters = len(word) + 4  # widths vary
        if HANGUL.match(word):
            characters = 4 if self._joiner.breaks_words else len(word) + 2
        needed = characters * (line.right - line.left) / len(line.text)
        is_justified = abs(line.right - neighbour.right) < 1 and line.right - line.left > 0.6 * (
            self._right - self._left
        )
        return _is_long(line) and (line.right + needed > self._right or is_justified)

    def _continues(self, group: list[Span], line: Span) -> bool:
        previous = group[-1]
        step = (line.baseline - previous.baseline) / previous.size
        ended = _SENTENCE_END.search(previous.text[-4:]) is not None
        is_cut_off = not ended and self._right - previous.right < previous.size and not previous.bold
        if step > max(self._widest_step, _DOUBLE_SPACING if is_cut_off else 0):
            return False
        if abs(line.size - previous.size) > 0.12 * line.size or _ITEM.match(line.text):
            return False
        wraps = self._wraps(previous, line.text, group[-2] if len(group) > 1 else line)
        counter = _counter(line.text)
        if counter:
            kind, count = counter
            return wraps and not ended and count not in (1, self._counts.get(kind, 0) + 1)
        if _DASH.match(line.text):
            return False
        if line.text[0].islower() and not ended and _is_long(previous):
            return True
        if line.bold != previous.bold and (ended or (previous.bold and line.text[0].isupper())):
            return False
        is_indented = line.left > previous.left + 0.8 * line.size and len(group) > 1
        return wraps and not (ended and is_indented)


def opens_item(text: str) -> bool:
    """Whether the text surely begins with a bullet or a number.

    Args:
        text: A line or a paragraph.
    """
    counter = _counter(text)
    return bool(_ITEM.match(text) or _DASH.match(text) or (counter and not text.startswith("다.")))


def _is_long(line: Span) -> bool:
    return line.right - line.left > _NARROWEST * line.size


def _counter(text: str) -> tuple[tuple[str, ...], int] | None:
    """The kind of list that the text seems to be an item of, and its place in it."""
    match = _COUNTER.match(text)
    if not match:
        return None
    opening, count, closing = match.groups()
    if count.isdecimal():
        return (opening, "1", closing), int(count)
    if count in HANGUL_LETTERS:
        return (opening, "가", closing), HANGUL_LETTERS.index(count) + 1
    return (opening, "a", closing), ord(count) - ord("a") + 1
