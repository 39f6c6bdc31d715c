"""From a model's safetensors to the files that the runtime loads."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from numpy.typing import NDArray

from churim.runtime.files import ModelFiles
from churim.runtime.graph import Floats, Graph
from churim.runtime.int8 import Int8Graph
from churim.runtime.recipe import Recipe
from churim.runtime.samples import SAMPLES
from churim.runtime.session import Session, open_session
from churim.runtime.tokenizer import Input, Tokenizer
from churim.runtime.weights import Weights

_AGREEMENT = 0.95  # of the variance in the logits


def compile_model(files: ModelFiles, recipe: Recipe, tokenizer: Tokenizer, int8: bool, folder: Path) -> None:
    weights, samples = Weights(files), _sample_inputs(recipe, tokenizer)
    words = weights["embeddings.word_embeddings.weight"].astype("f2" if int8 else "f4")
    np.save(folder / "words.npy", words)
    graph = Graph(weights, recipe)
    if int8:
        graph = Int8Graph(weights, recipe, _observe(graph, [sample.feed(words) for sample in samples], folder))
    path = _save(graph.build(), folder)
    tolerates_haste = recipe.head == "rank" and _tolerates_haste(open_session(path), samples, words)
    (folder / "traits.json").write_text(
        json.dumps({"tolerates_haste": tolerates_haste, "weights": files.content_hash()})
    )


def _observe(graph: Graph, feeds: Sequence[object], folder: Path) -> dict[str, list[Floats]]:
    """What enters each linear layer, for each of the inputs."""
    model = graph.build()
    watched = list(dict.fromkeys(graph.linear_inputs.values()))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in watched)
    with TemporaryDirectory(dir=folder) as scratch:
        session = open_session(_save(model, Path(scratch)))
        runs = [session.run(watched, feed) for feed in feeds]
        del session  # it holds the scratch files open
    seen = {name: list(values) for name, values in zip(watched, zip(*runs, strict=True), strict=True)}
    return {layer: seen[x] for layer, x in graph.linear_inputs.items()}


def _tolerates_haste(session: Session, samples: list[Input], words: NDArray[np.floating]) -> bool:
    """Whether this model's logits hardly change when the text leaves one layer early."""
    careful, hasty = (
        np.array([session.run(None, sample.feed(words, haste))[0][0, -1] for sample in samples])
        for haste in (False, True)
    )
    return bool(np.var(careful - hasty) < (1 - _AGREEMENT) * np.var(careful))


def _sample_inputs(recipe: Recipe, tokenizer: Tokenizer) -> list[Input]:
    room = recipe.max_tokens - tokenizer.pair_overhead
    questions = [tokenizer.encode(question).ids[: room // 4] for question, _ in SAMPLES]
    answers = [tokenizer.encode(answer).ids[: room * 3 // 4] for _, answer in SAMPLES]
    if recipe.head != "rank":
        return [tokenizer.assemble(ids) for ids in questions + answers]
    # Each answer with its own question and with another's, as relevant and irrelevant pairs look different inside.
    return [tokenizer.assemble(questions[n - shift], answer) for n, answer in enumerate(answers) for shift in (0, 1)]


def _save(model: onnx.ModelProto, folder: Path) -> Path:
    # Weights go beside the graph, since one protobuf file cannot pass 2 GB.
    onnx.save_model(model, folder / "graph.onnx", save_as_external_data=True, location="weights.bin")
    return folder / "graph.onnx"
