"""Cutting a document into passages of similar size."""

import math
import re

import numpy as np

from churim.core.records import Span
from churim.text.sentences import LINE_END, PARAGRAPH_END, SENTENCE_END, token_costs

SPLITTER_VERSION = 1
MAX_TOKENS = 400
_BOUNDARIES = (PARAGRAPH_END, SENTENCE_END, LINE_END, re.compile(r"\s"))


def split_pages(text: str) -> list[tuple[int, int, int | None]]:
    """Passages with their page. Form feeds mark the pages, as `pdftotext` writes them, and no passage crosses one."""
    pages, offset = text.split("\f"), 0
    found: list[tuple[int, int, int | None]] = []
    for number, page in enumerate(pages, 1):
        found += [(offset + start, offset + end, number if len(pages) > 1 else None) for start, end in split(page)]
        offset += len(page) + 1
    return found


def split(text: str) -> list[Span]:
    """Character ranges that hold all of `text` but the white space between them."""
    position = np.concatenate([[0], np.cumsum(token_costs(text), dtype=np.float64)])
    spans, start = [], 0
    while start < len(text):
        left = position[-1] - position[start]
        end = len(text)
        if left > MAX_TOKENS:
            # An equal share of what is left, so that the last passage is no scrap.
            share = left / math.ceil(left / MAX_TOKENS)
            bounds = position[start] + np.array([share / 2, share, min(MAX_TOKENS, left - share / 3)])
            end = _best_cut(text, *map(int, np.searchsorted(position, bounds, side="right") - 1))
        part = text[start:end]
        if part.strip():
            spans.append((end - len(part.lstrip()), start + len(part.rstrip())))
        start = end
    return spans


def _best_cut(text: str, earliest: int, ideal: int, latest: int) -> int:
    for boundary in _BOUNDARIES:
        if ends := [match.end() for match in boundary.finditer(text, earliest, latest)]:
            return min(ends, key=lambda end: abs(end - ideal))
    return ideal
