"""A compiled model, loaded into ONNX Runtime: token ids in, numbers out."""

import json
import math
import os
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

_COMPILER_VERSION = 1  # raise it whenever the same weights would compile to other files


class Model:
    """A BERT or XLM-R model on the built-in runtime. Safe to share between threads.

    Attributes:
        files: Where it came from.
        config: Its shape.
        tokenizer: Its tokenizer.
        weights_hash: Names the original weights.
        identity: Changes whenever the same input could get another output.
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

        def build(folder: Path) -> None:
            from churim.runtime.compiler import compile_model

            compile_model(files, config, self.tokenizer, precision, folder)

        folder = cached_build(digest(_COMPILER_VERSION, files.stamp, config.fingerprint, precision), build)
        self._words = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._session = open_session(folder / "graph.onnx")
        self.facts: dict[str, Any] = json.loads((folder / "facts.json").read_bytes())
        self.weights_hash: str = self.facts["weights"]
        self.identity = digest(_COMPILER_VERSION, self.weights_hash, config.fingerprint, precision)

    def word_vectors(self, ids: Ids) -> NDArray[np.float32]:
        """Looks up word embeddings.

        Args:
            ids: The tokens.
        """
        return self._words[ids].astype(np.float32)

    def run(self, sequence: ModelInput, early_exit: bool = False) -> NDArray[np.float32]:
        """Returns the head's output for one sequence.

        Args:
            sequence: The tokens, with their special tokens.
            early_exit: Whether the text's tokens stop one layer early.
        """
        [output] = self._session.run(None, sequence.feed(self._words, early_exit))
        if not np.isfinite(output).all():
            raise ModelError(f"Model {self.files.name} returned a value that is not a number.")
        return np.asarray(output[0])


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
