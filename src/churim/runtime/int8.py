"""The encoder's linear layers in int8, with one scale for each output channel."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from churim.runtime.config import ModelConfig
from churim.runtime.graph import Floats, GraphBuilder, input_twin
from churim.runtime.weights import Weights

_FIRST_TOKEN_WEIGHT = 8  # the score is read from the first token, whose activations are unlike the others'
_DAMPING = 0.1
_BLOCK_ROWS = 64
_GELU_MINIMUM = -0.17


class _Quantized(NamedTuple):
    """The names of a value's bytes, and of what turns them back into numbers."""

    values: str
    scale: str
    zero_point: str


class Int8GraphBuilder(GraphBuilder):
    """Builds graphs with quantised linear layers.

    Around the feed-forward block a few tokens have far larger values than the rest, so each token gets its own scale.
    Elsewhere one scale for a sequence is about as exact, and costs less.
    """

    word_type = "float16"

    def __init__(
        self, weights: Weights, config: ModelConfig, activations: Mapping[str, list[Floats]], weight_bits: int
    ) -> None:
        """Builds nothing yet.

        Args:
            weights: The model's tensors.
            config: Its shape.
            activations: What entered each linear layer of the float32 graph, for each sample text.
            weight_bits: 8, or 7 for a CPU whose integer products would overflow.
        """
        super().__init__(weights, config)
        self._activations = activations
        self._weight_limit = 2 ** (weight_bits - 1) - 1
        self._rounded: dict[str, tuple[NDArray[np.int8], Floats]] = {}

    def _begin(self, batched: bool = False) -> None:
        super()._begin(batched)
        self._quantized: dict[str, _Quantized] = {}

    def _linear(self, hidden: str, name: str) -> str:
        self.linear_inputs[name] = hidden
        samples = self._samples(name)
        per_token = ".attention." not in name
        if hidden not in self._quantized:
            if per_token:
                self._quantized[hidden] = self._quantize_tokens(hidden, samples)
            elif self._batched:  # a scale taken from the batch would make each pair's result depend on the others
                self._quantized[hidden] = self._quantize_fixed(hidden, samples)
            else:
                self._quantized[hidden] = self._quantize_sequence(hidden)
        activations, scale, zero_point = self._quantized[hidden]
        matrix, channel_scales = self._quantized_weights(name, samples)
        operands = [activations, self._constant(matrix, np.int8), scale, self._constant(channel_scales), zero_point]
        bias = self._constant(self._weights[f"{name}.bias"])
        if per_token:  # the operator would add the bias before it applies each token's scale
            return self._op("Add", self._op("MatMulIntegerToFloat", *operands, domain="com.microsoft"), bias)
        return self._op("MatMulIntegerToFloat", *operands, "", bias, domain="com.microsoft")

    def _samples(self, name: str) -> Floats:
        runs = self._activations[input_twin(name)]
        first_tokens = [run[:1] for run in runs]
        return np.concatenate(runs + first_tokens * _FIRST_TOKEN_WEIGHT)

    def _quantized_weights(self, name: str, samples: Floats) -> tuple[NDArray[np.int8], Floats]:
        """Returns a layer's matrix as integers, and each output channel's scale. Several graphs share the work."""
        if name not in self._rounded:
            matrix = self._weights[f"{name}.weight"].T
            scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / self._weight_limit
            self._rounded[name] = _round_weights(matrix / scales, samples, self._weight_limit), scales
        return self._rounded[name]

    def _quantize_fixed(self, hidden: str, samples: Floats) -> _Quantized:
        lowest = min(float(samples.min()), 0)
        step = max((float(samples.max()) - lowest) / 255, 1e-12)
        scale = self._constant(step)
        zero_point = self._constant(min(round(-lowest / step), 255), np.uint8)
        return _Quantized(self._op("QuantizeLinear", hidden, scale, zero_point), scale, zero_point)

    def _quantize_sequence(self, hidden: str) -> _Quantized:
        quantized = _Quantized(f"{hidden}_bytes", f"{hidden}_scale", f"{hidden}_zero_point")
        self._nodes.append(helper.make_node("DynamicQuantizeLinear", [hidden], quantized))
        return quantized

    def _quantize_tokens(self, hidden: str, samples: Floats) -> _Quantized:
        # The byte is split between the signs as the values are: after GELU nearly all of it goes to the positive side.
        below = np.abs(samples.min(axis=1)).mean()
        above = np.abs(samples.max(axis=1)).mean()
        zero = int(np.clip(255 * below / (below + above + 1e-12), 16, 239))
        last_axis = self._integers(-1)
        bounds = [self._op("Div", self._op("ReduceMax", hidden, last_axis), self._constant(255 - zero))]
        if hidden.startswith("Gelu"):
            bounds.append(self._constant(_GELU_MINIMUM / -zero))
        else:
            bounds.append(self._op("Div", self._op("ReduceMin", hidden, last_axis), self._constant(-zero)))
            bounds.append(self._constant(1e-12))
        scales = self._op("Max", *bounds)
        flat_scales = self._op("Reshape", scales, last_axis)
        zero_point = self._constant(zero, np.uint8)
        zero_points = self._op("Expand", zero_point, self._op("Shape", flat_scales))
        return _Quantized(self._op("QuantizeLinear", hidden, flat_scales, zero_points, axis=1), scales, zero_point)


def _round_weights(matrix: Floats, inputs: Floats, limit: int) -> NDArray[np.int8]:
    """Rounds row by row, each row making up for the errors of those before it on inputs like these (GPTQ)."""
    moments = (inputs.T @ inputs).astype(np.float64)
    moments += np.eye(len(moments)) * (_DAMPING * moments.diagonal().mean() + 1e-9)
    factor = np.linalg.cholesky(moments[::-1, ::-1])[::-1, ::-1]
    feedback = np.ascontiguousarray((factor / factor.diagonal()).T, np.float32)
    errors = np.zeros(matrix.shape, np.float32)
    rounded = np.zeros(matrix.shape, np.int8)
    for start in range(0, len(matrix), _BLOCK_ROWS):  # in blocks, so that most of the work is one matrix product
        rows = slice(start, start + _BLOCK_ROWS)
        block = matrix[rows] + feedback[rows, :start] @ errors[:start]
        for row, wanted in enumerate(block, start):
            corrected = wanted + feedback[row, start:row] @ errors[start:row]
            rounded[row] = np.rint(corrected).clip(-limit, limit)
            errors[row] = matrix[row] - rounded[row]
    return rounded
