"""Making text safe and uniform without losing track of what the user wrote."""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SURROGATE = re.compile("[\ud800-\udfff]")
_DECOMPOSED = re.compile("[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?|.[\u0300-\u036f\u3099\u309a\u11a8-\u11c2]+")


def repair(text: str) -> str:
    """Replaces lone surrogates, which no encoder accepts, one character for one.

    Args:
        text: Any text.
    """
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def canonical(value: Any) -> Any:
    """Returns a value in the one Unicode form (NFC) in which it is compared.

    Args:
        value: A string, or a JSON-like value that holds strings. Tuples come back as lists.
    """
    if isinstance(value, str):
        return unicodedata.normalize("NFC", repair(value))
    if isinstance(value, dict):
        return {canonical(str(key)): canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    return value


class Composed:
    """Text with its decomposed characters (NFD Hangul, as macOS writes it) joined, and the way back.

    Attributes:
        text: The composed text.
    """

    def __init__(self, original: str) -> None:
        """Composes a text.

        Args:
            original: The text as the user wrote it.
        """
        self.text = repair(original)
        self._ends: list[int] = []  # where each joined character ends in `text`
        self._removed = [0]  # how many characters were saved before the first one, and up to each
        if not unicodedata.is_normalized("NFC", self.text):
            self.text = _DECOMPOSED.sub(self._compose, self.text)

    def _compose(self, match: re.Match[str]) -> str:
        joined = unicodedata.normalize("NFC", match[0])
        self._removed.append(self._removed[-1] + len(match[0]) - len(joined))
        self._ends.append(match.end() - self._removed[-1])
        return joined

    def original_offsets(self, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns the same positions in the original text.

        Args:
            offsets: Positions in `text`.
        """
        if not self._ends:
            return offsets
        joins_before = np.searchsorted(self._ends, offsets, side="right")
        return offsets + np.array(self._removed, np.int64)[joins_before]
