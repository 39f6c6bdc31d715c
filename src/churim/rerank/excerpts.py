"""Chooses the parts of a text that a query points to, from word embeddings alone and without running the model."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from churim.runtime.model import Model, word_cosines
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
        vectors = model.word_vectors(distinct).astype(np.float32)
        self._unit_vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-9))

    def cosines(self, text: Ids) -> NDArray[np.float32]:
        """Returns [query tokens, text tokens] cosines between word embeddings.

        Args:
            text: The text's tokens.
        """
        return word_cosines(self._unit_vectors, self._model.word_vectors(text))


class _Pieces(NamedTuple):
    edges: list[int]  # piece n holds the tokens from edges[n] up to edges[n + 1]
    coverage: NDArray[np.float32]  # [query tokens, pieces]: 1 if a piece holds the token, less for a related one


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
        self._cosines = query.cosines(tokens.ids)
        ends = [match.end() for pattern in (SENTENCE_END, LINE_END) for match in pattern.finditer(text)]
        self._sentence_ends: list[int] = sorted(set(tokens.offsets[:, 1].searchsorted(ends, "right").tolist()))
        self._length = len(tokens)
        self._pieces_by_length: dict[int, _Pieces] = {}

    def has_evidence(self, piece_length: int) -> bool:
        """Tells whether some piece shares as much with the query as one content word, or as half of a shorter query.

        Args:
            piece_length: The most tokens in a piece.
        """
        shared = self._weights @ self._pieces(piece_length).coverage
        return bool(shared.max() >= min(_CONTENT_WORD, self._weights.sum() / 2))

    def choose(self, length: int, piece_length: int, with_opening: bool = False) -> Iterator[Ids]:
        """Yields excerpts as token positions, best first. Each piece adds most to what its excerpt does not yet cover.

        Args:
            length: About how many tokens an excerpt has.
            piece_length: The most tokens in a piece.
            with_opening: Whether the first excerpt always holds the text's first piece.
        """
        edges, coverage = self._pieces(piece_length)
        still_wanted = 1 - (1 - _STILL_WANTED) * coverage.T
        is_taken = np.zeros(len(edges) - 1, bool)
        free_pieces = len(is_taken)
        while free_pieces:
            uncovered = self._weights
            taken = []
            taken_tokens = 0
            while free_pieces and taken_tokens < length - piece_length // 3:
                best = 0
                if is_taken[0] or not with_opening:
                    gains = uncovered @ coverage
                    gains[is_taken] = -1
                    best = int(gains.argmax())
                uncovered = uncovered * still_wanted[best]
                is_taken[best] = True
                free_pieces -= 1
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
            closest = np.maximum.reduceat(self._cosines, edges[:-1], axis=1)
            coverage = np.maximum((closest - _CHANCE_COSINE) / (1 - _CHANCE_COSINE), 0)
            self._pieces_by_length[longest] = _Pieces(edges, coverage)
        return self._pieces_by_length[longest]
