"""A cross-encoder on the built-in runtime: a query and a text, as token ids, give a logit.

A pair is scored in two steps. The early layers give a `PartialPair`. From there the late layers give its exact logit,
or a draft estimates it: only the query's tokens go on, and attend to a linear forecast of the text's.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from churim.core.records import LogitScale
from churim.core.settings import Precision
from churim.runtime.config import ranking_config
from churim.runtime.files import ModelFiles
from churim.runtime.model import Model, open_session
from churim.runtime.tokenizer import Ids

_NO_ATTENTION = -1e4


class PartialPair(NamedTuple):
    """A pair that has been through the early layers.

    Attributes:
        hidden: Its hidden states, [1, tokens, width].
        text: Where the text's tokens lie. The others are the query's and the special ones.
    """

    hidden: NDArray[np.float32]
    text: slice


class CrossEncoder(Model):
    """A model with a ranking head.

    Attributes:
        scale: Its usual logits, as measured on the built-in samples.
        can_draft: Whether its drafts proved close enough to its logits when it was compiled.
    """

    def __init__(self, files: ModelFiles, precision: Precision) -> None:
        """Loads the model.

        Args:
            files: The model's files.
            precision: How the weights are stored.
        """
        super().__init__(files, ranking_config(files), precision)
        self.scale = LogitScale(**self.facts["scale"])
        self.can_draft = self.facts["draft"] is not None
        self._resumption = open_session(self._folder / "resumption.onnx")

    def logit(self, query: Ids, text: Ids) -> float:
        """Scores a pair that fits the model.

        Args:
            query: The query's tokens.
            text: The text's tokens.
        """
        return self.finish(self.start(query, text))

    def start(self, query: Ids, text: Ids) -> PartialPair:
        """Runs the early layers.

        Args:
            query: The query's tokens.
            text: The text's tokens.
        """
        sequence = self.tokenizer.assemble(query, text)
        [hidden] = self._session.run(None, sequence.feed(self._words))
        return PartialPair(hidden, sequence.text)

    def finish(self, pair: PartialPair) -> float:
        """Runs the late layers, and returns the exact logit.

        Args:
            pair: What `start` returned.
        """
        return to_logit(self._head_output(pair))

    def attention(self, query: Ids, text: Ids) -> NDArray[np.float32]:
        """Returns the attention that each of the text's tokens gets in the last layer, from the token that is scored.

        Args:
            query: The query's tokens.
            text: The text's tokens.
        """
        pair = self.start(query, text)
        _, by_head = self._resumption.run(None, {"hidden": pair.hidden})
        return self._checked(by_head[0, :, 0, pair.text].mean(axis=0))

    def draft(self, pairs: Sequence[PartialPair]) -> list[float]:
        """Estimates logits. Several pairs go together, since one query's few tokens cannot pay for loading a layer.

        Args:
            pairs: What `start` returned for one query and several texts.
        """
        [outputs] = self._draft_session.run(None, draft_feed(pairs))
        fit = self.facts["draft"]
        return [fit["slope"] * to_logit(output) + fit["intercept"] for output in self._checked(outputs)]

    @cached_property
    def _draft_session(self) -> Any:
        return open_session(self._folder / "draft.onnx")  # a second copy of the late layers, so only when needed

    def _head_output(self, pair: PartialPair) -> NDArray[np.float32]:
        output, _ = self._resumption.run(None, {"hidden": pair.hidden})
        return self._checked(output[0])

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
        output = self._head_output(self.start(query_ids[:query_room], text_ids[: room - query_room]))
        if self.config.sigmoid:
            return np.asarray((1 + np.tanh(output / 2)) / 2)
        return output


def draft_feed(pairs: Sequence[PartialPair]) -> dict[str, NDArray[np.generic]]:
    """Returns the inputs of the draft graph, which `GraphBuilder.draft` describes.

    Args:
        pairs: Their queries must be equally long.
    """
    around_texts = [part for hidden, text in pairs for part in (hidden[0, : text.start], hidden[0, text.stop :])]
    queries = np.concatenate(around_texts).reshape(len(pairs), -1, around_texts[0].shape[-1])
    texts = [hidden[0, text] for hidden, text in pairs]
    query_length = queries.shape[1]
    text_lengths = np.array([len(text) for text in texts])[:, None]
    text_starts = len(pairs) * query_length + text_lengths.cumsum(axis=0) - text_lengths
    places = np.arange(text_lengths.max())
    is_padding = places >= text_lengths
    query_rows = np.arange(len(pairs) * query_length).reshape(len(pairs), query_length)
    attended = np.concatenate([query_rows, np.where(is_padding, 0, text_starts + places)], axis=1)
    padding = np.zeros((len(pairs), 1, query_length, attended.shape[1]), np.float32)
    padding[..., query_length:] = np.where(is_padding, _NO_ATTENTION, 0)[:, None, None]
    return {"query": queries, "text": np.concatenate(texts)[None], "attended": attended, "padding": padding}


def to_logit(output: NDArray[np.float32]) -> float:
    """Returns a ranking head's one output, or with two labels the log-odds of the second.

    Args:
        output: The head's output for one pair.
    """
    return float(output[0] if len(output) == 1 else output[1] - output[0])
