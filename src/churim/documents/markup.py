"""Writing what a file formats as plain text: superscripts, list numbers and white space."""

import re
from collections.abc import Iterable

from churim.documents.blocks import Block, Heading, ListItem, Paragraph, Table

_UNPRINTABLE = re.compile("[\x00-\x08\x0c\x0e-\x1f\ue000-\uf8ff\ufffe\U000f0000-\U0010ffff]")
_SIGNS = "0123456789+-−=()"
_RAISED = str.maketrans(_SIGNS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_SIGNS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_ROMAN = {
    1000: "M", 900: "CM", 500: "D", 400: "CD", 100: "C", 90: "XC", 50: "L", 40: "XL", 10: "X", 9: "IX", 5: "V",
    4: "IV", 1: "I",
}  # fmt: skip
_LARGEST_ROMAN = 3999
LATIN_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
HANGUL_LETTERS = "가나다라마바사아자차카타파하"
HANGUL_JAMO = "ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ"
_CIRCLED_DIGITS = "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳㉑㉒㉓㉔㉕㉖㉗㉘㉙㉚㉛㉜㉝㉞㉟"


def tidy(text: str) -> str:
    """Drops empty lines, control characters, and the private-use characters that stand for bullets.

    Args:
        text: A paragraph, whose line breaks are kept.
    """
    lines = re.split(r"[\r\n\v]+", _UNPRINTABLE.sub("", text))
    return "\n".join(filter(None, map(str.strip, lines)))


def one_line(text: str) -> str:
    """Tidies the text, and turns each run of white space into one space.

    Args:
        text: A heading, a cell or a title.
    """
    return _UNPRINTABLE.sub("", " ".join(text.split())).strip()


def superscript(text: str) -> str:
    """Writes raised text so that it stays apart from what it follows: 10⁵, 2^k.

    Args:
        text: The raised run.
    """
    if text.strip() in _ORDINAL_ENDINGS:
        return text
    return _shifted(text, _RAISED, "^")


def subscript(text: str) -> str:
    """Writes lowered text so that it stays apart from what it follows: H₂O, C_max.

    Args:
        text: The lowered run.
    """
    return _shifted(text, _LOWERED, "_")


def aligned(text: str, position: str | None) -> str:
    """Writes text at the height that Word or Excel gives it.

    Args:
        text: A run of text.
        position: `superscript` or `subscript`. Anything else is the baseline.
    """
    if position == "superscript":
        return superscript(text)
    return subscript(text) if position == "subscript" else text


def struck(text: str) -> str:
    """Marks text that is crossed out, as Markdown does, so that an old price is not taken for the new one.

    Args:
        text: The run.
    """
    return f"~~{text}~~" if text.strip() else text


def roman(number: int) -> str:
    """Writes a number in capital Roman numerals, or in digits if it has none.

    Args:
        number: The number.
    """
    if not 0 < number <= _LARGEST_ROMAN:
        return str(number)
    numeral = ""
    for value, letters in _ROMAN.items():
        times, number = divmod(number, value)
        numeral += letters * times
    return numeral


def circled(number: int) -> str:
    """Writes a number in a circle, or in plain digits if there is no such sign.

    Args:
        number: The number.
    """
    return _CIRCLED_DIGITS[number - 1] if 0 < number <= len(_CIRCLED_DIGITS) else str(number)


def lettered(number: int, letters: str) -> str:
    """Returns the letter that numbers a list item, counted from 1. Past the last letter they begin again.

    Args:
        number: The item's number.
        letters: The list's alphabet.
    """
    return letters[(number - 1) % len(letters)]


def as_list_item(marker: str, blocks: list[Block]) -> list[Block]:
    """Puts a list marker before the paragraph that an item begins with.

    Args:
        marker: Its number or bullet.
        blocks: What the item holds.
    """
    if blocks and isinstance(blocks[0], Paragraph):
        return [ListItem(f"{marker} {blocks[0].text.lstrip()}"), *blocks[1:]]
    return blocks


def plain_text(blocks: Iterable[Block]) -> str:
    """Returns the text of some blocks on one line, as for a cell or a footnote.

    Args:
        blocks: The blocks. A table gives its cells, row by row.
    """
    parts: list[str] = []
    for block in blocks:
        if isinstance(block, Table):
            parts += [block.caption, *block.header, *(cell for row in block.rows for cell in row)]
        else:
            parts.append(getattr(block, "text", ""))
    return one_line(" ".join(parts))


def margin_blocks(lines: list[str]) -> list[Block]:
    """Returns the blocks for page headers and footers, which belong to no section. Page numbers are dropped.

    Args:
        lines: The text of each paragraph in them. One that recurs is kept once.
    """
    worded = [Paragraph(line) for line in dict.fromkeys(lines) if any(map(str.isalpha, line))]
    return [Heading("", 1), *worded] if worded else []


def _shifted(text: str, signs: dict[int, int], mark: str) -> str:
    if not re.search("[A-Za-z]", text):
        return text.translate(signs)
    return mark + text
