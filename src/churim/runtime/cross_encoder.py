"""A cross-encoder on the built-in runtime: a query and a text, as token ids, give a logit."""

import numpy as np
from numpy.typing import NDArray

from churim.core.records import LogitScale
from churim.core.settings import Precision
from churim.runtime.config import ranking_config
from churim.runtime.files import ModelFiles
from churim.runtime.model import Model
from churim.runtime.tokenizer import Ids


class CrossEncoder(Model):
    """A model with a ranking head.

    Attributes:
        scale: Its usual logits, as measured on the built-in samples.
    """

    def __init__(self, files: ModelFiles, precision: Precision) -> None:
        """Loads the model.

        Args:
            files: The model's files.
            precision: How the weights are stored.
        """
        super().__init__(files, ranking_config(files), precision)
        measured = self.facts["traits"]
        self.scale = LogitScale(measured["unrelated"], measured["certain"])
        self._tolerates_early_exit: bool = measured["tolerates_haste"]

    def logit(self, query: Ids, text: Ids, early_exit: bool = False) -> float:
        """Scores a pair that fits the model.

        Args:
            query: The query's tokens.
            text: The text's tokens.
            early_exit: Whether the text's tokens may stop one layer early, if the model proved to tolerate that.
        """
        return to_logit(self.run(self.tokenizer.assemble(query, text), early_exit and self._tolerates_early_exit))

    def predict(self, query: str, text: str) -> NDArray[np.float32]:
        """Scores a pair as sentence-transformers does: it is cut longest part first, and the activation is applied.

        Args:
            query: The query.
            text: The text.
        """
        query_ids = self.tokenizer.encode(self.config.query_prompt + query).ids
        text_ids = self.tokenizer.encode(text).ids
        room = self.config.max_tokens - self.tokenizer.pair_overhead
        shorter = min(len(query_ids), len(text_ids), room // 2)
        query_room = shorter if len(query_ids) <= len(text_ids) else room - shorter
        output = self.run(self.tokenizer.assemble(query_ids[:query_room], text_ids[: room - query_room]))
        if self.config.sigmoid:
            return np.asarray((1 + np.tanh(output / 2)) / 2)
        return output


def to_logit(output: NDArray[np.float32]) -> float:
    """Returns a ranking head's one output, or with two labels the log-odds of the second.

    Args:
        output: The head's output for one pair.
    """
    return float(output[0] if len(output) == 1 else output[1] - output[0])
