"""Builds the ONNX graphs of a BERT or XLM-R encoder.

Exact graphs take one unpadded sequence a run, so that a score cannot depend on its neighbours. Word embeddings are
looked up outside the graph, so that their large table stays on disk. Hidden states are [1, tokens, width], and values
go by their names.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from churim.runtime.config import ModelConfig
from churim.runtime.weights import Weights

Floats = NDArray[np.float32]

_AFTER_SOFTMAX = 3


def as_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    """Wraps a graph with the versions of the operators that it is written in.

    Args:
        graph: The graph.
    """
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def attention_name(layer: int, part: str) -> str:
    """Names one of the linear layers before a layer's attention.

    Args:
        layer: The layer, from 0.
        part: "query", "key" or "value".
    """
    return f"encoder.layer.{layer}.attention.self.{part}"


def forecast_name(depth: int, layer: int, part: str) -> str:
    """Names the linear layer that forecasts a text's keys or values in a draft.

    Args:
        depth: How many layers the text has been through.
        layer: The layer whose keys or values are forecast.
        part: "key" or "value".
    """
    return f"forecast.{depth}.{layer}.attention.{part}"


def input_twin(name: str) -> str:
    """Names the linear layer of the exact encoder that reads the same states as another.

    Args:
        name: A linear layer of the encoder, which is its own twin, or a forecast.
    """
    kind, depth, *_ = name.split(".")
    return attention_name(int(depth), "key") if kind == "forecast" else name


class GraphBuilder:
    """Builds graphs in float32, one after another.

    Attributes:
        linear_inputs: The name of the value that enters each of the encoder's linear layers in the last graph.
        word_type: How the word embeddings are stored and fed.
    """

    word_type = "float32"

    def __init__(self, weights: Weights, config: ModelConfig) -> None:
        """Builds nothing yet.

        Args:
            weights: The model's tensors.
            config: Its shape.
        """
        self._weights = weights
        self._config = config
        self._begin()

    def encoder(self, stop: int | None = None) -> onnx.ModelProto:
        """Returns the graph from word embeddings (`words`) and token types (`types`) to the head's output.

        Args:
            stop: Return the hidden states after this many layers instead.
        """
        self._begin()
        words = self._input("words", helper.np_dtype_to_tensor_dtype(np.dtype(self.word_type)))
        hidden = self._embed(self._op("Cast", words, to=TensorProto.FLOAT), self._input("types", TensorProto.INT64))
        if stop is None:
            return self._end(self._layers_and_head(hidden, 0))
        for number in range(stop):
            hidden = self._layer(hidden, number)
        return self._end(hidden)

    def resumption(self, depth: int) -> onnx.ModelProto:
        """Returns the graph from hidden states (`hidden`) to the head's output, and to the last layer's attention.

        Args:
            depth: How many layers those states have been through.
        """
        self._begin()
        output = self._layers_and_head(self._input("hidden", TensorProto.FLOAT), depth)
        last_attention = next(node for node in reversed(self._nodes) if node.op_type == "Attention")
        last_attention.output.extend(["", "", "attention"])
        last_attention.attribute.append(helper.make_attribute("qk_matmul_output_mode", _AFTER_SOFTMAX))
        return self._end(output, "attention")

    def draft(self, depth: int) -> onnx.ModelProto:
        """Returns the graph that carries only the query's tokens through the late layers, for several pairs at once.

        They attend to a forecast of the text's keys and values, whose tensors the weights must hold. The inputs are:

        - `query`: [pairs, query tokens, width], the states of the query's tokens and the special ones.
        - `text`: [1, text tokens, width], the states of all pairs' texts, end to end.
        - `attended`: [pairs, longest pair], each pair's rows among all query tokens followed by all text tokens.
        - `padding`: [pairs, 1, query tokens, longest pair], very negative where `attended` is only padding.

        Args:
            depth: How many layers the states have been through.
        """
        self._begin(batched=True)
        width = self._config.width
        query = self._input("query", TensorProto.FLOAT)
        text = self._input("text", TensorProto.FLOAT)
        attended = self._input("attended", TensorProto.INT64)
        padding = self._input("padding", TensorProto.FLOAT)
        end_to_end = self._integers(1, -1, width)
        as_rows = self._integers(-1, width)
        by_pair = self._op("Concat", self._op("Shape", query, end=1), as_rows, axis=0)
        hidden = self._op("Reshape", query, end_to_end)
        for number in range(depth, self._config.layers):
            memory = []
            for part in ("key", "value"):
                of_query = self._linear(hidden, attention_name(number, part))
                of_text = self._linear(text, forecast_name(depth, number, part))
                rows = self._op("Reshape", self._op("Concat", of_query, of_text, axis=1), as_rows)
                memory.append(self._op("Gather", rows, attended))
            if number == self._config.layers - 1:
                first_tokens = self._first_token(self._op("Reshape", hidden, by_pair), axis=1)
                hidden = self._op("Reshape", first_tokens, end_to_end)
                padding = self._first_token(padding, axis=2)
            queries = self._op("Reshape", self._linear(hidden, attention_name(number, "query")), by_pair)
            attention = self._op("Reshape", self._attention(queries, *memory, padding), end_to_end)
            hidden = self._feed_forward(attention, hidden, number)
        return self._end(self._head(self._op("Reshape", hidden, by_pair)))

    def _embed(self, words: str, types: str) -> str:
        position_table = self._weights["embeddings.position_embeddings.weight"][self._config.first_position :]
        positions = self._op("Slice", self._constant(position_table), self._integers(0), self._op("Shape", types))
        type_table = self._weights["embeddings.token_type_embeddings.weight"]
        type_table = np.resize(type_table, (2, self._config.width))  # XLM-R has one, whatever its tokenizer emits
        typed_words = self._op("Add", words, self._op("Gather", self._constant(type_table), types))
        summed = self._op("Unsqueeze", self._op("Add", typed_words, positions), self._integers(0))
        return self._normalize(summed, "embeddings.LayerNorm")

    def _layers_and_head(self, hidden: str, start: int) -> str:
        for number in range(start, self._config.layers):
            hidden = self._layer(hidden, number)
        return self._head(hidden)

    def _layer(self, hidden: str, number: int) -> str:
        keys = self._linear(hidden, attention_name(number, "key"))
        values = self._linear(hidden, attention_name(number, "value"))
        if number == self._config.layers - 1 and self._config.head in ("rank", "cls"):
            hidden = self._first_token(hidden, axis=1)  # these heads read nothing else
        queries = self._linear(hidden, attention_name(number, "query"))
        return self._feed_forward(self._attention(queries, keys, values), hidden, number)

    def _attention(self, *queries_keys_values_mask: str) -> str:
        heads = self._config.attention_heads
        return self._op("Attention", *queries_keys_values_mask, q_num_heads=heads, kv_num_heads=heads)

    def _feed_forward(self, attention: str, residual: str, number: int) -> str:
        """Adds all of a layer that follows its attention."""
        name = f"encoder.layer.{number}"
        hidden = self._output_block(attention, residual, f"{name}.attention.output")
        intermediate = self._op("Gelu", self._linear(hidden, f"{name}.intermediate.dense"))
        return self._output_block(intermediate, hidden, f"{name}.output")

    def _head(self, hidden: str) -> str:
        """Adds the head, whose output is [sequences, numbers]."""
        over_tokens = self._integers(1)
        if self._config.head == "sparse":
            hidden = self._op("Gelu", self._float_linear(hidden, "lm_head.dense"))
            decoded = self._linear(self._normalize(hidden, "lm_head.layer_norm"), "lm_head.decoder")
            return self._op("ReduceMax", decoded, over_tokens, keepdims=0)
        hidden = self._op("ReduceMean", hidden, over_tokens, keepdims=0)
        if self._config.head != "rank":
            return hidden
        is_roberta = "classifier.out_proj.weight" in self._weights
        pooler = "classifier.dense" if is_roberta else "pooler.dense"
        classifier = "classifier.out_proj" if is_roberta else "classifier"
        return self._float_linear(self._op("Tanh", self._float_linear(hidden, pooler)), classifier)

    def _output_block(self, hidden: str, residual: str, name: str) -> str:
        # The fused SkipLayerNormalization is five times slower than these operators.
        summed = self._op("Add", self._linear(hidden, f"{name}.dense"), residual)
        return self._normalize(summed, f"{name}.LayerNorm")

    def _normalize(self, hidden: str, name: str) -> str:
        scale = self._constant(self._weights[f"{name}.weight"])
        shift = self._constant(self._weights[f"{name}.bias"])
        return self._op("LayerNormalization", hidden, scale, shift, epsilon=self._config.epsilon)

    def _first_token(self, value: str, axis: int) -> str:
        return self._op("Gather", value, self._integers(0), axis=axis)

    def _linear(self, hidden: str, name: str) -> str:
        """Adds one of the large linear layers, which a subclass may quantise."""
        self.linear_inputs[name] = hidden
        return self._float_linear(hidden, name)

    def _float_linear(self, hidden: str, name: str) -> str:
        product = self._op("MatMul", hidden, self._constant(self._weights[f"{name}.weight"].T))
        return self._op("Add", product, self._constant(self._weights[f"{name}.bias"]))

    def _begin(self, batched: bool = False) -> None:
        self._batched = batched
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self.linear_inputs: dict[str, str] = {}

    def _end(self, *names: str) -> onnx.ModelProto:
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        return as_model(helper.make_graph(self._nodes, "encoder", self._inputs, outputs, self._constants))

    def _input(self, name: str, element_type: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type, None))
        return name

    def _op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, value: ArrayLike, dtype: type = np.float32) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def _integers(self, *values: int) -> str:
        return self._constant(values, np.int64)
