"""A query and a text, as token ids, to a logit."""

import numpy as np

from churim.core.settings import Precision
from churim.runtime.files import ModelFiles
from churim.runtime.model import Model
from churim.runtime.recipe import ranking_recipe
from churim.runtime.tokenizer import Ids
from churim.runtime.traits import to_logit


class CrossEncoder(Model):
    def __init__(self, files: ModelFiles, precision: Precision) -> None:
        super().__init__(files, ranking_recipe(files), precision)

    def logit(self, query: Ids, text: Ids, hasty: bool = False) -> float:
        return to_logit(self.run(self.tokenizer.assemble(query, text), hasty))

    def predict(self, query: str, text: str) -> np.ndarray:
        """What sentence-transformers' `CrossEncoder.predict` gives: the pair cut longest first, then the activation."""
        first, second = (self.tokenizer.encode(part).ids for part in (self.recipe.query_prompt + query, text))
        room = self.recipe.max_tokens - self.tokenizer.pair_overhead
        shorter = min(len(first), len(second), room // 2)
        limits = (shorter, room - shorter) if len(first) <= len(second) else (room - shorter, shorter)
        output = self.run(self.tokenizer.assemble(first[: limits[0]], second[: limits[1]]))
        return (1 + np.tanh(output / 2)) / 2 if self.recipe.sigmoid else output
