"""How far a question names a file: "Adobe's revenue in 2016" names two of the four words of ADOBE_2016_10K.pdf."""

import posixpath
import re
from functools import lru_cache

from churim.core.unicode import canonical

_WORD = re.compile(r"[가-힣]+|[^\W\d_가-힣]+(?:\+\+|#(?![0-9a-z]))?|\d+")  # C, C++ and C# are three words
_MOST_JOINED = 3  # names often run words together, as in AMERICANWATERWORKS or 위임전결기준표
_LONGEST_WORD = 30  # syllables


def named_share(question: str, path: str) -> float:
    """Returns the share of the words in a file's path that a question holds.

    Args:
        question: The question.
        path: The file's path below the indexed folder, or "" for a document that is no file.
    """
    words = set(_words(posixpath.splitext(path)[0]))
    return len(words & possible_names(question)) / len(words) if words else 0.0


@lru_cache(maxsize=256)
def possible_names(question: str) -> frozenset[str]:
    """Returns the words of a name that a question would match: its own, run together, and without their particles.

    Args:
        question: The question.
    """
    names = set(joined_words(question))
    for word in [name for name in names if "가" <= name[0] <= "힣"]:
        names.update(word[:length] for length in range(2, min(len(word), _LONGEST_WORD)))
    return frozenset(names)


def joined_words(question: str) -> list[str]:
    """Returns a question's words, and each run of neighbouring ones as one word.

    Args:
        question: The question.
    """
    words = _words(question)
    lengths = range(1, _MOST_JOINED + 1)
    return ["".join(words[start : start + length]) for start in range(len(words)) for length in lengths]


def _words(text: str) -> list[str]:
    return _WORD.findall(canonical(text).casefold())
