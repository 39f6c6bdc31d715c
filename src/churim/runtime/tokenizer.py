"""Turns text into token ids with offsets, and ids into a model's input."""

import json
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from threading import Lock

import numpy as np
import tokenizers
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.unicode import Composed
from churim.runtime.build_cache import cached_build
from churim.runtime.files import damaged, file_stamp

Ids = NDArray[np.int64]

_MOST_LETTERS_LOST = 0.4


class Tokens:
    """A tokenised text, without special tokens.

    Attributes:
        ids: The tokens' numbers in the vocabulary.
    """

    def __init__(self, ids: Ids, encoding: tokenizers.Encoding, composed: Composed) -> None:
        """Keeps what `offsets` is worked out from, since most drafts never need it.

        Args:
            ids: The tokens' numbers in the vocabulary.
            encoding: What the tokenizer returned.
            composed: The text that it was given.
        """
        self.ids = ids
        self._encoding = encoding
        self._composed = composed
        self._offsets: Ids | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def offsets(self) -> Ids:
        """Each token's start and end, in characters of the text as the user wrote it."""
        if self._offsets is None:
            flat = np.fromiter(chain.from_iterable(self._encoding.offsets), np.int64, 2 * len(self.ids))
            self._offsets = self._composed.original_offsets(flat.reshape(-1, 2))
        return self._offsets


@dataclass(frozen=True)
class ModelInput:
    """One sequence as a model takes it, with its special tokens.

    Attributes:
        ids: The tokens' numbers in the vocabulary.
        types: Their token type ids.
        text: Where the last part lies: of a pair, the text.
    """

    ids: Ids
    types: Ids
    text: slice

    def feed(self, words: NDArray[np.floating]) -> dict[str, NDArray[np.generic]]:
        """Returns the inputs of the compiled graph.

        Args:
            words: The model's word embeddings.
        """
        return {"words": words.take(self.ids, axis=0), "types": self.types}


class _Template:
    """Where a tokenizer puts its special tokens around one text, or around two."""

    def __init__(self, example: tokenizers.Encoding) -> None:
        self.overhead: int = sum(example.special_tokens_mask)
        self._segments: list[int | Ids] = []  # the number of a part, or a special token
        types = []
        previous_part = None
        for token, token_type, part in zip(example.ids, example.type_ids, example.sequence_ids, strict=True):
            if part is None or part != previous_part:  # the example's text may have several tokens
                self._segments.append(np.array([token]) if part is None else part)
                types.append(token_type)
            previous_part = part
        self._types = np.array(types, np.int64)
        self._last_part = max(place for place, segment in enumerate(self._segments) if isinstance(segment, int))

    def fill(self, parts: Sequence[Ids]) -> ModelInput:
        segments = [parts[segment] if isinstance(segment, int) else segment for segment in self._segments]
        lengths = [len(segment) for segment in segments]
        start = sum(lengths[: self._last_part])
        return ModelInput(np.concatenate(segments), self._types.repeat(lengths), slice(start, start + len(parts[-1])))


class Tokenizer:
    """A model's tokenizer. It is never reconfigured after loading, so threads can share it.

    Attributes:
        size: How many tokens the vocabulary has.
        unknown: The id of the unknown token, or -1.
        commonest: The id of "the", near which a vocabulary that is sorted by frequency begins.
        control_tokens: How the special tokens are spelt.
        pair_overhead: How many special tokens surround a pair.
        single_overhead: How many surround one text.
    """

    def __init__(self, definition: bytes) -> None:
        """Loads the vocabulary.

        Args:
            definition: The content of a `tokenizer.json`.
        """
        self._inner = tokenizers.Tokenizer.from_buffer(definition)
        self._inner.no_truncation()
        self._inner.no_padding()
        self._inner.encode_special_tokens = True  # "[SEP]" in a document is text
        self.size: int = self._inner.get_vocab_size(with_added_tokens=False)

        added = self._inner.get_added_tokens_decoder().items()
        self.unknown = next((number for number, token in added if "unk" in token.content.lower()), -1)
        self.control_tokens: list[str] = [token.content for _, token in added if token.special]
        self._is_control = np.zeros(max([self.size, *(number + 1 for number, _ in added)]), bool)
        self._is_control[[number for number, token in added if token.special and number != self.unknown]] = True

        self._pair_template = _Template(self._inner.encode("a", "a"))
        self._single_template = _Template(self._inner.encode("a"))
        self.pair_overhead = self._pair_template.overhead
        self.single_overhead = self._single_template.overhead
        self.commonest = int(self.encode("the").ids[0])

    def encode(self, text: str) -> Tokens:
        """Tokenises a text. No text yields a special token.

        Args:
            text: Any text, also with decomposed Hangul or lone surrogates.
        """
        composed = Composed(text)
        # Only the batch call releases the interpreter lock.
        [encoding] = self._inner.encode_batch([composed.text], add_special_tokens=False)
        ids = np.array(encoding.ids, np.int64)
        # A unigram vocabulary also holds "</s>" as an ordinary piece.
        ids[self._is_control[ids]] = max(self.unknown, 0)
        return Tokens(ids, encoding, composed)

    def decode(self, ids: Ids) -> str:
        """Turns tokens back into text.

        Args:
            ids: The tokens.
        """
        return str(self._inner.decode(ids.tolist()))

    def piece(self, number: int) -> str:
        """Spells one token, without the mark for a word's start.

        Args:
            number: The token's id.
        """
        return str(self._inner.id_to_token(number) or "").lstrip("▁Ġ")

    def can_read(self, text: str) -> bool:
        """Tells whether most letters survive tokenising. An English vocabulary breaks Hangul into jamo, or drops it.

        Args:
            text: A short sample.
        """
        if text.isascii():
            return True
        letters = [letter for letter in unicodedata.normalize("NFKC", text).casefold() if letter.isalpha()]
        surviving = set(self.decode(self.encode(text).ids).casefold())
        lost = [letter for letter in letters if not letter.isascii() and letter not in surviving]
        return len(lost) <= _MOST_LETTERS_LOST * len(letters)

    def assemble(self, *parts: Ids) -> ModelInput:
        """Wraps tokens in the model's special tokens.

        Args:
            parts: One text, or a query and a text.
        """
        template = self._pair_template if len(parts) == 2 else self._single_template
        return template.fill(parts)


def load_tokenizer(path: Path) -> Tokenizer:
    """Loads a tokenizer. A multilingual vocabulary takes a second and 300 MB, so models with the same one share it.

    Args:
        path: A `tokenizer.json`.
    """

    def write_content_hash(folder: Path) -> None:
        definition = json.loads(path.read_bytes()) | {"truncation": None, "padding": None}
        (folder / "name").write_text(digest(definition))

    try:
        folder = cached_build(digest(*file_stamp(path)), write_content_hash)
        return _shared_tokenizer((folder / "name").read_text(), path)
    except OSError:
        raise
    except Exception as error:  # the library raises nothing narrower
        raise damaged(path, error) from error


@cached(LRUCache(4), key=lambda content_hash, _: content_hash, lock=Lock())
def _shared_tokenizer(content_hash: str, path: Path) -> Tokenizer:
    return Tokenizer(path.read_bytes())
