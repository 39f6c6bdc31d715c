"""Text to unit vectors."""

import math
from collections.abc import Sequence

import numpy as np

from churim.core.cache import digest
from churim.protocols import Vectors
from churim.runtime.executor import executor
from churim.runtime.files import find_model
from churim.runtime.model import Model
from churim.runtime.recipe import embedding_recipe
from churim.runtime.tokenizer import Ids


class LocalEmbedder:
    def __init__(self, name: str) -> None:
        files = find_model(name, "modules.json")
        self.model = Model(files, embedding_recipe(files), "int8")
        self.name = files.name
        self.dimensions = self.model.recipe.width
        self.weights_hash = self.model.weights_hash
        recipe = self.model.recipe
        self.identity = digest(self.weights_hash, recipe.head, recipe.query_prompt, recipe.document_prompt)

    def query(self, text: str) -> Vectors:
        return self._pooled(self.model.recipe.query_prompt, text)

    def passages(self, texts: Sequence[str]) -> Vectors:
        vectors = executor().map(lambda text: self._pooled(self.model.recipe.document_prompt, text), texts)
        return np.array(list(vectors), np.float32).reshape(len(texts), self.model.recipe.width)

    def _pooled(self, prompt: str, text: str) -> Vectors:
        """Text longer than the model reads is cut into equal windows, whose vectors are averaged."""
        tokenizer = self.model.tokenizer
        prefix = tokenizer.encode(prompt).ids if prompt else np.empty(0, np.int64)
        ids = tokenizer.encode(text).ids
        room = self.model.recipe.max_tokens - tokenizer.single_overhead - len(prefix)
        windows = np.array_split(ids, max(1, math.ceil(len(ids) / room)))
        return _unit(np.sum([self._window(np.concatenate([prefix, window])) for window in windows], axis=0))

    def _window(self, ids: Ids) -> Vectors:
        return _unit(self.model.run(self.model.tokenizer.assemble(ids)))


def _unit(vector: Vectors) -> Vectors:
    return vector / np.float32(np.linalg.norm(vector) or 1)
