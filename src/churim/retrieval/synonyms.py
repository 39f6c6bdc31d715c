"""A team's synonyms and abbreviations. They change the question, so the index never needs to know them."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path

from churim.core.errors import InputError
from churim.documents.decoding import read_text
from churim.text.words import ENDING, STOP_WORDS, normalize

_MAX_FILE_BYTES = 1 << 20
_MAX_PHRASE_CHARACTERS = 100
_MAX_SYNONYMS = 20  # of one phrase
_MAX_EXPANDED_PHRASES = 20  # in one question

_COMMENT = re.compile(r"(?:^|\s)(?:#|//).*|^sep=.$")
_ARROW = re.compile(r"-+>|=+>|→|⇒")
_SEPARATOR = re.compile(r"[,;|\t=:、()\[\]]|\s[-–—/]\s|↔")
_LIST_MARKER = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s")
_WORD_START = re.compile(r"(?<![가-힣])[가-힣]|(?<![A-Za-z\d])[^\W_가-힣]")
_ENGLISH_WORD_END = re.compile(r"s?(?![A-Za-z\d+#])")
_PARTICLE_FORMS = [
    ("은", "는"),
    ("이", "가"),
    ("을", "를"),
    ("과", "와"),
    ("으로", "로"),
    ("이랑", "랑"),
    ("이란", "란"),
]
_FINAL_RIEUL = "\u11af"  # ㄹ takes 로, as a vowel does


@dataclass(frozen=True)
class _Match:
    start: int
    end: int
    word_end: int  # after its particles
    synonyms: list[str]


class Synonyms:
    """Phrases, each with the others that mean the same.

    Attributes:
        text: All phrases, one on each line. They are no typos, whether or not a document has them.
    """

    def __init__(self, file_text: str = "") -> None:
        """Parses a synonyms file.

        Args:
            file_text: One group on each line: "법카, 법인카드" works both ways, and "육휴 -> 육아휴직" one way.
        """
        self._synonyms: dict[str, list[str]] = {}
        phrases = []
        for number, line in enumerate(normalize(file_text).splitlines(), 1):
            line = _LIST_MARKER.sub("", _COMMENT.sub("", line))
            sides = [_phrases(side) for side in _ARROW.split(line.replace("<->", ",").replace("<=>", ","))]
            group = [phrase for side in sides for phrase in side]
            if not group:
                continue
            if len(group) < 2 or len(sides) > 2 or not all(sides):
                raise InputError(f"line {number} must be like “법카, 법인카드” or “육휴 -> 육아휴직”, or begin with #")
            if max(map(len, group)) > _MAX_PHRASE_CHARACTERS:
                raise InputError(f"line {number} has a phrase of more than {_MAX_PHRASE_CHARACTERS} characters")
            for phrase in sides[0]:
                if len(self._add(phrase, sides[-1])) > _MAX_SYNONYMS:
                    raise InputError(f"line {number} gives {phrase!r} more than {_MAX_SYNONYMS} synonyms")
            phrases += group
        self.text = "\n".join(phrases)
        self._longest = max(map(len, phrases), default=0)

    def expand(self, question: str) -> str:
        """Returns a question with all synonyms added, to find out which of them the documents use.

        Args:
            question: In NFC.
        """
        return self._rewrite(question, is_used=lambda phrase: True)

    def choose(self, question: str, passages: Sequence[str]) -> str:
        """Returns a question with the synonyms that the passages use, in the place of a phrase that they do not use.

        A reranker reads 법인카드 한도 far better than 법카 한도, with or without the synonym beside it.

        Args:
            question: In NFC.
            passages: The texts of the best passages for the expanded question.
        """
        if not any(self._find(question)):
            return question
        text = normalize("\n".join(passages)).casefold()
        return self._rewrite(question, is_used=lambda phrase: bool(_pattern(phrase).search(text)))

    def _add(self, phrase: str, group: Sequence[str]) -> list[str]:
        synonyms = self._synonyms.setdefault(_key(phrase), [])
        synonyms += [other for other in group if _key(other) != _key(phrase) and other not in synonyms]
        return synonyms

    def _rewrite(self, question: str, is_used: Callable[[str], bool]) -> str:
        matches = list(islice(self._find(question), _MAX_EXPANDED_PHRASES))
        typed = question.casefold()
        for match in reversed(matches):
            phrase = question[match.start : match.end]
            ending = question[match.end : match.word_end]
            synonyms = [synonym for synonym in match.synonyms if not _pattern(synonym).search(typed)]
            used = [spelling for spelling in (phrase, *synonyms) if is_used(spelling)]
            # Passages in another language use none of them, and the models may know any.
            first, *others = used or (phrase, *synonyms)
            if first != phrase:
                ending = _agreeing(ending, first)
            in_brackets = f" ({', '.join(others)})" if others else ""
            question = question[: match.start] + first + ending + in_brackets + question[match.word_end :]
        return question

    def _find(self, question: str) -> Iterator[_Match]:
        """Yields the longest phrase at the start of each word."""
        position = 0
        while self._synonyms and (word := _WORD_START.search(question, position)):
            position = word.end()
            # Twice the length leaves room for spaces that the file does not have.
            for end in range(min(word.start() + 2 * self._longest, len(question)), word.start(), -1):
                phrase = question[word.start() : end]
                synonyms = None if phrase[-1].isspace() else self._synonyms.get(_key(phrase))
                if synonyms and (word_end := _word_end(question, phrase, end)):
                    yield _Match(word.start(), end, word_end, synonyms)
                    position = word_end
                    break


def load_synonyms(path: Path | str) -> Synonyms:
    """Returns the synonyms in a file, which is read again only when it has changed.

    Args:
        path: A text file.
    """
    try:
        status = Path(path).stat()
    except OSError as error:
        raise InputError(f"Cannot read the synonyms in {path}: {error.strerror}.") from error
    if status.st_size > _MAX_FILE_BYTES:
        raise InputError(f"Cannot read the synonyms in {path}: it is larger than {_MAX_FILE_BYTES >> 20} MB.")
    return _load(Path(path), (status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns))


@lru_cache(maxsize=4)
def _load(path: Path, version: object) -> Synonyms:
    text = read_text(path)
    try:
        return Synonyms(text)
    except InputError as error:
        raise InputError(f"Cannot read the synonyms in {path}: {error}.") from error


def _phrases(line: str) -> list[str]:
    phrases = (" ".join(cell.split()).strip("\"'“”‘’{} ") for cell in _SEPARATOR.split(line))
    return [phrase for phrase in phrases if any(map(str.isalnum, phrase))]


def _key(phrase: str) -> str:
    """Case and spaces do not count, except that IT is not "it"."""
    joined = "".join(phrase.split())
    return joined if joined.lower() in STOP_WORDS else joined.casefold()


def _word_end(question: str, phrase: str, end: int) -> int | None:
    """Where the word ends that a phrase opens, or `None` if the phrase is only the first letters of another word."""
    if not _is_syllable(phrase[-1]):
        plural = _ENGLISH_WORD_END.match(question, end)
        if plural is None:
            return None
        return plural.end() + len(_rest_of_word(question, plural.end()))
    rest = _rest_of_word(question, end)
    is_compound = len(phrase) > 1 and len(rest) > 1 and " " not in phrase  # 법카사용
    return end + len(rest) if is_compound or ENDING.fullmatch(rest) else None


def _agreeing(ending: str, noun: str) -> str:
    """Returns the form of a particle that follows a noun: 육휴는, but 육아휴직은."""
    if not _is_syllable(noun[-1]):
        return ending
    final = unicodedata.normalize("NFD", noun[-1])[2:]
    for after_consonant, after_vowel in _PARTICLE_FORMS:
        if ending in (after_consonant, after_vowel):
            is_like_vowel = not final or (final == _FINAL_RIEUL and after_vowel == "로")
            return after_vowel if is_like_vowel else after_consonant
    return ending


def _rest_of_word(question: str, position: int) -> str:
    return "".join(takewhile(_is_syllable, question[position:]))


def _is_syllable(character: str) -> bool:
    return "가" <= character <= "힣"


def _pattern(phrase: str) -> re.Pattern[str]:
    """Finds a phrase in lower-case text, however it is spaced, but not inside an English word."""
    letters = r"\s?".join(map(re.escape, "".join(phrase.casefold().split())))
    return re.compile(f"(?<![a-z]){letters}s?(?![a-z])" if phrase.isascii() else letters)
