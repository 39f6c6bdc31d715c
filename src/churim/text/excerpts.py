"""Excerpts: the sentences of a text that share the most search terms with a question."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from churim.core.records import Span
from churim.text.sentences import LINE_END, SENTENCE_END, estimate_tokens, token_costs
from churim.text.terms import terms

_MAX_SENTENCE_CHARACTERS = 400


def closest_sentence(query: str, text: str, within: Sequence[Span] = ()) -> Span:
    """Returns the sentence that shares the most terms with a question, or `(0, 0)` for a blank text.

    Args:
        query: The question.
        text: The text.
        within: The ranges of the text to look in. Default: all of it.
    """
    sentences = _sentences_by_overlap(query, text, within or [(0, len(text))])
    return sentences[0] if sentences else (0, 0)


def excerpt(query: str, text: str, tokens: int) -> tuple[str, tuple[Span, ...]]:
    """Shortens a text to the sentences that share the most terms with a question.

    Args:
        query: The question.
        text: The text.
        tokens: About how long the excerpt may be.

    Returns:
        The sentences in the text's order, with "…" for each gap, and their ranges in the text.
    """
    if estimate_tokens(text) <= tokens:
        return text, ((0, len(text)),)
    chosen: list[Span] = []
    tokens_left = tokens
    for start, end in _sentences_by_overlap(query, text, [(0, len(text))]):
        sentence = text[start:end]
        cost = estimate_tokens(sentence)
        if cost > tokens_left:
            if not chosen:
                chosen.append((start, start + len(opening(sentence, tokens_left))))
            break
        chosen.append((start, end))
        tokens_left -= cost
    spans = _join_neighbours(text, sorted(chosen))
    return " … ".join(text[start:end].strip() for start, end in spans), tuple(spans)


def opening(text: str, tokens: int) -> str:
    """Returns the beginning of a text.

    Args:
        text: The text.
        tokens: About how long the beginning may be.
    """
    running_total = token_costs(text).cumsum(dtype=float)
    return text[: running_total.searchsorted(tokens, "right")]


def _sentences_by_overlap(query: str, text: str, within: Sequence[Span]) -> list[Span]:
    query_terms = set(terms(query))

    def overlap(sentence: Span) -> int:
        start, end = sentence
        return len(query_terms.intersection(terms(text[start:end])))

    return sorted(_sentences(text, within), key=overlap, reverse=True)


def _sentences(text: str, within: Sequence[Span]) -> Iterator[Span]:
    """Yields sentences and lines that are not blank, the very long ones in pieces."""
    for range_start, range_end in within:
        boundaries = {range_start, range_end}
        for pattern in (SENTENCE_END, LINE_END):
            boundaries.update(match.end() for match in pattern.finditer(text, range_start, range_end))
        for sentence_start, sentence_end in pairwise(sorted(boundaries)):
            for start in range(sentence_start, sentence_end, _MAX_SENTENCE_CHARACTERS):
                end = min(start + _MAX_SENTENCE_CHARACTERS, sentence_end)
                if text[start:end].strip():
                    yield start, end


def _join_neighbours(text: str, spans: Sequence[Span]) -> list[Span]:
    """Joins sorted spans that only white space separates."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and not text[joined[-1][1] : start].strip():
            start, _ = joined.pop()
        joined.append((start, end))
    return joined
