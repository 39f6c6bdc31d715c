"""A compiled model, loaded into ONNX Runtime: token ids in, numbers out."""

import json
import math
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.errors import ModelError
from churim.core.settings import Precision
from churim.runtime.build_cache import cached_build
from churim.runtime.config import ModelConfig
from churim.runtime.files import ModelFiles
from churim.runtime.tokenizer import Ids, ModelInput, load_tokenizer

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read at import

import onnxruntime

_COMPILER_VERSION = 5  # raise it whenever the same weights would compile to other files


class Model:
    """A BERT or XLM-R model on the built-in runtime. Safe to share between threads.

    Attributes:
        files: Where it came from.
        config: Its shape.
        tokenizer: Its tokenizer.
        weights_hash: Names the original weights.
        identity: Covers the weights, the precision and the compiler. It is the same on every CPU, although the
            rounding differs, so that a calibration can move between machines.
        facts: What was measured when it was compiled.
    """

    def __init__(self, files: ModelFiles, config: ModelConfig, precision: Precision) -> None:
        """Loads the model, and compiles it first if the cache does not hold it.

        Args:
            files: The model's files.
            config: How to run them.
            precision: How the weights are stored.
        """
        self.files = files
        self.config = config
        self.tokenizer = load_tokenizer(files.folder / "tokenizer.json")

        bits = weight_bits() if precision == "int8" else None

        def build(folder: Path) -> None:
            from churim.runtime.compiler import Compiler

            Compiler(files, config, self.tokenizer, bits, folder).write()

        folder = cached_build(digest(_COMPILER_VERSION, files.stamp, config, bits), build)
        self._folder = folder
        self._words = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._session = open_session(folder / "graph.onnx")
        self.facts: dict[str, Any] = json.loads((folder / "facts.json").read_bytes())
        self.weights_hash: str = self.facts["weights"]
        self.identity = digest(_COMPILER_VERSION, self.weights_hash, config, precision)

    def word_vectors(self, ids: Ids) -> NDArray[np.floating]:
        """Looks up word embeddings, in the precision in which they are stored.

        Args:
            ids: The tokens.
        """
        return self._words.take(ids, axis=0)

    def run(self, sequence: ModelInput) -> NDArray[np.float32]:
        """Returns the graph's output for one sequence.

        Args:
            sequence: The tokens, with their special tokens.
        """
        [output] = self._session.run(None, sequence.feed(self._words))
        return self._checked(output[0])

    def _checked(self, output: NDArray[np.float32]) -> NDArray[np.float32]:
        if not np.isfinite(output).all():
            raise ModelError(f"Model {self.files.name} returned a value that is not a number.")
        return output


@cache
def weight_bits() -> int:
    """Returns how many bits a quantised weight may have on this CPU.

    AVX2 without VNNI adds two 8-bit products in 16 bits, which only 7-bit weights cannot overflow.
    """
    [error] = _small_graph("overflow_check").run(None, {})
    return 7 if error.any() else 8


def word_cosines(query: NDArray[np.float32], text: NDArray[np.floating]) -> NDArray[np.float32]:
    """Returns [query tokens, text tokens] cosines. NumPy would start BLAS threads against the executor's.

    Args:
        query: Word embeddings of length 1.
        text: Word embeddings as a model stores them.
    """
    [cosines] = _small_graph("cosines", text.dtype.name).run(None, {"query": query, "text": text})
    return np.asarray(cosines)


@cache
def _small_graph(name: str, *arguments: str) -> onnxruntime.InferenceSession:
    """Loads one of `small_graphs`. They are cached like models, since importing the builder takes a while."""

    def build(folder: Path) -> None:
        from churim.runtime import small_graphs

        (folder / "small.onnx").write_bytes(getattr(small_graphs, name)(*arguments))

    return open_session(cached_build(digest(_COMPILER_VERSION, name, arguments), build) / "small.onnx")


def split_evenly(ids: Ids, longest: int) -> list[Ids]:
    """Cuts a text into the fewest windows of equal length. An empty text gives one empty window.

    Args:
        ids: The text's tokens.
        longest: The most tokens in a window.
    """
    return np.array_split(ids, max(1, math.ceil(len(ids) / longest)))


def open_session(graph: Path) -> onnxruntime.InferenceSession:
    """Loads a graph to run on one thread, since the executor runs one sequence on each core.

    Args:
        graph: An ONNX file.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    # The graph is already fused as measured best, and a memory plan per length would grow without end.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])
