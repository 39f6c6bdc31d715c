"""From a model's safetensors to the files that the runtime loads."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from churim.runtime.files import ModelFiles
from churim.runtime.graph import Floats, Graph
from churim.runtime.int8 import Int8Graph
from churim.runtime.recipe import Recipe
from churim.runtime.session import open_session
from churim.runtime.tokenizer import Ids, Input, Tokenizer
from churim.runtime.traits import Traits, sample_pairs, to_logit
from churim.runtime.weights import Weights


def compile_model(files: ModelFiles, recipe: Recipe, tokenizer: Tokenizer, int8: bool, folder: Path) -> None:
    weights, samples = Weights(files), sample_pairs(tokenizer, recipe.max_tokens)
    words = weights["embeddings.word_embeddings.weight"].astype("f2" if int8 else "f4")
    np.save(folder / "words.npy", words)
    graph = Graph(weights, recipe)
    if int8:
        feeds = [own.feed(words) for own in _typical_inputs(recipe, tokenizer, samples)]
        graph = Int8Graph(weights, recipe, _observe(graph, feeds, folder))
    path, traits = _save(graph.build(), folder), Traits()
    if recipe.head == "rank":
        session = open_session(path)

        def logit(query: Ids, text: Ids, hasty: bool) -> float:
            return to_logit(session.run(None, tokenizer.assemble(query, text).feed(words, hasty))[0][0])

        traits = Traits.measure(logit, samples)
    (folder / "facts.json").write_text(json.dumps({"weights": files.content_hash(), "traits": asdict(traits)}))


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


def _typical_inputs(recipe: Recipe, tokenizer: Tokenizer, samples: list[tuple[Ids, Ids]]) -> list[Input]:
    questions, answers = zip(*samples, strict=True)
    if recipe.head != "rank":
        return [tokenizer.assemble(ids) for ids in questions + answers]
    # Each answer with its own question and with another's, as relevant and irrelevant pairs look different inside.
    return [tokenizer.assemble(questions[n - shift], answer) for n, answer in enumerate(answers) for shift in (0, 1)]


def _save(model: onnx.ModelProto, folder: Path) -> Path:
    # Weights go beside the graph, since one protobuf file cannot pass 2 GB.
    onnx.save_model(model, folder / "graph.onnx", save_as_external_data=True, location="weights.bin")
    return folder / "graph.onnx"
