"""Where text may be cut, and roughly how many tokens it holds."""

import re

import numpy as np
from numpy.typing import NDArray

# A full stop after a number ends a list marker or a Korean date (2026. 3. 1.) as often as a sentence.
SENTENCE_END = re.compile(
    r"[.!?。！？]"  # first, since a pattern that begins with its character is found several times faster
    r"(?:(?<=[。！？])|(?<![0-9].)[\"'”’)\]]*(?=\s)|(?<=[0-9]\.)(?=\s+[A-Z]))"
)
PARAGRAPH_END = re.compile(r"\n[ \t\r]*\n|\n(?=#{1,6} )")
LINE_END = re.compile(r"\n")


def _ascii_cost(character: str) -> float:
    if character.isalpha():
        return 0.27
    if character.isdigit():
        return 0.5
    if character.isspace():
        return 0.1
    return 0.8


# Tokens per character in a multilingual vocabulary.
_ASCII_COSTS = np.array([_ascii_cost(chr(code)) for code in range(128)], np.float32)
_ALPHABET_COST = np.float32(0.3)
_SYLLABLE_COST = np.float32(0.72)
_FIRST_JAMO = 0x1100  # the alphabets lie below it; Hangul, kana and Hanja from here on


def token_costs(text: str) -> NDArray[np.float32]:
    """Estimates the tokens that each character takes, without a model, so that passages stay when models change.

    Args:
        text: The text.
    """
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    costs = np.where(codes < _FIRST_JAMO, _ALPHABET_COST, _SYLLABLE_COST)
    is_ascii = codes < 128
    costs[is_ascii] = _ASCII_COSTS[codes[is_ascii]]
    costs[(codes > 0x1160) & (codes < 0x1200)] = 0  # the vowel and final of a decomposed syllable
    return costs


def estimate_tokens(text: str) -> int:
    """Estimates how many tokens a text takes.

    Args:
        text: The text.
    """
    return round(float(token_costs(text).sum()))
