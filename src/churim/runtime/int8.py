"""The encoder's linear layers in int8, with one scale per token and one per output channel."""

from collections.abc import Mapping

import numpy as np

from churim.runtime.graph import Floats, Graph, Linear
from churim.runtime.recipe import Recipe
from churim.runtime.weights import Weights

# AVX2 without VNNI adds two 8-bit products in 16 bits, which only 7-bit weights cannot overflow.
_WEIGHT_LIMIT = 63
_FIRST_TOKEN_WEIGHT = 8  # the score is read from the first token, whose activations are unlike the others'
_DAMPING = 0.1


class Int8Graph(Graph):
    """`observed` holds what entered each linear layer on sample text."""

    def __init__(self, weights: Weights, recipe: Recipe, observed: Mapping[str, list[Floats]]) -> None:
        super().__init__(weights, recipe)
        self.observed = observed

    def linears(self, x: str, *names: str) -> list[Linear]:
        matrix = np.concatenate([self.weights[f"{name}.weight"] for name in names]).T
        runs = self.observed[names[0]]
        seen = np.concatenate(runs + [run[:1] for run in runs] * _FIRST_TOKEN_WEIGHT)
        values, step, zero_point = self.quantise(x, seen)
        scale = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _WEIGHT_LIMIT
        rounded = _round(matrix / scale, seen)
        results = []
        for name, columns in zip(names, np.split(np.arange(len(scale)), len(names)), strict=True):
            operands = values, self.constant(rounded[:, columns], np.int8), step, self.constant(scale[columns])
            results.append((self.op("MatMulIntegerToFloat", *operands, zero_point), self.weights[f"{name}.bias"]))
        return results

    def quantise(self, x: str, seen: Floats) -> tuple[str, str, str]:
        # The byte is split between the signs as the values are: after GELU nearly all of it goes to the positive side.
        below, above = np.abs(seen.min(axis=1)).mean(), np.abs(seen.max(axis=1)).mean()
        zero = int(np.clip(255 * below / (below + above + 1e-12), 16, 239))
        up = self.op("Div", self.op("ReduceMax", x, axes=[1]), self.constant(255 - zero))
        down = self.op("Div", self.op("ReduceMin", x, axes=[1]), self.constant(-zero))
        step = self.op("Max", up, down, self.constant(1e-12))
        steps = self.op("Reshape", step, self.integers(-1))
        zero_point = self.constant(zero, np.uint8)
        zeros = self.op("Expand", zero_point, self.op("Shape", steps))
        return self.op("QuantizeLinear", x, steps, zeros, axis=0), step, zero_point


def _round(matrix: Floats, inputs: Floats) -> Floats:
    """Rounds row by row, each row making up for the errors of those before it on inputs like these (GPTQ)."""
    moments = (inputs.T @ inputs).astype(np.float64)
    moments += np.eye(len(moments)) * (_DAMPING * moments.diagonal().mean() + 1e-9)
    factor = np.linalg.cholesky(moments[::-1, ::-1])[::-1, ::-1]
    feedback = np.ascontiguousarray((factor / factor.diagonal()).T, np.float32)
    errors, rounded = np.zeros(matrix.shape, np.float32), np.zeros(matrix.shape, np.float32)
    for start in range(0, len(matrix), 64):  # in blocks, so that most of the work is one matrix product
        block = matrix[start : start + 64] + feedback[start : start + 64, :start] @ errors[:start]
        for row, wanted in enumerate(block, start):
            corrected = wanted + feedback[row, start:row] @ errors[start:row]
            rounded[row] = np.clip(np.rint(corrected), -_WEIGHT_LIMIT, _WEIGHT_LIMIT)
            errors[row] = matrix[row] - rounded[row]
    return rounded
