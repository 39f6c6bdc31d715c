"""Builds the ONNX graph of a BERT or XLM-R encoder, for one unpadded sequence a run.

With no padding and no batch, a score cannot depend on its neighbours. Word embeddings are looked up outside the
graph, so that their large table stays on disk. Values are [tokens, width] throughout, and go by their names.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from churim.runtime.config import ModelConfig
from churim.runtime.weights import Weights

_MICROSOFT_OPERATORS = {"MatMulIntegerToFloat", "MultiHeadAttention", "BiasGelu"}

Floats = NDArray[np.float32]


class Linear(NamedTuple):
    """The output of a linear layer.

    Attributes:
        product: The name of the matrix product.
        bias: What the next operator still has to add, as most can do that for free.
    """

    product: str
    bias: Floats


class GraphBuilder:
    """Builds the float32 graph.

    Attributes:
        linear_inputs: After `build`, the name of the value that enters each of the encoder's linear layers.
    """

    def __init__(self, weights: Weights, config: ModelConfig) -> None:
        """Starts an empty graph.

        Args:
            weights: The model's tensors.
            config: Its shape.
        """
        self._weights = weights
        self._config = config
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self.linear_inputs: dict[str, str] = {}

    def build(self) -> onnx.ModelProto:
        """Returns the graph.

        Its inputs are the tokens' word embeddings (`words`), their token types (`types`), and the positions that a
        reranker's second-last layer carries on (`late`).
        """
        config = self._config
        inputs = [
            helper.make_tensor_value_info("words", TensorProto.FLOAT, ["tokens", config.width]),
            helper.make_tensor_value_info("types", TensorProto.INT64, ["tokens"]),
            helper.make_tensor_value_info("late", TensorProto.INT64, ["kept"]),
        ]
        kept_positions = {}
        if config.head in ("rank", "cls"):  # these heads read the first token alone
            kept_positions[config.layers - 1] = self._integers(0)
        if config.head == "rank":
            kept_positions[config.layers - 2] = "late"
        hidden = self._embed("words", "types")
        for number in range(config.layers):
            hidden = self._layer(hidden, number, kept_positions.get(number))
        output = helper.make_tensor_value_info(self._head(hidden), TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", inputs, [output], self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _embed(self, words: str, types: str) -> str:
        position_table = self._weights["embeddings.position_embeddings.weight"][self._config.first_position :]
        positions = self._op("Slice", self._constant(position_table), self._integers(0), self._op("Shape", types))
        type_table = self._weights["embeddings.token_type_embeddings.weight"]
        type_table = np.resize(type_table, (2, self._config.width))  # XLM-R has one, whatever its tokenizer emits
        typed_words = self._op("Add", words, self._op("Gather", self._constant(type_table), types))
        return self._normalize(self._op("Add", typed_words, positions), "embeddings.LayerNorm")

    def _layer(self, hidden: str, number: int, kept_positions: str | None) -> str:
        """Adds one encoder layer. All tokens are attended to, but only those at `kept_positions` are carried on."""
        name = f"encoder.layer.{number}"
        query, key, value = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        if kept_positions:
            kept = self._op("Gather", hidden, kept_positions)
            projections = self._linears(kept, query) + self._linears(hidden, key, value)
        else:
            kept = hidden
            projections = self._linears(hidden, query, key, value)
        batched = [self._op("Unsqueeze", projection.product, self._integers(0)) for projection in projections]
        biases = self._constant(np.concatenate([projection.bias for projection in projections]))
        attended = self._op("MultiHeadAttention", *batched, biases, num_heads=self._config.attention_heads)
        hidden = self._output_block(self._op("Squeeze", attended, self._integers(0)), kept, f"{name}.attention.output")
        [intermediate] = self._linears(hidden, f"{name}.intermediate.dense")
        return self._output_block(self._gelu(intermediate), hidden, f"{name}.output")

    def _head(self, hidden: str) -> str:
        if self._config.head == "sparse":
            hidden = self._normalize(self._gelu(self._float_linear(hidden, "lm_head.dense")), "lm_head.layer_norm")
            [decoded] = self._linears(hidden, "lm_head.decoder")
            return self._add_bias(Linear(self._op("ReduceMax", decoded.product, axes=[0]), decoded.bias))
        if self._config.head != "rank":
            return self._op("ReduceMean", hidden, axes=[0])
        is_roberta = "classifier.out_proj.weight" in self._weights
        pooler = "classifier.dense" if is_roberta else "pooler.dense"
        classifier = "classifier.out_proj" if is_roberta else "classifier"
        pooled = self._op("Tanh", self._add_bias(self._float_linear(hidden, pooler)))
        return self._add_bias(self._float_linear(pooled, classifier))

    def _output_block(self, hidden: str, residual: str, name: str) -> str:
        [dense] = self._linears(hidden, f"{name}.dense")
        # The fused SkipLayerNormalization is five times slower than these three operators.
        return self._normalize(self._op("Add", self._add_bias(dense), residual), f"{name}.LayerNorm")

    def _normalize(self, hidden: str, name: str) -> str:
        scale = self._constant(self._weights[f"{name}.weight"])
        shift = self._constant(self._weights[f"{name}.bias"])
        return self._op("LayerNormalization", hidden, scale, shift, epsilon=self._config.epsilon)

    def _linears(self, hidden: str, *names: str) -> list[Linear]:
        """Adds those of the encoder's linear layers that read one value. A subclass may quantise them."""
        self.linear_inputs.update(dict.fromkeys(names, hidden))
        return [self._float_linear(hidden, name) for name in names]

    def _float_linear(self, hidden: str, name: str) -> Linear:
        matrix = self._constant(self._weights[f"{name}.weight"].T)
        return Linear(self._op("MatMul", hidden, matrix), self._weights[f"{name}.bias"])

    def _add_bias(self, linear: Linear) -> str:
        return self._op("Add", linear.product, self._constant(linear.bias))

    def _gelu(self, linear: Linear) -> str:
        return self._op("BiasGelu", linear.product, self._constant(linear.bias))

    def _op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        domain = "com.microsoft" if operator in _MICROSOFT_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output

    def _constant(self, value: ArrayLike, dtype: type = np.float32) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def _integers(self, *values: int) -> str:
        return self._constant(values, np.int64)
