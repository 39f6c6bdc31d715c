"""The sentences of a text that share most with a question. No model is needed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from churim.core.records import Span
from churim.text.sentences import LINE_END, SENTENCE_END, estimate_tokens, token_costs
from churim.text.terms import terms

_LONGEST_SENTENCE = 400  # characters


def closest_sentence(query: str, text: str, within: Sequence[Span] = ()) -> Span:
    return next(iter(_by_closeness(query, text, within or [(0, len(text))])), (0, 0))


def excerpt(query: str, text: str, tokens: int) -> tuple[str, tuple[Span, ...]]:
    """At most about `tokens` of the text in its own order, and where they lie."""
    if estimate_tokens(text) <= tokens:
        return text, ((0, len(text)),)
    chosen: list[Span] = []
    for start, end in _by_closeness(query, text, [(0, len(text))]):
        if (cost := estimate_tokens(text[start:end])) > tokens:
            chosen = chosen or [(start, start + len(opening(text[start:end], tokens)))]
            break
        chosen.append((start, end))
        tokens -= cost
    spans: list[Span] = []
    for start, end in sorted(chosen):
        spans.append((spans.pop()[0] if spans and not text[spans[-1][1] : start].strip() else start, end))
    return " … ".join(text[start:end].strip() for start, end in spans), tuple(spans)


def opening(text: str, tokens: int) -> str:
    return text[: np.searchsorted(np.cumsum(token_costs(text), dtype=np.float64), tokens, "right")]


def _by_closeness(query: str, text: str, within: Sequence[Span]) -> list[Span]:
    wanted = set(terms(query))
    return sorted(_sentences(text, within), key=lambda own: -len(wanted.intersection(terms(text[own[0] : own[1]]))))


def _sentences(text: str, within: Sequence[Span]) -> Iterator[Span]:
    for start, end in within:
        ends = (match.end() for pattern in (SENTENCE_END, LINE_END) for match in pattern.finditer(text, start, end))
        for first, last in pairwise(sorted({start, *ends, end})):
            cuts = [*range(first, last, _LONGEST_SENTENCE), last]
            yield from (span for span in pairwise(cuts) if text[span[0] : span[1]].strip())
