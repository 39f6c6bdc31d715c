"""The search terms of words as they are spelt: stems, syllable bigrams, acronyms and Korean morphemes."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise, product
from typing import Any

import Stemmer

from churim.core.errors import needs_extra
from churim.core.unicode import repair
from churim.text.hanja import readings

# What may follow a noun. Only one-syllable nouns need it for their terms, as bigrams match under any ending.
PARTICLES = (
    "(?:들)?(?:에서|에게|으로|이나|이란|이랑|부터|까지|보다|처럼|마다|하고|[의에로와과랑])?"
    "(?:[은는이가을를도만의]|이다|입니다)?"
)
# What makes a noun a subject, an object or a verb: 휴가를, 신청하나요, 얼마인가요.
ENDING = re.compile(
    f"{PARTICLES}|예요|라[는고]|[라란랑나야]"
    "|(?:[하해했한할함합되돼됐된될됨됩]|인[가지데]|일까|이[에었야라])[가게고기까나냐네는니다던데도든라러려며면서세수야어여였었요은을자죠지]*"
)
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be but by did do does for how if in into is it of on or s such that the their then there "
        "these they this to was were what when where which who why will with",
    )
)

_CJK = "가-힣\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_CJK}]"
_WORD = re.compile(rf"[{_CJK}]+|{_LETTER}+(?:[-‐‑–_./,]{_LETTER}+)*")
_SYLLABLE = re.compile(f"[{_CJK}]")
_PART = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+")
_THOUSANDS_SEPARATOR = re.compile(r",(?<=\d,)(?=\d{3}\b)", re.ASCII)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")
_PARTICLES = re.compile(PARTICLES)
_MAX_TERM_LENGTH = 64

# Two syllables (목 적), or three capitals (M E M O), with nothing but spaces between them.
_LETTER_SPACED = re.compile(rf"\b(?:[{_CJK}](?: +[{_CJK}]\b)+|[A-Z](?: [A-Z]\b){{2,}})")
# IT, A/S, I.T. and R&D, also with a particle attached.
_ACRONYM = re.compile(r"\b(?:[A-Z]{2,3}|[A-Za-z](?:[/.&][A-Za-z]){1,2})\b", re.ASCII)
_LOWER_CASE_ACRONYMS = {"as", "it", "who"}
_ENGLISH_PHRASE = re.compile(r"[a-z]+(?:[ '’,-]+[a-z]+)*")

_stemmer_lock = threading.Lock()
_stemmer = Stemmer.Stemmer("english")


def normalize(text: str) -> str:
    """Returns a text in NFKC, without invisible characters and thousands separators. Its case stays.

    Args:
        text: Any text.
    """
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", repair(text)))
    return _THOUSANDS_SEPARATOR.sub("", visible)


def word_terms(text: str) -> list[str]:
    """Returns syllable bigrams for Korean, Chinese and Japanese, and stems for other words, without stop words.

    Args:
        text: Normalized, and in lower case.
    """
    found: list[str] = []
    for word in _WORD.findall(text):
        found += _cached_terms_of_word(word) if len(word) <= _MAX_TERM_LENGTH else _terms_of_word(word)
    return found


def letter_spaced_terms(text: str) -> list[str]:
    """Returns the terms of words that are written with spaces between their letters, as titles are: 출 장 복 명 서.

    Args:
        text: Normalized.
    """
    return word_terms(" ".join(spaced.replace(" ", "") for spaced in _LETTER_SPACED.findall(text)).casefold())


def acronym_terms(text: str) -> Iterator[str]:
    """Yields, in capitals, the acronyms that would be lost as stop words or single letters: IT, A/S, WHO, R&D.

    Args:
        text: Normalized.
    """
    for match in _ACRONYM.finditer(text):
        letters = re.sub("[/.]", "", match[0])
        if "&" in letters or (letters.lower() in STOP_WORDS and not _is_among_capitals(match)):
            yield letters.upper()


def lower_case_acronym_terms(question: str) -> Iterator[str]:
    """Yields "it", "as" and "who" as acronyms where they cannot be the English word: it팀, the who, it support.

    Args:
        question: Normalized, and in lower case.
    """
    is_korean = bool(_SYLLABLE.search(question))
    for phrase in _ENGLISH_PHRASE.findall(question):
        words = re.findall("[a-z]+", phrase)
        is_keywords = sum(word in STOP_WORDS for word in words) == 1
        for position, word in enumerate(words):
            if word not in _LOWER_CASE_ACRONYMS:
                continue
            follows_article = position > 0 and words[position - 1] in ("the", "an", "our")
            opens_keywords = position == 0 and is_keywords and (word == "it" or is_korean)
            if len(words) == 1 or follows_article or opens_keywords:
                yield word.upper()


def morpheme_terms(text: str) -> list[str]:
    """Returns Kiwi's content morphemes, marked so that they do not count as bigrams.

    Args:
        text: Normalized, and in lower case.
    """
    if not re.search("[가-힣]", text):
        return []
    content = ("NNG", "NNP", "NR", "VV", "VA", "XR")
    return ["_" + token.form.replace(" ", "") for token in _kiwi().tokenize(text) if token.tag.startswith(content)]


def _terms_of_word(word: str) -> tuple[str, ...]:
    return _syllable_terms(word) if _SYLLABLE.match(word) else _stems(word)


_cached_terms_of_word = lru_cache(maxsize=1 << 16)(_terms_of_word)


def _syllable_terms(word: str) -> tuple[str, ...]:
    """Hanja give the bigrams of their readings too, so that 保證金 and 보증금 find each other."""
    found = list(dict.fromkeys([word[0], *readings(word[0])])) if _PARTICLES.fullmatch(word, 1) else []
    for first, second in pairwise(word):
        found.append(first + second)
        if first < "가" or second < "가":
            found += [
                one + other
                for one, other in product(readings(first), readings(second))
                if one + other != first + second
            ]
    return tuple(found)


def _stems(word: str) -> tuple[str, ...]:
    """A compound gives its parts and their join, so that XR-200, XR200 and XR 200 find each other."""
    parts = _PART.findall(word)
    if len(parts) > 1:
        parts.append("".join(parts))
    with _stemmer_lock:
        return tuple(_stemmer.stemWord(part)[:_MAX_TERM_LENGTH] for part in parts if part not in STOP_WORDS)


def _is_among_capitals(word: re.Match[str]) -> bool:
    """In TERMS OF USE, capitals say nothing."""
    before = word.string[max(word.start() - 3, 0) : word.start()]
    after = word.string[word.end() : word.end() + 3]
    return bool(re.fullmatch("[A-Z]{2} ", before) and re.fullmatch(" [A-Z]{2}", after))


@cache
def _kiwi() -> Any:
    with needs_extra("kiwi", "The kiwi analyzer"):
        from kiwipiepy import Kiwi
    return Kiwi(num_workers=1)
