"""An embedder on the built-in runtime."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from churim.core.cache import digest
from churim.protocols import Vectors
from churim.runtime.config import embedding_config
from churim.runtime.executor import executor
from churim.runtime.files import find_model
from churim.runtime.model import Model, split_evenly


class LocalEmbedder:
    """Turns text into vectors of length 1. A text longer than the model reads gets the mean of its windows.

    Attributes:
        name: The hub id or the folder.
        dimensions: The length of a vector.
        weights_hash: Names the weights.
        identity: Covers the weights, the pooling and the prompts.
    """

    def __init__(self, name: str) -> None:
        """Loads the model in int8.

        Args:
            name: A hub id or a folder of a sentence-transformers model.
        """
        files = find_model(name, "modules.json")
        config = embedding_config(files)
        self.model = Model(files, config, "int8")
        self.name = files.name
        self.dimensions = config.width
        self.weights_hash = self.model.weights_hash
        self.identity = digest(self.weights_hash, config.head, config.query_prompt, config.document_prompt)

    def query(self, text: str) -> Vectors:
        """Returns a question's vector.

        Args:
            text: The question.
        """
        return self._embed(self.model.config.query_prompt, text)

    def passages(self, texts: Sequence[str]) -> Vectors:
        """Returns a matrix with one row for each passage.

        Args:
            texts: The passages.
        """
        vectors = executor().map(partial(self._embed, self.model.config.document_prompt), texts)
        return np.array(list(vectors), np.float32).reshape(len(texts), self.dimensions)

    def _embed(self, prompt: str, text: str) -> Vectors:
        tokenizer = self.model.tokenizer
        prefix = tokenizer.encode(prompt).ids if prompt else np.empty(0, np.int64)
        room = self.model.config.max_tokens - tokenizer.single_overhead - len(prefix)
        vectors = []
        for window in split_evenly(tokenizer.encode(text).ids, room):
            sequence = tokenizer.assemble(np.concatenate([prefix, window]))
            vectors.append(_normalized(self.model.run(sequence)))
        return _normalized(np.sum(vectors, axis=0))


def _normalized(vector: Vectors) -> Vectors:
    return vector / np.float32(np.linalg.norm(vector) or 1)
