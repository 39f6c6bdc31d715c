"""Near-duplicate passages, by the Jaccard similarity of their character shingles."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from churim.core.unicode import canonical
from churim.text.language import NEGATION, NUMBER

_MIN_SIMILARITY = 0.9
_SHINGLE_LENGTH = 5
_SIGNED_NAME = re.compile(r"[a-z][+#]+")  # C++, C# and the grade A+, whose signs the shingles leave out


@dataclass(frozen=True)
class _Sketch:
    shingles: NDArray[np.int64]  # their hashes, each once
    facts: tuple[str, ...]


def near_duplicates(first: str, second: str) -> bool:
    """Tells whether two texts are 90% alike.

    Texts that differ in a number, a negation or a name such as C++ never are, since that may be the answer.

    Args:
        first: One text.
        second: The other.
    """
    return _are_alike(_sketch(first), _sketch(second))


class DuplicateFinder:
    """A set of texts in which a near-duplicate is found without comparing all of them.

    A text's shingles are hashed into more buckets than a near-duplicate can differ by. By the pigeonhole principle
    the two then agree on a whole bucket, so only texts that share a bucket are compared, and none is missed.
    """

    def __init__(self) -> None:
        """Starts empty."""
        self._sketches: dict[int, _Sketch] = {}
        self._keys_by_signature: defaultdict[int, list[int]] = defaultdict(list)

    def add(self, key: int, text: str) -> None:
        """Adds a text.

        Args:
            key: Its name for `remove`.
            text: The text.
        """
        sketch = _sketch(text)
        self._sketches[key] = sketch
        for signature in _signatures(sketch, _bucket_count(len(sketch.shingles))):
            self._keys_by_signature[signature].append(key)

    def remove(self, key: int) -> None:
        """Removes a text.

        Args:
            key: As it was given to `add`.
        """
        del self._sketches[key]

    def has_duplicate(self, text: str) -> bool:
        """Tells whether the set holds a near-duplicate of a text.

        Args:
            text: The text.
        """
        sketch = _sketch(text)
        fewest_shingles = math.floor(len(sketch.shingles) * _MIN_SIMILARITY)
        most_shingles = math.ceil(len(sketch.shingles) / _MIN_SIMILARITY)
        keys: set[int] = set()
        for buckets in {_bucket_count(fewest_shingles), _bucket_count(most_shingles)}:
            for signature in _signatures(sketch, buckets):
                keys.update(self._keys_by_signature.get(signature, ()))
        return any(_are_alike(sketch, self._sketches[key]) for key in keys if key in self._sketches)


@lru_cache(maxsize=256)
def _sketch(text: str) -> _Sketch:
    text = canonical(text).casefold()
    letters = "".join(filter(str.isalnum, text))
    shingles = {letters[start : start + _SHINGLE_LENGTH] for start in range(len(letters) - _SHINGLE_LENGTH + 1)}
    if letters and not shingles:
        shingles = {letters}
    facts = (*NUMBER.findall(text), *NEGATION.findall(text), *_SIGNED_NAME.findall(text))
    return _Sketch(np.fromiter(map(hash, shingles), np.int64), facts)


def _are_alike(first: _Sketch, second: _Sketch) -> bool:
    if first.facts != second.facts:
        return False
    shared = len(np.intersect1d(first.shingles, second.shingles, assume_unique=True))
    union = len(first.shingles) + len(second.shingles) - shared
    return shared > 0 and shared >= _MIN_SIMILARITY * union


def _bucket_count(shingles: int) -> int:
    """The least power of two above the number of shingles by which a near-duplicate can differ."""
    most_differences = math.ceil(shingles / _MIN_SIMILARITY) - shingles
    return 1 << most_differences.bit_length()


def _signatures(sketch: _Sketch, buckets: int) -> list[int]:
    """One number for each bucket, which is the same for texts with the same facts and the same shingles in it."""
    if not len(sketch.shingles):
        return []
    checksums = np.arange(buckets) ^ hash((sketch.facts, buckets))
    np.add.at(checksums, sketch.shingles % buckets, sketch.shingles)
    signatures: list[int] = checksums.tolist()
    return signatures
