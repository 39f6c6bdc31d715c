"""Fits the draft's forecast: what a text's tokens would be in the late layers, as a linear function of their state now.

It is one ridge regression for each late layer, folded into that layer's key and value weights. No labels are needed,
and the built-in samples with some of their tokens replaced at random serve about as well as real text.
"""

from collections.abc import Mapping

import numpy as np

from churim.runtime.graph import Floats, attention_name, forecast_name
from churim.runtime.samples import Pair
from churim.runtime.tokenizer import Tokenizer
from churim.runtime.weights import Weights

_VARIANTS = 12  # of each sample
_REPLACED_SHARE = 0.3  # of a variant's tokens, so that the fit sees more of the vocabulary than the samples hold
_RIDGE = 0.3  # of a dimension's mean variance. It shrinks the forecast towards "no change"


def fitting_pairs(samples: list[Pair], tokenizer: Tokenizer) -> list[Pair]:
    """Returns the pairs that the forecast is fitted on: matched, mismatched, quoted, and with random tokens.

    Args:
        samples: The built-in questions with their answers.
        tokenizer: The model's.
    """
    generator = np.random.default_rng(0)
    commoner_half = (tokenizer.commonest, (tokenizer.commonest + tokenizer.size) // 2 + 1)
    pairs = []
    for number, (question, answer) in enumerate(samples):
        other_question = samples[number - 1][0]
        quotation = answer[len(question) : 2 * len(question)]
        pairs += [(question, answer), (other_question, answer), (quotation, answer)]
        for variant in range(_VARIANTS):
            is_replaced = generator.random(len(answer)) < _REPLACED_SHARE
            varied = np.where(is_replaced, generator.integers(*commoner_half, len(answer)), answer)
            pairs.append((other_question if variant % 2 else question, varied))
    return pairs


def checking_pairs(samples: list[Pair]) -> list[Pair]:
    """Returns the pairs that drafts are checked on: each question with texts from right to wrong, and near misses.

    Args:
        samples: The built-in questions with their answers.
    """
    pairs = []
    for number, (question, answer) in enumerate(samples):
        middle = len(answer) // 2
        others = [samples[number - shift][1] for shift in (1, 2, 3, 4)]
        texts = [answer, answer[:middle], answer[middle:], others[0], others[1]]
        # Unrelated texts that share words with the question.
        texts.append(np.concatenate([question[::2], others[2][len(question) :]]))
        texts.append(np.concatenate([others[3][len(question) :], question[1::2]]))
        pairs += [(question, text) for text in texts]
    return pairs


def add_forecasts(weights: Weights, states: Mapping[str, Floats], depth: int, layers: int) -> None:
    """Fits the forecasts for one depth, and adds them to the weights as linear layers.

    Args:
        weights: The model's tensors.
        states: [text tokens, width] as they enter each late layer, by the name of its key projection.
        depth: How many layers the text's tokens go through.
        layers: How many the model has.
    """
    known = states[attention_name(depth, "key")]
    mean = known.mean(axis=0)
    centered = known - mean
    moments = (centered.T @ centered).astype(np.float64)
    identity = np.eye(len(moments), dtype=np.float32)
    ridge = _RIDGE * moments.diagonal().mean() + 1e-9
    solver = np.linalg.inv(moments + ridge * identity).astype(np.float32) @ centered.T
    for layer in range(depth, layers):
        change = states[attention_name(layer, "key")] - known
        slope = solver @ change
        intercept = change.mean(axis=0) - mean @ slope
        for part in ("key", "value"):
            matrix = weights[f"{attention_name(layer, part)}.weight"]
            bias = weights[f"{attention_name(layer, part)}.bias"]
            weights[f"{forecast_name(depth, layer, part)}.weight"] = matrix @ (identity + slope).T
            weights[f"{forecast_name(depth, layer, part)}.bias"] = matrix @ intercept + bias
