"""The analyzer: the search terms of passages and of questions, for BM25."""

import re
from collections.abc import Sequence
from typing import Literal

from churim.text.notations import find_notations, is_article
from churim.text.words import (
    acronym_terms,
    letter_spaced_terms,
    lower_case_acronym_terms,
    morpheme_terms,
    normalize,
    word_terms,
)

Analyzer = Literal["bigram", "kiwi"]
ANALYZER_VERSION = 2  # version 1 had the terms of words alone, and no readings of Hanja

# C++, C# and F#, which are not C or F.
_SIGNED_LETTER = re.compile(r"(?<![a-z\d])[a-z](?:\+\+|#)(?![a-z+#])")
_IN_HEADING = "#"  # marks the term of an article that the passage is part of, and does not merely cite
_HEADING_REPEATS = 3  # so that BM25 does not prefer a short article that cites it to a long one that it heads


def terms(text: str, analyzer: Analyzer = "bigram", headings: Sequence[str] = ()) -> list[str]:
    """Returns a passage's search terms: those of its words, and of its dates, articles and amounts.

    Args:
        text: The passage, with its title and headings.
        analyzer: "kiwi" adds Korean morphemes.
        headings: The headings above the passage. One that opens with an article's number gives a further term.
    """
    text = normalize(text)
    lower_case = text.casefold()
    found = _plain_terms(lower_case) + letter_spaced_terms(text)
    found += acronym_terms(text)
    as_written = set(found)
    for notation in find_notations(lower_case):
        found += [term for term in notation.terms if term not in as_written]
        if lower_case.startswith("원", notation.end) and "원" not in as_written:
            found.append("원")  # a word of its own in 3,000,000원, so also in 300만원
    for heading in headings:
        found += heading_terms(heading) * _HEADING_REPEATS
    if analyzer == "kiwi":
        found += morpheme_terms(lower_case)
    return found


def query_terms(question: str, analyzer: Analyzer = "bigram", version: int = ANALYZER_VERSION) -> list[str]:
    """Returns a question's distinct search terms.

    A date, an article or an amount gives the same terms however it is typed. Those of its spelling are left out, or
    300만원 would match 500만원 as well as it matches 3,000,000원.

    Args:
        question: The question.
        analyzer: The one that made the index.
        version: The version of it that made the index.
    """
    question = normalize(question)
    lower_case = question.casefold()
    found: list[str] = []
    other_words = ""
    position = 0
    for notation in find_notations(lower_case):
        found += notation.terms
        found += [_IN_HEADING + term for term in notation.terms if is_article(term)]
        if notation.is_certain:
            found += _distinctive_figures(notation.amount)
            other_words += lower_case[position : notation.start] + " "
            position = notation.end
    other_words += lower_case[position:]

    found += _plain_terms(other_words) + letter_spaced_terms(other_words)
    found += [*acronym_terms(question), *lower_case_acronym_terms(lower_case)]
    if version == 1:
        found += word_terms(lower_case)
    if analyzer == "kiwi":
        found += morpheme_terms(lower_case)
    return list(dict.fromkeys(found))


def content_words(text: str) -> int:
    """Counts the words that give a search term, which measures a question's length alike in Korean and English.

    Args:
        text: The question.
    """
    return sum(bool(word_terms(word)) for word in normalize(text).casefold().split())


def _plain_terms(lower_case: str) -> list[str]:
    if "++" not in lower_case and "#" not in lower_case:
        return word_terms(lower_case)
    return word_terms(_SIGNED_LETTER.sub(" ", lower_case)) + _SIGNED_LETTER.findall(lower_case)


def _distinctive_figures(amount: str) -> list[str]:
    """The 1577 of 1,577 million also finds a table that is "in millions". The 300 of 300만 would find anything."""
    return [figures for figures in re.findall(r"[\d.]+", amount) if len(figures.replace(".", "").strip("0")) >= 3]


def heading_terms(heading: str) -> list[str]:
    """Returns the term for the article or annex that a heading opens, if any. A question that asks for it has it too.

    Args:
        heading: The heading.
    """
    heading = normalize(heading).casefold()
    first = next(find_notations(heading), None)
    if first is None or any(character.isalnum() for character in heading[: first.start]):
        return []
    return [_IN_HEADING + term for term in first.terms if is_article(term)]
