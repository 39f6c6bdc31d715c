"""Text to SPLADE vectors: a weight for each word of the vocabulary that the text holds or suggests."""

import math

import numpy as np
from numpy.typing import NDArray

from churim.core.settings import Precision
from churim.runtime.files import ModelFiles
from churim.runtime.model import Model
from churim.runtime.recipe import sparse_recipe
from churim.runtime.tokenizer import Ids


class SparseEncoder(Model):
    def __init__(self, files: ModelFiles, precision: Precision) -> None:
        super().__init__(files, sparse_recipe(files), precision)

    def windows(self, text: str) -> list[Ids]:
        ids = self.tokenizer.encode(text).ids
        room = min(self.recipe.max_tokens, 512) - self.tokenizer.single_overhead
        return np.array_split(ids, max(1, math.ceil(len(ids) / room)))

    def weights(self, window: Ids) -> NDArray[np.float32]:
        return np.asarray(np.log1p(np.maximum(self.run(self.tokenizer.assemble(window)), 0)))
