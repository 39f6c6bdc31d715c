"""Compiles a model's safetensors into the files that the runtime loads."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from churim.runtime.config import ModelConfig
from churim.runtime.cross_encoder import PartialPair, draft_feed, to_logit
from churim.runtime.files import ModelFiles
from churim.runtime.forecast import add_forecasts, checking_pairs, fitting_pairs
from churim.runtime.graph import Floats, GraphBuilder, attention_name
from churim.runtime.int8 import Int8GraphBuilder
from churim.runtime.model import open_session
from churim.runtime.samples import measure_scale, sample_pairs
from churim.runtime.tokenizer import Ids, ModelInput, Tokenizer
from churim.runtime.weights import Weights

# A draft stops the text at the first of these shares of the layers at which it correlates well enough with the logit.
_DRAFT_DEPTHS = (1 / 3, 1 / 2, 2 / 3)
_DRAFT_CORRELATION = 0.88


class Compiler:
    """Compiles one model, and measures it on the built-in samples."""

    def __init__(
        self, files: ModelFiles, config: ModelConfig, tokenizer: Tokenizer, weight_bits: int | None, folder: Path
    ) -> None:
        """Reads the word embeddings, and observes the activations that quantising needs.

        Args:
            files: The model's files.
            config: How to run them.
            tokenizer: The model's.
            weight_bits: How many bits a quantised weight may have. `None` keeps float32.
            folder: An empty folder to write into.
        """
        self._files = files
        self._config = config
        self._tokenizer = tokenizer
        self._folder = folder
        self._weights = Weights(files)
        self._samples = sample_pairs(tokenizer, config.max_tokens)
        self._builder = GraphBuilder(self._weights, config)
        self._words: Any = self._weights["embeddings.word_embeddings.weight"]
        if weight_bits:
            _, activations = self._observe(self._typical_inputs())
            self._builder = Int8GraphBuilder(self._weights, config, activations, weight_bits)
            self._words = self._words.astype(self._builder.word_type)

    def write(self) -> None:
        """Writes the graphs, the word embeddings, and what was measured."""
        np.save(self._folder / "words.npy", self._words)
        facts: dict[str, Any] = {"weights": self._files.content_hash()}
        if self._config.head == "rank":
            facts |= self._write_reranker()
        else:
            _save(self._builder.encoder(), self._folder / "graph.onnx")
        (self._folder / "facts.json").write_text(json.dumps(facts))

    def _write_reranker(self) -> dict[str, Any]:
        draft = self._fit_draft()
        depth = draft["depth"] if draft else 0
        early = open_session(_save(self._builder.encoder(stop=depth), self._folder / "graph.onnx"))
        late = open_session(_save(self._builder.resumption(depth), self._folder / "resumption.onnx"))
        if draft:
            _save(self._builder.draft(depth), self._folder / "draft.onnx")

        def logit(query: Ids, text: Ids) -> float:
            [hidden] = early.run(None, self._tokenizer.assemble(query, text).feed(self._words))
            output, _ = late.run(None, {"hidden": hidden})
            return to_logit(output[0])

        return {"scale": asdict(measure_scale(logit, self._samples)), "draft": draft}

    def _fit_draft(self) -> dict[str, Any] | None:
        """Returns the least depth at which drafts are good enough, and the line that puts them on the logits' scale."""
        layers = self._config.layers
        depths = sorted({max(round(share * layers), 1) for share in _DRAFT_DEPTHS})
        depths = [depth for depth in depths if depth < layers - 1]  # the last layer has nothing to save
        if not depths:
            return None
        watched = [attention_name(layer, "key") for layer in range(depths[0], layers)]
        fitting = [self._tokenizer.assemble(*pair) for pair in fitting_pairs(self._samples, self._tokenizer)]
        _, fitting_states = self._observe(fitting, watched)
        text_states = {
            name: np.concatenate([hidden[sequence.text] for sequence, hidden in zip(fitting, runs, strict=True)])
            for name, runs in fitting_states.items()
        }
        checking = [self._tokenizer.assemble(*pair) for pair in checking_pairs(self._samples)]
        outputs, states = self._observe(checking, watched)
        logits = [to_logit(output) for output in outputs]

        for depth in depths:
            add_forecasts(self._weights, text_states, depth, layers)
            feeds = [
                draft_feed([PartialPair(hidden[None], sequence.text)])
                for sequence, hidden in zip(checking, states[attention_name(depth, "key")], strict=True)
            ]
            drafts = [to_logit(output) for [output] in self._run_once(self._builder.draft(depth), feeds)]
            if np.std(drafts) == 0 or np.std(logits) == 0:
                continue
            correlation = float(np.corrcoef(drafts, logits)[0, 1])
            if correlation >= _DRAFT_CORRELATION:
                slope, intercept = np.polyfit(drafts, logits, 1).tolist()
                return {"depth": depth, "correlation": correlation, "slope": slope, "intercept": intercept}
        return None

    def _observe(
        self, sequences: Sequence[ModelInput], layers: Sequence[str] | None = None
    ) -> tuple[list[Floats], dict[str, list[Floats]]]:
        """Returns for each sequence the head's output, and what enters some linear layers (by default, all)."""
        model = self._builder.encoder()
        inputs = {layer: self._builder.linear_inputs[layer] for layer in layers or self._builder.linear_inputs}
        watched = list(dict.fromkeys(inputs.values()))
        model.graph.output.extend(onnx.ValueInfoProto(name=value) for value in watched)
        runs = self._run_once(model, (sequence.feed(self._words) for sequence in sequences))
        head_outputs, *observed = [list(outputs) for outputs in zip(*runs, strict=True)]
        by_value = dict(zip(watched, observed, strict=True))
        return head_outputs, {layer: by_value[value] for layer, value in inputs.items()}

    def _run_once(self, model: onnx.ModelProto, feeds: Iterable[object]) -> list[list[Floats]]:
        """Runs a graph that is not kept. Returns its outputs for each feed, without their first dimension."""
        with TemporaryDirectory(dir=self._folder) as scratch:
            session = open_session(_save(model, Path(scratch) / "trial.onnx"))
            runs = [[output[0] for output in session.run(None, feed)] for feed in feeds]
            del session  # it holds the scratch files open
        return runs

    def _typical_inputs(self) -> list[ModelInput]:
        questions, answers = zip(*self._samples, strict=True)
        if self._config.head != "rank":
            return [self._tokenizer.assemble(ids) for ids in questions + answers]
        # Each answer with its own question and with another's, as relevant and irrelevant pairs look different inside.
        return [
            self._tokenizer.assemble(questions[number - shift], answer)
            for number, answer in enumerate(answers)
            for shift in (0, 1)
        ]


def _save(model: onnx.ModelProto, path: Path) -> Path:
    # Weights go beside the graph, since one protobuf file cannot pass 2 GB.
    onnx.save_model(model, path, save_as_external_data=True, location=path.with_suffix(".bin").name)
    return path
