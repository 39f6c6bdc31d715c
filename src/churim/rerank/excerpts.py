"""Chooses the parts of a text that a query points to, from word embeddings alone and without running the model."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from churim.runtime.model import Model
from churim.runtime.tokenizer import Ids, Tokens
from churim.runtime.torch_encoder import TorchEncoder
from churim.text.sentences import LINE_END, SENTENCE_END

_CHANCE_COSINE = 0.3  # what unrelated word vectors reach
_STILL_WANTED = 0.2  # of a query token's weight, once an excerpt covers it
_COMMON_SHARE = 0.0004  # of a vocabulary: its function words
_CONTENT_WORD = 3.5  # the weight of a token just outside the commonest hundredth


class QueryWeights:
    """A query's distinct tokens, each weighted by its rarity.

    Attributes:
        weights: One for each distinct token.
    """

    def __init__(self, model: Model | TorchEncoder, query: Ids) -> None:
        """Weighs the tokens.

        Args:
            model: Lends its vocabulary and its word embeddings.
            query: The query's tokens.
        """
        self._model = model
        distinct = np.unique(query)
        # Vocabularies list their tokens roughly by frequency, after any reserved ones.
        frequency_rank = np.maximum(distinct - model.tokenizer.commonest, 0) / model.tokenizer.size
        self.weights = np.log1p(frequency_rank / _COMMON_SHARE) + 0.01
        self._vectors = self._unit_vectors(distinct)

    def similarities(self, text: Ids) -> NDArray[np.float32]:
        """Returns [query tokens, text tokens]: 1 for the same token, less for a related one, and otherwise 0.

        Args:
            text: The text's tokens.
        """
        distinct, places = np.unique(text, return_inverse=True)
        # Not a matrix product, for which BLAS would start threads against the executor's.
        cosines = np.vecdot(self._vectors[:, None], self._unit_vectors(distinct))
        above_chance = np.maximum((cosines - _CHANCE_COSINE) / (1 - _CHANCE_COSINE), 0)
        return np.asarray(above_chance[:, places])

    def _unit_vectors(self, ids: Ids) -> NDArray[np.float32]:
        vectors = self._model.word_vectors(ids)
        return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-9))


class _Pieces(NamedTuple):
    edges: list[int]  # piece n holds the tokens from edges[n] up to edges[n + 1]
    coverage: NDArray[np.float32]  # [query tokens, pieces]: each query token's best match in each piece


class Excerpts:
    """Builds excerpts of one text from its pieces: sentences, with long ones cut and scraps joined to the next."""

    def __init__(self, query: QueryWeights, text: str, tokens: Tokens) -> None:
        """Matches the query against the text.

        Args:
            query: The query's weighted tokens.
            text: The text.
            tokens: Its tokens.
        """
        self._weights = query.weights
        self._similarities = query.similarities(tokens.ids)
        ends = [match.end() for pattern in (SENTENCE_END, LINE_END) for match in pattern.finditer(text)]
        self._sentence_ends: list[int] = np.unique(np.searchsorted(tokens.offsets[:, 1], ends, "right")).tolist()
        self._length = len(tokens)
        self._pieces_by_length: dict[int, _Pieces] = {}

    def has_evidence(self, piece_length: int) -> bool:
        """Tells whether some piece shares as much with the query as one content word, or as half of a shorter query.

        Args:
            piece_length: The most tokens in a piece.
        """
        shared = (self._weights[:, None] * self._pieces(piece_length).coverage).sum(axis=0)
        return bool(shared.max() >= min(_CONTENT_WORD, self._weights.sum() / 2))

    def choose(self, length: int, piece_length: int, with_opening: bool = False) -> Iterator[Ids]:
        """Yields excerpts as token positions, best first. Each piece adds most to what its excerpt does not yet cover.

        Args:
            length: About how many tokens an excerpt has.
            piece_length: The most tokens in a piece.
            with_opening: Whether the first excerpt always holds the text's first piece.
        """
        edges, coverage = self._pieces(piece_length)
        is_free = np.ones(len(edges) - 1, bool)
        while is_free.any():
            uncovered = self._weights
            taken = []
            taken_tokens = 0
            while is_free.any() and taken_tokens < length - piece_length // 3:
                gains = np.where(is_free, (uncovered[:, None] * coverage).sum(axis=0), -1)
                best = 0 if with_opening and is_free[0] else int(gains.argmax())
                uncovered = uncovered * (1 - (1 - _STILL_WANTED) * coverage[:, best])
                is_free[best] = False
                taken.append(best)
                taken_tokens += edges[best + 1] - edges[best]
            yield np.concatenate([np.arange(edges[piece], edges[piece + 1]) for piece in sorted(taken)])

    def _pieces(self, longest: int) -> _Pieces:
        if longest not in self._pieces_by_length:
            edges = [0]
            for end in [*self._sentence_ends, self._length]:
                start = edges[-1]
                length = end - start
                if length >= longest // 4 or (length and end == self._length):
                    parts = math.ceil(length / longest)
                    edges += [start + length * part // parts for part in range(1, parts + 1)]
            coverage = np.maximum.reduceat(self._similarities, edges[:-1], axis=1)
            self._pieces_by_length[longest] = _Pieces(edges, coverage)
        return self._pieces_by_length[longest]
