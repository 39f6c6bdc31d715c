"""Embedding spread over a cluster's CPUs."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from churim.cluster import connect, worker_options
from churim.core.errors import ModelError
from churim.protocols import Embedder, Vectors
from churim.runtime.embedder import LocalEmbedder

_TEXTS_A_TASK = 32


class RayEmbedding:
    """Embeds an index's passages on a cluster: `Index(..., embedding=RayEmbedding(address))`."""

    def __init__(self, address: str) -> None:
        """Joins the cluster.

        Args:
            address: As `ray.init` takes it.
        """
        self._ray = connect(address)
        self._task = self._ray.remote(**worker_options(1))(_embed)

    def __call__(self, embedder: Embedder, texts: Sequence[str]) -> Iterator[Vectors]:
        """Yields the passages' vectors in their order, a few at a time.

        Args:
            embedder: Each node loads it by the name that it has here, and must find the same weights.
            texts: The passages.
        """
        batches = [texts[start : start + _TEXTS_A_TASK] for start in range(0, len(texts), _TEXTS_A_TASK)]
        tasks = [self._task.remote(embedder.name, embedder.identity, batch) for batch in batches]
        for task in tasks:
            try:
                yield np.asarray(self._ray.get(task))
            except self._ray.exceptions.RayError as error:
                raise ModelError(f"Embedding on the cluster failed: {getattr(error, 'cause', error)}") from error


def _embed(name: str, identity: str, texts: Sequence[str]) -> Vectors:
    embedder = _load_embedder(name)
    if embedder.identity != identity:
        raise ModelError(f"A node holds other weights for {name}.")
    return embedder.passages(texts)


@cache
def _load_embedder(name: str) -> LocalEmbedder:
    return LocalEmbedder(name)
