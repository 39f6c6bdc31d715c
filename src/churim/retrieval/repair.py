"""Repairing words that were typed in the wrong keyboard layout, or with a typo.

No vocabulary is kept. Every decision is made from passages that the asker may see, so a repair can neither offer a
word from another document, nor be withheld because such a document holds the word as typed.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from churim.text.hanja import is_sino_korean
from churim.text.keyboard import english_corrections, korean_corrections, to_hangul, to_keys
from churim.text.words import ENDING, STOP_WORDS, normalize, word_terms

if TYPE_CHECKING:
    from spellchecker import SpellChecker

Search = Callable[[list[str]], Sequence[str]]  # from terms to the texts of the best eligible passages

_MAX_QUESTION_WORDS = 30  # a longer question was pasted, and a typo matters little in it
_MAX_KEYWORDS = 3  # in so short a question, the passages of the other words may well lack the mistyped one
_MAX_WORD_LENGTH = 30
_MAX_SEARCHES = 8  # for one question
_NEARBY_CHARACTERS = 12
_DISTINCTIVE_SYLLABLES = 4  # a word this long is hardly ever one key from another by chance

_QUOTED = re.compile(r'["“][^"“”]*["”]')
_WORD = re.compile(r"[가-힣ㄱ-ㅣ]+|[A-Za-z]+")
_QUOTED_OR_WORD = re.compile(f"{_QUOTED.pattern}|{_WORD.pattern}")
# A code, an address or a contraction, in which nothing is a typo.
_NOT_A_WORD = re.compile(r"\b[\w.-]*[\d'’@_][\w.'’@-]*", re.ASCII)
_SINGLE_JAMO = re.compile("[ㄱ-ㅣ]")
_LAUGHTER = re.compile(r"([ㄱ-ㅣ])\1{1,30}$|(?<=[요다까죠])[ㅋㅎㅠㅜ]{1,30}$")


def repair_words(question: str, passages: Sequence[str], search: Search) -> dict[str, str]:
    """Finds the words of a question that match nothing as typed, and match after a repair.

    Args:
        question: In NFC. Words between double quotes are never repaired.
        passages: The texts of the best eligible passages for the question as typed.
        search: Searches the eligible passages. It is called a few times at most, and never for most questions.

    Returns:
        What each such word should be.
    """
    words = [_LAUGHTER.sub("", word) for word in _WORD.findall(_QUOTED.sub(" ", question))]
    words = [word for word in words if 0 < len(word) <= _MAX_WORD_LENGTH]
    if len(words) > _MAX_QUESTION_WORDS:
        return {}
    evidence = _Evidence(passages, search)
    in_codes = _WORD.findall(" ".join(_NOT_A_WORD.findall(question)))
    repairs = _switch_to_korean(words, evidence) | _switch_to_english(words, evidence)
    for position, word in enumerate(words):
        if word in repairs or word in in_codes or evidence.has_seen(word):
            continue
        neighbours = [*words[max(position - 1, 0) : position], *words[position + 1 : position + 2]]
        if word.isascii():
            correction = _correct_english(word, neighbours, evidence)
        else:
            correction = _correct_korean(word, neighbours, len(words) <= _MAX_KEYWORDS, evidence)
        if correction:
            repairs[word] = correction
    return repairs


def apply_repairs(question: str, repairs: dict[str, str]) -> str:
    """Returns the question with its words repaired.

    Args:
        question: As it was given to `repair_words`.
        repairs: What that returned.
    """
    return _QUOTED_OR_WORD.sub(lambda match: repairs.get(_LAUGHTER.sub("", match[0]), match[0]), question)


class _Evidence:
    """The eligible passages that were seen so far, and a bounded way to fetch more."""

    def __init__(self, passages: Iterable[str], search: Search) -> None:
        self.text = ""
        self._unspaced_text = ""
        self._search = search
        self._searches_left = _MAX_SEARCHES
        self._add(passages)

    def fetch(self, words: Iterable[str]) -> bool:
        """Adds the passages that best match any of the words. False if no search was left."""
        if not self._searches_left:
            return False
        self._searches_left -= 1
        self._add(self._search(sorted(set(word_terms(" ".join(words).casefold())))))
        return True

    def has_seen(self, word: str) -> bool:
        """Whether the word stands in the passages so far, with any ending."""
        if word.isascii():
            return any(self._has_stem(stem) for stem in word_terms(word.casefold()))
        if word in self.text or (len(word) > 2 and word in self._unspaced_text):
            return True
        # The rest must end a word there, or the 과 of 가족돌봄휴과 would pass for a particle.
        tails = (tail for stem in _stems(word)[1:] for tail in re.findall(f"{stem}([가-힣]*)", self.text))
        return any(ENDING.fullmatch(tail) for tail in tails)

    def holds(self, word: str) -> bool:
        """Whether any eligible passage has the word."""
        return self.has_seen(word) or (self.fetch(_stems(word)) and self.has_seen(word))

    def lacks(self, word: str) -> bool:
        """Whether no eligible passage has the word. Like `holds`, it is false when that cannot be told any more."""
        return not self.has_seen(word) and self.fetch(_stems(word)) and not self.has_seen(word)

    def count_near(self, word: str, neighbours: Iterable[str]) -> int:
        """How often the word stands within a few characters of one of its neighbours in the question."""
        stems = [_stems(neighbour)[-1].casefold() for neighbour in neighbours if len(neighbour) > 1]
        stems = [stem for stem in stems if stem not in STOP_WORDS and stem not in word]
        if not stems:
            return 0
        neighbour = f"(?:{'|'.join(stems)})"
        gap = f"[^\0]{{0,{_NEARBY_CHARACTERS}}}"
        return len(re.findall(f"{neighbour}{gap}{word}|{word}{gap}{neighbour}", self.text))

    def _has_stem(self, stem: str) -> bool:
        opening = stem[:-1] if len(stem) > 3 else stem  # a stem may differ from its word in the last letter: polici
        return stem in word_terms(" ".join(re.findall(f"{opening}(?<![a-z]{opening})[a-z]*", self.text)))

    def _add(self, passages: Iterable[str]) -> None:
        self.text += "".join(f"{normalize(passage).casefold()}\0" for passage in passages)
        self._unspaced_text = self.text.replace(" ", "").replace("·", "").replace(normalize("ㆍ"), "")


def _switch_to_korean(words: Sequence[str], evidence: _Evidence) -> dict[str, str]:
    """Reads dusck as 연차."""
    latin = [word for word in words if word.isascii()]
    # Capitals throughout are an acronym, or Caps Lock, which the Korean layout ignores.
    keys = {word: word.lower() if word.isupper() else word for word in latin if not word.isupper() or len(word) > 3}
    switched = {word: hangul for word in keys if (hangul := to_hangul(keys[word])) and not evidence.has_seen(word)}
    suspects = [word for word, hangul in switched.items() if len(hangul) > 1 and not _is_english(word)]
    return _proven_switches(suspects, switched, latin, evidence)


def _switch_to_english(words: Sequence[str], evidence: _Evidence) -> dict[str, str]:
    """Reads ㅠㅐㅣㅕㄴ as bolus."""
    hangul = [word for word in words if not word.isascii()]
    switched = {word: to_keys(word) for word in hangul if _SINGLE_JAMO.search(word)}
    suspects = [word for word, keys in switched.items() if len(keys) > 2]
    if len(switched) * 2 >= len(hangul) > 0:
        # Some English words make whole syllables: work is 재가.
        switched |= {word: to_keys(word) for word in hangul if word not in switched and _is_english(to_keys(word))}
    return _proven_switches(suspects, switched, hangul, evidence)


def _proven_switches(
    suspects: Sequence[str], switched: dict[str, str], words: Collection[str], evidence: _Evidence
) -> dict[str, str]:
    """Where most words switch, one that the passages prove is enough. Otherwise each needs its own proof."""
    proven = (word for word in suspects if evidence.holds(switched[word]) and evidence.lacks(word))
    if len(switched) * 2 > len(words):
        return switched if any(proven) else {}
    return {word: switched[word] for word in proven}


def _correct_english(word: str, neighbours: Sequence[str], evidence: _Evidence) -> str | None:
    if len(word) < 4 or not word[1:].islower() or word.lower() in STOP_WORDS or _is_english(word):
        return None
    corrections = english_corrections(word.lower())
    if not evidence.lacks(word) or not evidence.fetch(corrections):
        return None
    # The passages may have another form of the word, but a stem alone would also accept "refunde".
    seen = set(re.findall("[a-z]+", evidence.text))
    found = corrections & seen or {
        spelling for spelling in _dictionary().known(corrections) if evidence.has_seen(spelling)
    }
    # A short word, or a name, is often one letter from another by chance.
    is_convincing = len(word) > 4 and not (word.istitle() and neighbours)
    correction = _likeliest(found, found if is_convincing else (), neighbours, evidence)
    return correction.title() if correction and word.istitle() else correction


def _correct_korean(word: str, neighbours: Sequence[str], is_keywords: bool, evidence: _Evidence) -> str | None:
    if len(word) < 2 or not re.search("[가-힣]", word):
        return None
    for stem in _stems(word):
        corrections = {other for other in korean_corrections(stem) if _is_other_word(other, stem)}
        convincing = {other for other in corrections if _is_convincing(other, stem)}
        if convincing and (is_keywords or _is_malformed(stem)):
            evidence.fetch(convincing)
        found = {correction for correction in corrections if correction in evidence.text}
        if correction := _likeliest(found, convincing, neighbours, evidence):
            return correction + word.removeprefix(stem) if evidence.lacks(word) else None
    return None


def _likeliest(
    found: Iterable[str], convincing: Collection[str], neighbours: Sequence[str], evidence: _Evidence
) -> str | None:
    """Chooses among the corrections that the passages hold. One that is not convincing must stand near a neighbour."""
    support = {}
    for correction in sorted(found):
        times_near = evidence.count_near(correction, neighbours)
        if times_near or correction in convincing:
            support[correction] = (times_near, evidence.text.count(correction))
    return max(support, key=lambda correction: support[correction], default=None)


def _is_convincing(correction: str, typed: str) -> bool:
    """No Korean dictionary is at hand, so this tells by its form whether the typed word is unlikely to be one."""
    syllables = min(len(correction), max(len(_stems(typed)[-1]), len(_stems(correction)[-1])))
    if _is_malformed(typed) or syllables >= _DISTINCTIVE_SYLLABLES:
        return True
    # One syllable that no Hanja has, in a word that is otherwise Sino-Korean: 상여굼 for 상여금.
    return len(typed) == len(correction) > 2 and is_sino_korean(correction) and not is_sino_korean(typed)


def _stems(word: str) -> list[str]:
    """The word, and what is left of it without each possible ending, longest first."""
    return [word[:end] for end in range(len(word), 1, -1) if ENDING.fullmatch(word, end)] or [word]


def _is_other_word(correction: str, typed: str) -> bool:
    """Whether a correction is worth making. 한국의 → 한국이, 합니까 → 합니다, 보낼 → 보내 and 쪽의 → 목의 are not."""
    if len(correction) < 2:
        return False
    if _is_malformed(typed):
        return True
    if typed.endswith(("줘", "봐", "돼")):
        return False  # a spoken verb such as 알려줘, which documents never write
    is_same_noun = _stems(typed)[-1] in _stems(correction)
    is_same_verb = typed[:-1] == correction[:-1] and {typed[-1], correction[-1]} <= set("다나까요죠")
    drops_verb_ending = to_keys(typed) in (to_keys(f"{correction}ㄴ"), to_keys(f"{correction}ㄹ"))
    changes_one_syllable_noun = ENDING.fullmatch(typed, 1) and correction.endswith(typed[1:])
    return not (is_same_noun or is_same_verb or drops_verb_ending or changes_one_syllable_noun)


def _is_malformed(word: str) -> bool:
    """Whether it has a single jamo, or a syllable so rare that EUC-KR needs more than its usual two bytes for it."""
    return bool(_SINGLE_JAMO.search(word)) or len(word.encode("euc_kr")) > 2 * len(word)


def _is_english(word: str) -> bool:
    return word in _dictionary()


@cache
def _dictionary() -> "SpellChecker":
    from spellchecker import SpellChecker

    return SpellChecker(language="en")
