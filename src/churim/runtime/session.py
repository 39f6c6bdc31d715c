"""ONNX Runtime sessions: single-threaded, because the executor runs one sequence on each core."""

import os
from pathlib import Path
from typing import TypeAlias

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read at import

import onnxruntime
from onnxruntime import InferenceSession

Session: TypeAlias = InferenceSession


def open_session(graph: Path) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # The graph is already fused as measured best, and a memory plan per length would grow without end.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return Session(str(graph), options, providers=["CPUExecutionProvider"])
