"""Search terms for BM25. One function serves documents and questions, so both sides always agree."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, Literal

import Stemmer

from churim.core.errors import needs_extra
from churim.core.unicode import repair

Analyzer = Literal["bigram", "kiwi"]
ANALYZER_VERSION = 1

_CJK = "가-힣\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_CJK}]"
_WORD = re.compile(rf"(?P<cjk>[{_CJK}]+)|{_LETTER}+(?:[-‐‑–_./,]{_LETTER}+)*")
_PART = re.compile(r"\d+(?:\.\d+)*|[^\W\d_]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)", re.ASCII)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")
# What may follow a one-syllable noun. Longer nouns need no list, as their bigrams match under any ending.
_PARTICLES = re.compile(
    "(?:들)?(?:에서|에게|으로|이나|이란|이랑|부터|까지|보다|처럼|마다|하고|[의에로와과랑])?(?:[은는이가을를도만의]|이다|입니다)?"
)
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be but by did do does for how if in into is it of on or s such that the their then there "
        "these they this to was were what when where which who why will with",
    )
)
_MAX_TERM_LENGTH = 64
_stemmer_lock = threading.Lock()
_stemmer = Stemmer.Stemmer("english")


def terms(text: str, analyzer: Analyzer = "bigram") -> list[str]:
    """Returns a text's search terms: syllable bigrams for Korean, Chinese and Japanese, and stems for other words.

    Args:
        text: A passage or a question.
        analyzer: "kiwi" adds Korean morphemes.
    """
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", repair(text))).casefold()
    found: list[str] = []
    for match in _WORD.finditer(_THOUSANDS.sub("", text)):
        found += _syllable_terms(match[0]) if match["cjk"] else _word_terms(match[0])
    return found + _morphemes(text) if analyzer == "kiwi" else found


def content_words(text: str) -> int:
    """Counts the words that give a search term, which measures a question's length alike in Korean and English.

    Args:
        text: The question.
    """
    return sum(bool(terms(word)) for word in text.split())


def _syllable_terms(run: str) -> list[str]:
    bigrams = [first + second for first, second in pairwise(run)]
    return [run[0], *bigrams] if _PARTICLES.fullmatch(run, 1) else bigrams


@lru_cache(maxsize=1 << 16)
def _word_terms(word: str) -> tuple[str, ...]:
    """A compound gives its parts and their join, so that XR-200, XR200 and XR 200 find each other."""
    parts = _PART.findall(word)
    kept = [*parts, "".join(parts)] if len(parts) > 1 else parts
    with _stemmer_lock:
        return tuple(_stemmer.stemWord(part)[:_MAX_TERM_LENGTH] for part in kept if part not in _STOP_WORDS)


def _morphemes(text: str) -> list[str]:
    """Kiwi's content morphemes, marked so that they do not count as bigrams."""
    if not re.search("[가-힣]", text):
        return []
    content = ("NNG", "NNP", "NR", "VV", "VA", "XR")
    return ["_" + token.form.replace(" ", "") for token in _kiwi().tokenize(text) if token.tag.startswith(content)]


@cache
def _kiwi() -> Any:
    with needs_extra("kiwi", "The kiwi analyzer"):
        from kiwipiepy import Kiwi
    return Kiwi(num_workers=1)
