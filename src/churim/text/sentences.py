"""Where text may be cut, and roughly how many tokens it holds."""

import re

import numpy as np
from numpy.typing import NDArray

# A full stop after a number ends a list marker or a Korean date (2026. 3. 1.) as often as a sentence.
SENTENCE_END = re.compile(r"(?<![0-9])[.!?][\"'”’)\]]*(?=\s)|(?<=[0-9])\.(?=\s+[A-Z])|[。！？]")
PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n|\n(?=#{1,6} )")
LINE_END = re.compile(r"\n")

# Tokens per character in a multilingual vocabulary.
_ASCII_COST = np.array([0.27 if c.isalpha() else 0.5 if c.isdigit() else 0.1 if c.isspace() else 0.8 for c in
                        map(chr, range(128))], np.float32)  # fmt: skip
_ALPHABET_COST, _SYLLABLE_COST = 0.3, 0.72


def token_costs(text: str) -> NDArray[np.float32]:
    """An estimate for each character. It needs no model, so passages stay the same when the models change."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    costs = np.where(codes < 0x1100, np.float32(_ALPHABET_COST), np.float32(_SYLLABLE_COST))
    costs[codes < 128] = _ASCII_COST[codes[codes < 128]]
    costs[(codes > 0x1160) & (codes < 0x1200)] = 0  # the vowel and final of a decomposed syllable
    return costs


def estimate_tokens(text: str) -> int:
    return round(float(token_costs(text).sum()))
