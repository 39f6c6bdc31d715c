"""Embedding spread over a cluster's CPUs."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from churim.cluster.connection import connect, worker_options
from churim.core.errors import ModelError
from churim.protocols import Embedder, Vectors
from churim.runtime.embedder import LocalEmbedder

_TEXTS_A_TASK = 32


class RayEmbedding:
    """For `Index(..., embedding=RayEmbedding(address))`. Each node loads the model by the name that it has here."""

    def __init__(self, address: str) -> None:
        self._ray = connect(address)
        self._task = self._ray.remote(**worker_options(1))(_embed)

    def __call__(self, embedder: Embedder, texts: Sequence[str]) -> Iterator[Vectors]:
        model = embedder.name, embedder.identity
        starts = range(0, len(texts), _TEXTS_A_TASK)
        for task in [self._task.remote(*model, texts[start : start + _TEXTS_A_TASK]) for start in starts]:
            try:
                yield np.asarray(self._ray.get(task))
            except self._ray.exceptions.RayError as error:
                raise ModelError(f"Embedding on the cluster failed: {getattr(error, 'cause', error)}") from error


def _embed(name: str, identity: str, texts: Sequence[str]) -> Vectors:
    if (embedder := _loaded(name)).identity != identity:
        raise ModelError(f"A node holds other weights for {name}.")
    return embedder.passages(texts)


@cache
def _loaded(name: str) -> LocalEmbedder:
    return LocalEmbedder(name)
