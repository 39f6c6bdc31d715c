"""Joins a line to the next: with a space, with nothing inside a Korean word, or without a hyphen."""

import re
from collections import Counter
from functools import cached_property

from churim.documents.pdf.spans import HANGUL

_HYPHENATED = re.compile(r"([^\W\d_]+)-$")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_KEEPS_HYPHEN = {"all", "cross", "full", "half", "high", "long", "low", "non", "self", "short", "third", "well"}
_USUAL_SHARE = 0.3  # of the gaps between Korean syllables that hold a space
# About how often a space follows or precedes the syllables that tell most, in Korean reports and encyclopaedias.
_SPACE_AFTER = {
    0.97: "는을은를와및던될큰",
    0.8: "의월게할된른든께져써며면.,:",
    0.55: "에로가고한서년과해여터건후야록히두째등수일이도",
    0.08: "사제주공소세보경유교개신연통학니발미명방거모물실결매프민합포르오양현설판바강작예피증규까파초노변디태루남처",
    0.02: "다하으있되었였확했독활따추특최없받불평투레커머않필같취협높광효았많퇴허참",
}
_SPACE_BEFORE = {
    0.97: "있등및것또따없때않같알높많큰맞",
    0.8: "중그확추특강최불변필취말완퇴볼못",
    0.55: "사대제수전주위관공소보경유개신연통영발미내모실결포오배현설독활종각판바예피증규감파담받초노평투근목더총협범",
    0.08: "의로은리라용화월들트게드치품러능액융격습술객획든께써서면고다",
    0.01: "에는을으를년와니터었였며르력료래련까려립른록령험류던율득량란쟁름았람례률론린즈략째져졌므됩됨",
}
_NEVER_FIRST = tuple("는을를으며었였니")
_WORDS_OF_ONE_SYLLABLE = "그이저및등수것때중후전내외각본총더또안못잘한할될된두세네몇첫약뒤바데줄"
_ENDING = re.compile(r"(가|이|도|만|과|인|된|되[가-힣]+|하여|하[고며는게지]|합니다|이다|입니다|부터)(?![가-힣])")
_PARTICLE = re.compile(r"(의|을|를|는|에|에서|에게|으로)( |$)")
_KNOWN_TEXT = 200_000  # characters of a document that are learnt from


class Joiner:
    """Decides what a line break stood for, from how the same document writes inside its lines.

    Args:
        lines: The document's lines. One ends in a space if the file has one there.
    """

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines

    @cached_property
    def breaks_words(self) -> bool:
        """Whether some line surely begins inside a Korean word."""
        return any(line.startswith(_NEVER_FIRST) for line in self._korean_lines)

    def join(self, lines: list[str], were_full: list[bool]) -> str:
        """Makes one text of lines.

        Args:
            lines: At least one.
            were_full: For each line but the last, whether it had no room for another character.
        """
        pieces = []
        for line, following, was_full in zip(lines, lines[1:], were_full, strict=False):
            pieces.append(self.ending(line, following, was_full))
        return "".join([*pieces, lines[-1]]).strip()

    def ending(self, line: str, following: str, was_full: bool) -> str:
        """Returns the line as it must be for the following one to be appended.

        Args:
            line: The earlier line.
            following: The later one.
            was_full: Whether the earlier had no room for another character.
        """
        if line.rstrip().endswith("-") and line.rstrip()[-2:-1].isalnum():
            line = line.rstrip()
            return line[:-1] if self._is_soft_hyphen(line, following) else line
        lacks_particle = HANGUL.match(line[-1]) and _PARTICLE.match(following)
        if line.endswith(" ") or lacks_particle or (was_full and self._breaks_word(line, following)):
            return line
        return line + " "

    def _is_soft_hyphen(self, line: str, following: str) -> bool:
        head = _HYPHENATED.search(line[-40:].lower())
        tail = _WORD.match(following)
        if not head or not tail or not following[0].islower():
            return False
        if f"{head[1]}-{tail[0]}" in self._words:
            return False
        if head[1] + tail[0] in self._words:
            return True
        return not (head[1] in _KEEPS_HYPHEN or "-" in tail[0] or (self._words[head[1]] > 1 and len(head[1]) > 3))

    def _breaks_word(self, line: str, following: str) -> bool:
        last = line[-1]
        first = following[0]
        if not HANGUL.search(line[-20:] + following[:20]):
            return False
        if first in ",.)]」』>ㆍ·" or last in "([「『<ㆍ·":
            return True
        if self._wraps_at_spaces:
            return False
        spaced = self._chance_of_space(line.rsplit(" ", 1)[-1], following.split(" ", 1)[0])
        return spaced < (0.9 if self._keeps_final_spaces else 0.4)

    def _chance_of_space(self, head: str, tail: str) -> float:
        """The document's own counts, each smoothed towards the weaker evidence before it."""
        last = _shape(head[-1])
        first = _shape(tail[0])
        ends_word = _share(self._grams[last + " "], self._grams[last], _prior(last, _SPACE_AFTER), 8)
        begins_word = _share(self._grams[" " + first], self._grams[first], _prior(first, _SPACE_BEFORE), 8)
        if len(head) == 1 and HANGUL.match(head):
            is_word = head in _WORDS_OF_ONE_SYLLABLE or self._grams[f" {head} "]
            ends_word = max(ends_word, 0.5) if is_word else 0.03
        if _ENDING.match(tail):
            begins_word = min(begins_word, 0.1)
        elif tail in _WORDS_OF_ONE_SYLLABLE:
            begins_word = max(begins_word, 0.5)
        odds = _odds(ends_word) * _odds(begins_word) / _odds(_USUAL_SHARE)
        spaced = odds / (1 + odds)
        for before, after in dict.fromkeys([(last, first), (_shape(head[-2:]), first), (last, _shape(tail[:2]))]):
            with_space = self._grams[f"{before} {after}"]
            spaced = _share(with_space, with_space + self._grams[before + after], spaced, 1)
        return spaced

    @cached_property
    def _words(self) -> Counter[str]:
        tokens = Counter(" ".join(self._lines).lower().split())
        words: Counter[str] = Counter()
        for token, count in tokens.items():
            words[token.strip(".,;:()“”\"'-")] += count
        return words

    @cached_property
    def _korean_lines(self) -> list[str]:
        return [line for line in self._lines if HANGUL.search(line)]

    @cached_property
    def _grams(self) -> Counter[str]:
        """How often each string of up to four characters occurs inside a line."""
        text = _shape("\n".join(line.strip() for line in self._korean_lines)[:_KNOWN_TEXT])
        return Counter(text[start : start + length] for length in (1, 2, 3, 4) for start in range(len(text)))

    @cached_property
    def _keeps_final_spaces(self) -> bool:
        """Whether the file's maker writes the space at which a line wraps, so that none means none."""
        endings = [line.endswith(" ") for line in self._korean_lines if len(line) > 25 and line.rstrip()[-1].isalpha()]
        return sum(endings) > 0.2 * len(endings)

    @cached_property
    def _wraps_at_spaces(self) -> bool:
        """Whether no line begins inside a word, though enough of them wrap that some would."""
        long_lines = sum(len(line) > 25 for line in self._korean_lines)
        return long_lines > 60 and not self.breaks_words


def _prior(character: str, shares: dict[float, str]) -> float:
    return next((share for share, characters in shares.items() if character in characters), _USUAL_SHARE)


def _odds(chance: float) -> float:
    return chance / (1 - chance)


def _shape(text: str) -> str:
    return re.sub(r"\d", "0", text)


def _share(count: int, total: int, prior: float, weight: float) -> float:
    return (count + weight * prior) / (total + weight)
