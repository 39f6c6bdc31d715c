"""Turns text into token ids with offsets, and ids into a model's input."""

import json
import unicodedata
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Tokens:
    """A tokenised text, without special tokens.

    Attributes:
        ids: The tokens' numbers in the vocabulary.
        offsets: Each token's start and end, in characters of the text as the user wrote it.
    """

    ids: Ids
    offsets: Ids

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class ModelInput:
    """One sequence as a model takes it, with its special tokens.

    Attributes:
        ids: The tokens' numbers in the vocabulary.
        types: Their token type ids.
        in_text: Which tokens belong to the second part of a pair.
    """

    ids: Ids
    types: Ids
    in_text: NDArray[np.bool_]

    def feed(self, words: NDArray[np.floating], early_exit: bool = False) -> dict[str, NDArray[np.generic]]:
        """Returns the inputs of the compiled graph.

        Args:
            words: The model's word embeddings.
            early_exit: Whether the text's tokens stop one layer early, when the query's tokens have read them.
        """
        late = np.flatnonzero(~self.in_text) if early_exit else np.arange(len(self.ids))
        return {"words": words[self.ids].astype(np.float32), "types": self.types, "late": late}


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

        self._pair_template = self._inner.encode("a", "a")
        self._single_template = self._inner.encode("a")
        self.pair_overhead: int = sum(self._pair_template.special_tokens_mask)
        self.single_overhead: int = sum(self._single_template.special_tokens_mask)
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
        offsets = np.array(encoding.offsets, np.int64).reshape(-1, 2)
        return Tokens(ids, composed.original_offsets(offsets))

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
        ids = []
        types = []
        in_text = []
        placed = set()
        for token, token_type, part in zip(template.ids, template.type_ids, template.sequence_ids, strict=True):
            if part is not None and part in placed:  # the template's own text may have several tokens
                continue
            placed.add(part)
            segment = np.array([token]) if part is None else parts[part]
            ids.append(segment)
            types.append(np.full(len(segment), token_type, np.int64))
            in_text.append(np.full(len(segment), part == 1))
        return ModelInput(np.concatenate(ids), np.concatenate(types), np.concatenate(in_text))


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
