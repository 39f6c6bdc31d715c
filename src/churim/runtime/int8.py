"""The encoder's linear layers in int8, with one scale per token and one per output channel."""

from collections.abc import Mapping

import numpy as np

from churim.runtime.config import ModelConfig
from churim.runtime.graph import Floats, GraphBuilder, Linear
from churim.runtime.weights import Weights

# AVX2 without VNNI adds two 8-bit products in 16 bits, which only 7-bit weights cannot overflow.
_WEIGHT_LIMIT = 63
_FIRST_TOKEN_WEIGHT = 8  # the score is read from the first token, whose activations are unlike the others'
_DAMPING = 0.1
_BLOCK_ROWS = 64


class Int8GraphBuilder(GraphBuilder):
    """Builds the graph with quantised linear layers."""

    def __init__(self, weights: Weights, config: ModelConfig, activations: Mapping[str, list[Floats]]) -> None:
        """Starts an empty graph.

        Args:
            weights: The model's tensors.
            config: Its shape.
            activations: What entered each linear layer of the float32 graph, for each sample text.
        """
        super().__init__(weights, config)
        self._activations = activations

    def _linears(self, hidden: str, *names: str) -> list[Linear]:
        matrix = np.concatenate([self._weights[f"{name}.weight"] for name in names]).T
        runs = self._activations[names[0]]
        first_tokens = [run[:1] for run in runs]
        samples = np.concatenate(runs + first_tokens * _FIRST_TOKEN_WEIGHT)
        quantized, token_scales, zero_point = self._quantize(hidden, samples)
        channel_scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _WEIGHT_LIMIT
        rounded = _round_weights(matrix / channel_scales, samples)
        linears = []
        for name, columns in zip(names, np.split(np.arange(matrix.shape[1]), len(names)), strict=True):
            weights = self._constant(rounded[:, columns], np.int8)
            scales = self._constant(channel_scales[columns])
            product = self._op("MatMulIntegerToFloat", quantized, weights, token_scales, scales, zero_point)
            linears.append(Linear(product, self._weights[f"{name}.bias"]))
        return linears

    def _quantize(self, hidden: str, samples: Floats) -> tuple[str, str, str]:
        """Adds the operators that turn a value into bytes. Returns the bytes, each token's scale and the zero point."""
        # The byte is split between the signs as the values are: after GELU nearly all of it goes to the positive side.
        below = np.abs(samples.min(axis=1)).mean()
        above = np.abs(samples.max(axis=1)).mean()
        zero = int(np.clip(255 * below / (below + above + 1e-12), 16, 239))
        positive_scale = self._op("Div", self._op("ReduceMax", hidden, axes=[1]), self._constant(255 - zero))
        negative_scale = self._op("Div", self._op("ReduceMin", hidden, axes=[1]), self._constant(-zero))
        scales = self._op("Max", positive_scale, negative_scale, self._constant(1e-12))
        flat_scales = self._op("Reshape", scales, self._integers(-1))
        zero_point = self._constant(zero, np.uint8)
        zero_points = self._op("Expand", zero_point, self._op("Shape", flat_scales))
        return self._op("QuantizeLinear", hidden, flat_scales, zero_points, axis=0), scales, zero_point


def _round_weights(matrix: Floats, inputs: Floats) -> Floats:
    """Rounds row by row, each row making up for the errors of those before it on inputs like these (GPTQ)."""
    moments = (inputs.T @ inputs).astype(np.float64)
    moments += np.eye(len(moments)) * (_DAMPING * moments.diagonal().mean() + 1e-9)
    factor = np.linalg.cholesky(moments[::-1, ::-1])[::-1, ::-1]
    feedback = np.ascontiguousarray((factor / factor.diagonal()).T, np.float32)
    errors = np.zeros(matrix.shape, np.float32)
    rounded = np.zeros(matrix.shape, np.float32)
    for start in range(0, len(matrix), _BLOCK_ROWS):  # in blocks, so that most of the work is one matrix product
        rows = slice(start, start + _BLOCK_ROWS)
        block = matrix[rows] + feedback[rows, :start] @ errors[:start]
        for row, wanted in enumerate(block, start):
            corrected = wanted + feedback[row, start:row] @ errors[start:row]
            rounded[row] = np.clip(np.rint(corrected), -_WEIGHT_LIMIT, _WEIGHT_LIMIT)
            errors[row] = matrix[row] - rounded[row]
    return rounded
