"""Compiles a model's safetensors into the files that the runtime loads."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from churim.core.settings import Precision
from churim.runtime.config import ModelConfig
from churim.runtime.cross_encoder import to_logit
from churim.runtime.files import ModelFiles
from churim.runtime.graph import Floats, GraphBuilder
from churim.runtime.int8 import Int8GraphBuilder
from churim.runtime.model import open_session
from churim.runtime.samples import Pair, measure_scale, mismatched, sample_pairs
from churim.runtime.tokenizer import Ids, ModelInput, Tokenizer
from churim.runtime.weights import Weights

_EARLY_EXIT_ERROR = 0.05  # the share of the logits' variance that an early exit may change


def compile_model(
    files: ModelFiles, config: ModelConfig, tokenizer: Tokenizer, precision: Precision, folder: Path
) -> None:
    """Writes the graph, the word embeddings, and what was measured on the samples.

    Args:
        files: The model's files.
        config: How to run them.
        tokenizer: The model's.
        precision: How the weights are stored.
        folder: An empty folder to write into.
    """
    weights = Weights(files)
    pairs = sample_pairs(tokenizer, config.max_tokens)
    words = weights["embeddings.word_embeddings.weight"].astype("f2" if precision == "int8" else "f4")
    np.save(folder / "words.npy", words)
    builder = GraphBuilder(weights, config)
    if precision == "int8":
        feeds = [sequence.feed(words) for sequence in _typical_inputs(config, tokenizer, pairs)]
        builder = Int8GraphBuilder(weights, config, _record_activations(builder, feeds, folder))
    graph = _save(builder.build(), folder)
    facts: dict[str, Any] = {"weights": files.content_hash()}
    if config.head == "rank":
        facts["traits"] = _measure_reranker(graph, tokenizer, words, pairs)
    (folder / "facts.json").write_text(json.dumps(facts))


def _measure_reranker(
    graph: Path, tokenizer: Tokenizer, words: NDArray[np.floating], pairs: list[Pair]
) -> dict[str, Any]:
    session = open_session(graph)

    def logit(query: Ids, text: Ids, early_exit: bool = False) -> float:
        [output] = session.run(None, tokenizer.assemble(query, text).feed(words, early_exit))
        return to_logit(output[0])

    exact = np.array([logit(*pair) for pair in pairs + mismatched(pairs)])
    early = np.array([logit(*pair, early_exit=True) for pair in pairs + mismatched(pairs)])
    tolerates_early_exit = bool(np.var(exact - early) < _EARLY_EXIT_ERROR * np.var(exact))
    return asdict(measure_scale(logit, pairs)) | {"tolerates_haste": tolerates_early_exit}


def _record_activations(builder: GraphBuilder, feeds: Sequence[object], folder: Path) -> dict[str, list[Floats]]:
    """Returns what enters each linear layer, for each of the inputs."""
    model = builder.build()
    watched = list(dict.fromkeys(builder.linear_inputs.values()))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in watched)
    with TemporaryDirectory(dir=folder) as scratch:
        session = open_session(_save(model, Path(scratch)))
        runs = [dict(zip(watched, session.run(watched, feed), strict=True)) for feed in feeds]
        del session  # it holds the scratch files open
    return {layer: [run[value] for run in runs] for layer, value in builder.linear_inputs.items()}


def _typical_inputs(config: ModelConfig, tokenizer: Tokenizer, pairs: list[Pair]) -> list[ModelInput]:
    questions, answers = zip(*pairs, strict=True)
    if config.head != "rank":
        return [tokenizer.assemble(ids) for ids in questions + answers]
    # Each answer with its own question and with another's, as relevant and irrelevant pairs look different inside.
    return [
        tokenizer.assemble(questions[number - shift], answer)
        for number, answer in enumerate(answers)
        for shift in (0, 1)
    ]


def _save(model: onnx.ModelProto, folder: Path) -> Path:
    # Weights go beside the graph, since one protobuf file cannot pass 2 GB.
    onnx.save_model(model, folder / "graph.onnx", save_as_external_data=True, location="weights.bin")
    return folder / "graph.onnx"
