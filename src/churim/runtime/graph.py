"""The ONNX graph of a BERT or XLM-R encoder, for one unpadded sequence a run.

With no padding and no batch, a score cannot depend on its neighbours. Word embeddings are looked up outside the
graph, so that their large table stays on disk. Values are [tokens, width] throughout.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from churim.runtime.recipe import Recipe
from churim.runtime.weights import Weights

_FUSED = {"MatMulIntegerToFloat", "MultiHeadAttention", "BiasGelu"}

Floats = NDArray[np.float32]
Linear = tuple[str, Floats]  # a matrix product, and the bias that its consumer still has to add


class Graph:
    """The float32 graph."""

    def __init__(self, weights: Weights, recipe: Recipe) -> None:
        self.weights, self.recipe = weights, recipe
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.linear_inputs: dict[str, str] = {}

    def build(self) -> onnx.ModelProto:
        """`late` lists the tokens that a reranker's second-last layer carries on."""
        layers = self.recipe.layers
        inputs = [
            helper.make_tensor_value_info("words", TensorProto.FLOAT, ["tokens", self.recipe.width]),
            helper.make_tensor_value_info("types", TensorProto.INT64, ["tokens"]),
            helper.make_tensor_value_info("late", TensorProto.INT64, ["kept"]),
        ]
        kept = {} if self.recipe.head in ("mean", "sparse") else {layers - 1: self.integers(0)}
        if self.recipe.head == "rank":
            kept[layers - 2] = "late"
        x = self.embed("words", "types")
        for number in range(layers):
            x = self.layer(x, number, kept.get(number))
        return self.model(inputs, self.head(x))

    def model(self, inputs: list[onnx.ValueInfoProto], *outputs: str) -> onnx.ModelProto:
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "encoder", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def embed(self, words: str, types: str) -> str:
        table = self.weights["embeddings.position_embeddings.weight"][self.recipe.first_position :]
        positions = self.op("Slice", self.constant(table), self.integers(0), self.op("Shape", types))
        kinds = self.weights["embeddings.token_type_embeddings.weight"]
        # XLM-R has one token type, whatever its tokenizer emits.
        typed = self.op("Gather", self.constant(np.resize(kinds, (2, kinds.shape[1]))), types)
        return self.norm(self.op("Add", self.op("Add", words, typed), positions), "embeddings.LayerNorm")

    def layer(self, x: str, number: int, keep: str | None = None) -> str:
        """One encoder layer. All tokens are attended to, but only those in `keep` are carried on."""
        name = f"encoder.layer.{number}"
        query, key, value = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        if keep:
            kept = self.op("Gather", x, keep)
            parts = self.linears(kept, query) + self.linears(x, key, value)
        else:
            kept, parts = x, self.linears(x, query, key, value)
        batched = [self.op("Unsqueeze", product, self.integers(0)) for product, _ in parts]
        biases = self.constant(np.concatenate([bias for _, bias in parts]))
        mixed = self.op("MultiHeadAttention", *batched, biases, num_heads=self.recipe.attention_heads)
        x = self.project(self.op("Squeeze", mixed, self.integers(0)), kept, f"{name}.attention.output")
        [(inner, bias)] = self.linears(x, f"{name}.intermediate.dense")
        return self.project(self.op("BiasGelu", inner, self.constant(bias)), x, f"{name}.output")

    def head(self, x: str) -> str:
        if self.recipe.head == "sparse":
            product, bias = self.exact_linear(x, "lm_head.dense")
            x = self.norm(self.op("BiasGelu", product, self.constant(bias)), "lm_head.layer_norm")
            [(product, bias)] = self.linears(x, "lm_head.decoder")
            return self.with_bias((self.op("ReduceMax", product, axes=[0]), bias))
        if self.recipe.head != "rank":
            return self.op("ReduceMean", x, axes=[0])
        roberta = "classifier.out_proj.weight" in self.weights
        pooler, classifier = ("classifier.dense", "classifier.out_proj") if roberta else ("pooler.dense", "classifier")
        pooled = self.op("Tanh", self.with_bias(self.exact_linear(x, pooler)))
        return self.with_bias(self.exact_linear(pooled, classifier))

    def project(self, x: str, residual: str, name: str) -> str:
        [linear] = self.linears(x, f"{name}.dense")
        # The fused SkipLayerNormalization is five times slower than these three operators.
        return self.norm(self.op("Add", self.with_bias(linear), residual), f"{name}.LayerNorm")

    def norm(self, x: str, name: str) -> str:
        scale, shift = (self.constant(self.weights[f"{name}.{part}"]) for part in ("weight", "bias"))
        return self.op("LayerNormalization", x, scale, shift, epsilon=self.recipe.epsilon)

    def linears(self, x: str, *names: str) -> list[Linear]:
        """The encoder's linear layers that read `x`."""
        self.linear_inputs.update(dict.fromkeys(names, x))
        return [self.exact_linear(x, name) for name in names]

    def exact_linear(self, x: str, name: str) -> Linear:
        return self.op("MatMul", x, self.constant(self.weights[f"{name}.weight"].T)), self.weights[f"{name}.bias"]

    def with_bias(self, linear: Linear) -> str:
        return self.op("Add", linear[0], self.constant(linear[1]))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"{kind}_{len(self.nodes)}"
        domain = "com.microsoft" if kind in _FUSED else ""
        self.nodes.append(helper.make_node(kind, inputs, [output], domain=domain, **attributes))
        return output

    def constant(self, value: ArrayLike, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)
