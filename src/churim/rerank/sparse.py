"""Learned sparse reranking (SPLADE). A document's vector does not depend on the query, so it is worth keeping."""

from collections.abc import Sequence
from functools import partial
from threading import Event, Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.places import in_place
from churim.core.records import Document, Judgement
from churim.core.settings import Precision
from churim.runtime.config import sparse_config
from churim.runtime.executor import Task, run_tasks
from churim.runtime.files import ModelFiles
from churim.runtime.model import Model, split_evenly
from churim.runtime.tokenizer import Ids

CACHE_BYTES = 256 << 20
_ENTRY_BYTES = 500  # the key and the objects around a vector
_LONGEST_INPUT = 512
_SHOWN_TERMS = 10


class SparseEncoder(Model):
    """Gives a weight to each word of the vocabulary that a text holds or suggests."""

    def __init__(self, files: ModelFiles, precision: Precision) -> None:
        """Loads the model.

        Args:
            files: A masked language model.
            precision: How the weights are stored.
        """
        super().__init__(files, sparse_config(files), precision)

    def windows(self, text: str) -> list[Ids]:
        """Tokenises a text, and cuts it into windows that the model can read.

        Args:
            text: The text.
        """
        room = min(self.config.max_tokens, _LONGEST_INPUT) - self.tokenizer.single_overhead
        return split_evenly(self.tokenizer.encode(text).ids, room)

    def weights(self, window: Ids) -> NDArray[np.float32]:
        """Returns a weight for every word of the vocabulary. Most are 0.

        Args:
            window: One of a text's windows.
        """
        return np.asarray(np.log1p(np.maximum(self.run(self.tokenizer.assemble(window)), 0)))


class _SparseVector(NamedTuple):
    terms: NDArray[np.int32]
    weights: NDArray[np.float32]


class SparseScorer:
    """The logit is the dot product of two sparse vectors.

    Its range depends on the query, so each judgement carries the query's product with itself as `half`.
    """

    order_only = False

    def __init__(self, model: SparseEncoder, cache_bytes: int = CACHE_BYTES) -> None:
        """Wraps a loaded model.

        Args:
            model: The encoder.
            cache_bytes: The most memory for vectors that are kept.
        """
        self._model = model
        self.name = f"splade:{model.files.name}"
        self.identity = model.identity
        self._cache = LRUCache[str, _SparseVector](cache_bytes, _bytes_held)
        self._lock = Lock()

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> list[Judgement | None]:
        """Scores the candidates, and encodes those that it has not seen.

        Args:
            query: The question.
            candidates: The most urgent first.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        config = self._model.config
        texts = [config.query_prompt + query]
        texts += [config.document_prompt + in_place(candidate) for candidate in candidates]
        keys = [digest(text) for text in texts]
        vectors, tokens = self._encode(dict(zip(keys, texts, strict=True)), deadline, cancel)
        query_vector = vectors.get(keys[0])
        if query_vector is None:
            return [None] * len(candidates)
        query_weights = np.zeros(config.labels, np.float32)
        query_weights[query_vector.terms] = query_vector.weights
        half = float(np.square(query_vector.weights).sum()) or 1.0
        return [
            self._judge(query_weights, vectors[key], half, tokens.get(key, 0)) if key in vectors else None
            for key in keys[1:]
        ]

    def _encode(
        self, texts: dict[str, str], deadline: float | None, cancel: Event | None
    ) -> tuple[dict[str, _SparseVector], dict[str, int]]:
        """Returns by key the vectors that were ready in time, and how many tokens each new one cost."""
        with self._lock:
            vectors = {key: self._cache[key] for key in texts if key in self._cache}
        tokens: dict[str, int] = {}

        def start(key: str) -> Sequence[Task]:
            windows = self._model.windows(texts[key])
            tokens[key] = sum(map(len, windows))
            return pool_window(key, windows, np.zeros(1, np.float32))

        def pool_window(key: str, windows: list[Ids], pooled: NDArray[np.float32]) -> Sequence[Task]:
            window, *remaining = windows
            pooled = np.maximum(pooled, self._model.weights(window))
            if remaining:
                return [partial(pool_window, key, remaining, pooled)]
            terms = np.flatnonzero(pooled).astype(np.int32)
            vectors[key] = _SparseVector(terms, pooled[terms])
            with self._lock:
                self._cache[key] = vectors[key]
            return []

        run_tasks([partial(start, key) for key in texts if key not in vectors], deadline, cancel)
        return vectors, tokens

    def _judge(self, query_weights: NDArray[np.float32], vector: _SparseVector, half: float, tokens: int) -> Judgement:
        products = query_weights[vector.terms] * vector.weights
        matched = np.flatnonzero(products > 0)
        strongest = matched[np.argsort(-products[matched], kind="stable")[:_SHOWN_TERMS]]
        terms = tuple(
            (self._model.tokenizer.piece(int(vector.terms[place])), round(float(products[place]), 3))
            for place in strongest
        )
        return Judgement(float(products.sum(dtype=np.float64)), tokens=tokens, terms=terms, half=half)


def _bytes_held(vector: _SparseVector) -> int:
    return vector.terms.nbytes + vector.weights.nbytes + _ENTRY_BYTES
