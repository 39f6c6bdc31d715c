"""The automatic numbers of a DOCX, whose paragraphs name only a list and a level in it.

anydoc writes 가. and ① as digits, counts deleted paragraphs, and begins anew where Word continues a list.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from churim.documents.markup import HANGUL_JAMO, HANGUL_LETTERS, LATIN_LETTERS, circled, lettered, roman
from churim.documents.office import Xml, attribute, setting

_NUMERALS: dict[str, Callable[[int], str]] = {
    "decimalZero": lambda number: f"{number:02}",
    "decimalEnclosedCircle": circled,
    "decimalEnclosedParen": lambda number: f"({number})",
    "decimalEnclosedFullstop": lambda number: f"{number}.",
    "upperLetter": lambda number: lettered(number, LATIN_LETTERS),
    "lowerLetter": lambda number: lettered(number, LATIN_LETTERS.lower()),
    "upperRoman": roman,
    "lowerRoman": lambda number: roman(number).lower(),
    "ganada": lambda number: lettered(number, HANGUL_LETTERS),
    "chosung": lambda number: lettered(number, HANGUL_JAMO),
    "none": lambda _: "",
}  # any other is written in digits


class Numbering:
    """Counts a document's numbered paragraphs. Lists that have the same definition count on from one another.

    Args:
        entries: The definitions and lists in the file's numbering part.
    """

    def __init__(self, entries: list[Xml]) -> None:
        definitions = {attribute(each, "abstractNumId"): each for each in entries if each.tag.endswith("}abstractNum")}
        by_style = {setting(each, "{*}styleLink"): each for each in definitions.values()}
        self._definitions: dict[str, Xml] = {}  # by the list's id, as are the next two
        self._levels: dict[str, dict[int, Xml]] = {}
        self._restarts: dict[str, dict[int, int]] = defaultdict(dict)  # each holds once, for its level's first item
        self._numbers: dict[Xml, dict[int, int]] = defaultdict(dict)  # the latest of each level, by definition
        for entry in entries:
            definition = definitions.get(setting(entry, "{*}abstractNumId"))
            if definition is None:
                continue
            if style := setting(definition, "{*}numStyleLink"):
                definition = by_style.get(style, definition)
            list_id = attribute(entry, "numId")
            self._definitions[list_id] = definition
            levels = [*definition.iter("{*}lvl"), *entry.iter("{*}lvl")]
            self._levels[list_id] = {int(attribute(level, "ilvl", "0")): level for level in levels}
            for override in entry.iter("{*}lvlOverride"):
                if start := setting(override, "{*}startOverride"):
                    self._restarts[list_id][int(attribute(override, "ilvl", "0"))] = int(start)

    def next_label(self, list_id: str, depth: int) -> str | None:
        """Counts a paragraph, and returns the number that it shows, or `None` for a bullet or an unknown list.

        Args:
            list_id: The list that it is in.
            depth: Its level, counted from 0.
        """
        levels = self._levels.get(list_id, {})
        if depth not in levels:
            return None
        numbers = self._numbers[self._definitions[list_id]]
        for other, level in levels.items():
            # A level begins anew below any higher one, unless it names the lowest that does this, or 0 for none.
            if depth < min(other, int(setting(level, "{*}lvlRestart") or other)):
                numbers.pop(other, None)
            elif other < depth:
                numbers.setdefault(other, _start(level))
        following = numbers[depth] + 1 if depth in numbers else _start(levels[depth])
        numbers[depth] = self._restarts[list_id].pop(depth, following)
        if setting(levels[depth], ".//{*}numFmt") == "bullet":
            return None
        is_all_digits = levels[depth].find("{*}isLgl") is not None

        def write(reference: re.Match[str]) -> str:
            named = int(reference[1]) - 1
            if named not in numbers or named not in levels:
                return ""
            numerals = "decimal" if is_all_digits else setting(levels[named], ".//{*}numFmt")
            return _NUMERALS.get(numerals, str)(numbers[named])

        return re.sub(r"%(\d)", write, setting(levels[depth], "{*}lvlText"))


def _start(level: Xml) -> int:
    return int(setting(level, "{*}start") or 0)
