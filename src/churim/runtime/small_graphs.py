"""Two graphs that belong to no model: a check of the CPU, and cosines between word embeddings."""

from collections.abc import Sequence

from onnx import NodeProto, TensorProto, ValueInfoProto, helper

from churim.runtime.graph import as_model


def overflow_check() -> bytes:
    """Returns a graph that multiplies the largest bytes, and gives 0 unless the CPU's integer products overflow."""
    constants = [
        helper.make_tensor("activations", TensorProto.UINT8, [4, 64], [255] * 256),
        helper.make_tensor("weights", TensorProto.INT8, [64, 16], [127] * 1024),
        helper.make_tensor("expected", TensorProto.INT32, [], [255 * 127 * 64]),
    ]
    nodes = [
        helper.make_node("MatMulInteger", ["activations", "weights"], ["product"]),
        helper.make_node("Sub", ["product", "expected"], ["error"]),
    ]
    return _serialized(nodes, [], helper.make_tensor_value_info("error", TensorProto.INT32, None), constants)


def cosines(word_type: str) -> bytes:
    """Returns a graph from unit vectors (`query`) and word embeddings (`text`) to [query tokens, text tokens] cosines.

    Args:
        word_type: "float16" or "float32", as the word embeddings are stored.
    """
    stored_as = TensorProto.FLOAT16 if word_type == "float16" else TensorProto.FLOAT
    inputs = [
        helper.make_tensor_value_info("query", TensorProto.FLOAT, None),
        helper.make_tensor_value_info("text", stored_as, None),
    ]
    constants = [
        helper.make_tensor("last_axis", TensorProto.INT64, [1], [1]),
        helper.make_tensor("epsilon", TensorProto.FLOAT, [], [1e-9]),
    ]
    nodes = [
        helper.make_node("Cast", ["text"], ["words"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["words", "words"], ["squares"]),
        helper.make_node("ReduceSum", ["squares", "last_axis"], ["squared_lengths"], keepdims=0),
        helper.make_node("Sqrt", ["squared_lengths"], ["lengths"]),
        helper.make_node("Add", ["lengths", "epsilon"], ["divisors"]),
        helper.make_node("Gemm", ["query", "words"], ["products"], transB=1),
        helper.make_node("Div", ["products", "divisors"], ["cosines"]),
    ]
    return _serialized(nodes, inputs, helper.make_tensor_value_info("cosines", TensorProto.FLOAT, None), constants)


def _serialized(
    nodes: Sequence[NodeProto],
    inputs: Sequence[ValueInfoProto],
    output: ValueInfoProto,
    constants: Sequence[TensorProto],
) -> bytes:
    return bytes(as_model(helper.make_graph(nodes, output.name, inputs, [output], constants)).SerializeToString())
