"""Choosing the parts of a text that a query points to, from the two alone and without running the model."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from churim.runtime.model import Model
from churim.runtime.tokenizer import Ids, Tokens
from churim.runtime.torch_encoder import TorchEncoder
from churim.text.sentences import LINE_END, SENTENCE_END

_UNRELATED = 0.3  # the cosine that word vectors reach by chance
_STILL_WANTED = 0.2  # of a query token's weight, once an excerpt covers it
_COMMON_SHARE = 0.0004  # of a vocabulary: its function words
_CONTENT_WORD = 3.5  # the weight of a token just outside the commonest hundredth


class Focus:
    """A query's tokens, each weighted by its rarity."""

    def __init__(self, model: Model | TorchEncoder, query: Ids) -> None:
        self._model, distinct = model, np.unique(query)
        # Vocabularies list their tokens roughly by frequency, after any reserved ones.
        rank = np.maximum(distinct - model.tokenizer.commonest, 0) / model.tokenizer.size
        self.weights = np.log1p(rank / _COMMON_SHARE) + 0.01
        self._vectors = self._unit_vectors(distinct)

    def matches(self, text: Ids) -> NDArray[np.float32]:
        """[query tokens, text tokens]: 1 for the same token, less for a related one, by the model's own vectors."""
        distinct, places = np.unique(text, return_inverse=True)
        # Not a matrix product, for which BLAS would start threads against the executor's.
        cosines = np.vecdot(self._vectors[:, None], self._unit_vectors(distinct))
        return np.asarray(np.maximum((cosines - _UNRELATED) / (1 - _UNRELATED), 0)[:, places])

    def _unit_vectors(self, ids: Ids) -> NDArray[np.float32]:
        vectors = self._model.word_vectors(ids)
        return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-9))


class Excerpts:
    def __init__(self, focus: Focus, text: str, tokens: Tokens) -> None:
        self._weights, self._matches = focus.weights, focus.matches(tokens.ids)
        ends = [match.end() for pattern in (SENTENCE_END, LINE_END) for match in pattern.finditer(text)]
        self._sentence_ends: list[int] = np.unique(np.searchsorted(tokens.offsets[:, 1], ends, "right")).tolist()
        self._length = len(tokens)
        self._cut: dict[int, tuple[list[int], NDArray[np.float32]]] = {}

    def has_evidence(self, piece: int) -> bool:
        """Whether some piece shares as much with the query as one content word, or as half of a shorter query."""
        shared = (self._weights[:, None] * self._pieces(piece)[1]).sum(axis=0).max()
        return bool(shared >= min(_CONTENT_WORD, self._weights.sum() / 2))

    def choose(self, size: int, piece: int, lead: bool = False) -> Iterator[Ids]:
        """Token positions, about `size` at a time and best first. Each piece adds most to what is not yet covered."""
        edges, covers = self._pieces(piece)
        free = np.ones(len(edges) - 1, bool)
        while free.any():
            wanted, taken, count = self._weights, [], 0
            while free.any() and count < size - piece // 3:
                gains = np.where(free, (wanted[:, None] * covers).sum(axis=0), -1)
                best = 0 if lead and free[0] else int(gains.argmax())
                wanted = wanted * (1 - (1 - _STILL_WANTED) * covers[:, best])
                free[best], count = False, count + edges[best + 1] - edges[best]
                taken.append(best)
            yield np.concatenate([np.arange(edges[place], edges[place + 1]) for place in sorted(taken)])

    def _pieces(self, longest: int) -> tuple[list[int], NDArray[np.float32]]:
        """Sentences, with long ones cut evenly and scraps joined to the next; and what each piece covers."""
        if longest in self._cut:
            return self._cut[longest]
        edges = [0]
        for end in [*self._sentence_ends, self._length]:
            start, length = edges[-1], end - edges[-1]
            if length >= longest // 4 or (length and end == self._length):
                parts = -(-length // longest)
                edges += [start + length * part // parts for part in range(1, parts + 1)]
        return self._cut.setdefault(longest, (edges, np.maximum.reduceat(self._matches, edges[:-1], axis=1)))
