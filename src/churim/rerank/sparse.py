"""Learned sparse reranking (SPLADE). A document's vector does not depend on the query, so it is worth keeping."""

from collections.abc import Sequence
from functools import partial
from threading import Event, Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.records import Document, Judgement, titled
from churim.runtime.scheduler import Task, run_tasks
from churim.runtime.sparse_encoder import SparseEncoder
from churim.runtime.tokenizer import Ids

CACHE_BYTES = 256 << 20
_ENTRY_BYTES = 500  # the key and the objects around a vector
_SHOWN_TERMS = 10


class _Vector(NamedTuple):
    terms: NDArray[np.int32]
    weights: NDArray[np.float32]


class Sparse:
    """The logit is the dot product. The score is 0.5 where that equals the query's product with itself."""

    order_only = False

    def __init__(self, model: SparseEncoder, cache_bytes: int = CACHE_BYTES) -> None:
        self._model, self.name, self.identity = model, f"splade:{model.files.name}", model.identity
        self._cache = LRUCache[str, _Vector](cache_bytes, lambda own: 2 * own.terms.nbytes + _ENTRY_BYTES)
        self._lock = Lock()

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> list[Judgement | None]:
        recipe = self._model.recipe
        texts = [recipe.query_prompt + query, *(recipe.document_prompt + titled(c.title, c.text) for c in candidates)]
        keys = list(map(digest, texts))
        with self._lock:
            vectors = {key: self._cache[key] for key in keys if key in self._cache}
        tokens: dict[str, int] = {}

        def start(key: str, text: str) -> Sequence[Task]:
            tokens[key] = sum(map(len, windows := self._model.windows(text)))
            return read(key, windows, np.zeros(1, np.float32))

        def read(key: str, windows: list[Ids], pooled: NDArray[np.float32]) -> Sequence[Task]:
            pooled = np.maximum(pooled, self._model.weights(windows[0]))
            if windows[1:]:
                return [partial(read, key, windows[1:], pooled)]
            vectors[key] = _Vector(terms := np.flatnonzero(pooled).astype(np.int32), pooled[terms])
            with self._lock:
                self._cache[key] = vectors[key]
            return []

        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        run_tasks([partial(start, *own) for own in new.items()], deadline, cancel)
        if (asked := vectors.get(keys[0])) is None:
            return [None] * len(candidates)
        wanted = np.zeros(self._model.recipe.labels, np.float32)
        wanted[asked.terms] = asked.weights
        half = float(np.square(asked.weights).sum()) or 1.0
        return [self._judge(wanted, vectors[k], half, tokens.get(k, 0)) if k in vectors else None for k in keys[1:]]

    def _judge(self, wanted: NDArray[np.float32], vector: _Vector, half: float, tokens: int) -> Judgement:
        products = wanted[vector.terms] * vector.weights
        bar = np.partition(products, -_SHOWN_TERMS)[-_SHOWN_TERMS] if len(products) > _SHOWN_TERMS else 0
        best = sorted(np.flatnonzero((products >= bar) & (products > 0)), key=lambda n: -products[n])[:_SHOWN_TERMS]
        terms = tuple((self._model.tokenizer.piece(int(vector.terms[n])), round(float(products[n]), 3)) for n in best)
        return Judgement(float(products.sum(dtype=np.float64)), tokens=tokens, terms=terms, half=half)
