"""Text to token ids and offsets, and ids to a model's input."""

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
from churim.core.errors import ModelError
from churim.core.unicode import Composed
from churim.runtime.compiled import cached_build

Ids = NDArray[np.int64]
_MOST_LOST = 0.4


@dataclass(frozen=True)
class Tokens:
    ids: Ids
    offsets: Ids  # [tokens, 2], in characters of the text as the user wrote it

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Input:
    ids: Ids
    types: Ids
    in_text: NDArray[np.bool_]  # which tokens are the second of a pair

    def feed(self, words: NDArray[np.floating], hasty: bool = False) -> dict[str, NDArray[np.generic]]:
        """The graph's inputs. In haste the text's tokens leave one layer early, when the query has read them."""
        late = np.flatnonzero(~self.in_text) if hasty else np.arange(len(self.ids))
        return {"words": words[self.ids].astype(np.float32), "types": self.types, "late": late}


class Tokenizer:
    """Never reconfigured after loading, so threads can share it."""

    def __init__(self, definition: bytes) -> None:
        self._inner = tokenizers.Tokenizer.from_buffer(definition)
        self._inner.no_truncation()
        self._inner.no_padding()
        self._inner.encode_special_tokens = True  # "[SEP]" in a document is text
        added = self._inner.get_added_tokens_decoder().items()
        self.unknown = next((number for number, token in added if "unk" in token.content.lower()), -1)
        self._pair = self._inner.encode("a", "a")
        self._single = self._inner.encode("a")
        self.pair_overhead: int = sum(self._pair.special_tokens_mask)
        self.single_overhead: int = sum(self._single.special_tokens_mask)
        self.size: int = self._inner.get_vocab_size(with_added_tokens=False)
        self._is_control = np.zeros(max([self.size, *(number + 1 for number, _ in added)]), bool)
        self._is_control[[number for number, token in added if token.special and number != self.unknown]] = True
        self.control_tokens: list[str] = [token.content for _, token in added if token.special]
        self.commonest = int(self.encode("the").ids[0])

    def encode(self, text: str) -> Tokens:
        composed = Composed(text)
        # Only the batch call releases the interpreter lock.
        [encoding] = self._inner.encode_batch([composed.text], add_special_tokens=False)
        ids = np.array(encoding.ids, np.int64)
        # A unigram vocabulary also holds "</s>" as an ordinary piece.
        ids[self._is_control[ids]] = max(self.unknown, 0)
        offsets = np.array(encoding.offsets, np.int64).reshape(-1, 2)
        return Tokens(ids, composed.original_offsets(offsets))

    def decode(self, ids: Ids) -> str:
        return str(self._inner.decode(ids.tolist()))

    def piece(self, number: int) -> str:
        return str(self._inner.id_to_token(number) or "").lstrip("▁Ġ")

    def can_read(self, text: str) -> bool:
        """Whether most letters survive tokenising. An English vocabulary breaks Hangul into jamo, or drops it."""
        if text.isascii():
            return True
        letters = [letter for letter in unicodedata.normalize("NFKC", text).casefold() if letter.isalpha()]
        kept = set(self.decode(self.encode(text).ids).casefold())
        return sum(not letter.isascii() and letter not in kept for letter in letters) <= _MOST_LOST * len(letters)

    def assemble(self, *parts: Ids) -> Input:
        """One or two sequences, wrapped in the model's special tokens."""
        template = self._pair if len(parts) == 2 else self._single
        ids, types, in_text, placed = [], [], [], set()
        for token, kind, sequence in zip(template.ids, template.type_ids, template.sequence_ids, strict=True):
            if sequence is None or sequence not in placed:
                placed.add(sequence)
                ids.append(np.array([token]) if sequence is None else parts[sequence])
                types.append(np.full(len(ids[-1]), kind, np.int64))
                in_text.append(np.full(len(ids[-1]), sequence == 1))
        return Input(np.concatenate(ids), np.concatenate(types), np.concatenate(in_text))


def load_tokenizer(path: Path) -> Tokenizer:
    """A multilingual vocabulary takes a second and 300 MB to load, so models with the same one share it."""

    def name(folder: Path) -> None:
        (folder / "name").write_text(digest(json.loads(path.read_bytes()) | {"truncation": None, "padding": None}))

    try:
        stamp = digest(path.resolve(), (status := path.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns)
        return _shared((cached_build(stamp, name) / "name").read_text(), path)
    except OSError:
        raise
    except Exception as error:  # the library raises nothing narrower
        raise ModelError(f"{path} is damaged ({error}). Delete it and fetch the model again.") from error


@cached(LRUCache(4), key=lambda name, _: name, lock=Lock())
def _shared(name: str, path: Path) -> Tokenizer:
    return Tokenizer(path.read_bytes())
