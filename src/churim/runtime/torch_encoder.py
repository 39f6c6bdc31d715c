"""Any cross-encoder that sentence-transformers loads, on a GPU if there is one."""

import json
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.errors import ModelError, needs_extra
from churim.core.settings import Settings
from churim.core.unicode import repair
from churim.runtime.compiled import cached_build
from churim.runtime.executor import thread_count
from churim.runtime.files import ModelFiles
from churim.runtime.recipe import Recipe
from churim.runtime.tokenizer import Ids, Tokenizer
from churim.runtime.traits import Traits, sample_pairs, to_logit

# Padded tokens a batch. On a CPU one pair at a time is about as quick, and its score never depends on a neighbour.
BATCH_TOKENS = {"cpu": 1, "cuda": 16_384}


def has_gpu() -> bool:
    """Importing torch takes seconds, so it is asked only where NVIDIA's driver is."""
    if not shutil.which("nvidia-smi") or not find_spec("sentence_transformers"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def quieten() -> None:
    from transformers.utils import logging

    logging.disable_progress_bar()


class TorchEncoder:
    def __init__(self, files: ModelFiles, settings: Settings, why: str) -> None:
        if "auto_map" in files.json("config.json") and not settings.trust_remote_code:
            raise ModelError(f"Model {files.name} brings its own code. If you trust it, pass --trust-remote-code.")
        with needs_extra("torch", f"Model {files.name} ({why})"):
            import torch
            from sentence_transformers import CrossEncoder
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise ModelError("device=cuda was asked for, but torch finds no GPU.")
        self.files, self.device = files, "cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu"
        dtype = torch.float32
        if self.device == "cuda" and settings.precision != "float32":
            # Decoders overflow float16, and encoders lose too many digits in bfloat16.
            causal = "ForCausalLM" in str(files.json("config.json").get("architectures"))
            dtype = torch.bfloat16 if causal and torch.cuda.is_bf16_supported() else torch.float16
        quieten()
        torch.set_num_threads(thread_count())
        source = files.name if settings.trust_remote_code else str(files.folder)  # only the hub has its code
        try:
            self._model = CrossEncoder(
                source, device=self.device, trust_remote_code=settings.trust_remote_code, model_kwargs={"dtype": dtype}
            )
            overhead = self._model.preprocess([("a", "a")], prompt=self._prompt())["input_ids"].shape[-1] - 2
        except (OSError, ValueError, RuntimeError, ImportError) as error:
            raise ModelError(f"Model {files.name} cannot be loaded: {str(error).strip().splitlines()[0]}") from error
        if self._model.num_labels > 2:
            raise ModelError(
                f"Model {files.name} has no ranking head: it tells {self._model.num_labels} classes apart."
            )
        self.tokenizer = Tokenizer(self._model.tokenizer.backend_tokenizer.to_str().encode())
        self.tokenizer.pair_overhead = overhead
        self.recipe = Recipe("rank", 0, 0, 0, 0, 0, min(self._model.max_seq_length or 512, 1 << 20))
        self.identity = digest(files.stamp, str(dtype), files.json("config_sentence_transformers.json"))
        self._raw, self._lock = torch.nn.Identity(), threading.Lock()
        self._words = self._model.transformers_model.get_input_embeddings().weight.detach().cpu()
        self._centre = self._words[::16].float().mean(dim=0)  # in some models all words point much the same way
        self._control = re.compile("|".join(map(re.escape, self.tokenizer.control_tokens)) or "(?!)")

    @cached_property
    def traits(self) -> Traits:
        def logit(query: Ids, text: Ids, hasty: bool) -> float:
            return self.logits([(self.tokenizer.decode(query), self.tokenizer.decode(text))])[0]

        def measure(folder: Path) -> None:
            samples = sample_pairs(self.tokenizer, self.recipe.max_tokens)
            (folder / "traits.json").write_text(json.dumps(asdict(Traits.measure(logit, samples, try_haste=False))))

        return Traits(**json.loads((cached_build(self.identity, measure) / "traits.json").read_bytes()))

    def word_vectors(self, ids: Ids) -> NDArray[np.float32]:
        return np.asarray(self._words[ids].float() - self._centre)

    def batches(self, lengths: Sequence[int], keep_order: bool = False) -> Iterator[list[int]]:
        """Positions, by length so that little is padding."""
        batch: list[int] = []
        for place in range(len(lengths)) if keep_order else sorted(range(len(lengths)), key=lengths.__getitem__):
            if batch and max(lengths[own] for own in [*batch, place]) * (len(batch) + 1) > BATCH_TOKENS[self.device]:
                yield batch
                batch = []
            batch.append(place)
        if batch:
            yield batch

    def logits(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        plain = [tuple(self._control.sub(lambda m: f"{m[0][0]} {m[0][1:]}", text) for text in pair) for pair in pairs]
        return [to_logit(np.atleast_1d(output)) for output in self.predict(plain, self._raw)]

    def predict(self, pairs: Sequence[Sequence[str]], activation: object = None) -> NDArray[np.float32]:
        with self._lock:
            given = [list(map(repair, pair)) for pair in pairs]
            output = self._model.predict(
                given, batch_size=len(given), activation_fn=activation, show_progress_bar=False
            )
        if not np.isfinite(output).all():
            raise ModelError(f"Model {self.files.name} returned a value that is not a number. Try precision=float32.")
        return np.asarray(output, np.float32)

    def _prompt(self) -> str | None:
        prompt: str | None = self._model.prompts.get(self._model.default_prompt_name)
        return prompt
