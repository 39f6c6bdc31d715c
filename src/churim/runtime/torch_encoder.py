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
from typing import Any

import numpy as np
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.errors import ModelError, needs_extra
from churim.core.records import LogitScale
from churim.core.settings import Settings
from churim.core.unicode import repair
from churim.runtime.build_cache import cached_build
from churim.runtime.config import ModelConfig
from churim.runtime.cross_encoder import to_logit
from churim.runtime.executor import thread_count
from churim.runtime.files import ModelFiles
from churim.runtime.samples import measure_scale, sample_pairs
from churim.runtime.tokenizer import Ids, Tokenizer

# Padded tokens a batch. On a CPU one pair at a time is about as quick, and its score never depends on a neighbour.
BATCH_TOKENS = {"cpu": 1, "cuda": 16_384}


def has_gpu() -> bool:
    """Tells whether torch can use a GPU. Importing it takes seconds, so it is asked only where NVIDIA's driver is."""
    if not shutil.which("nvidia-smi") or not find_spec("sentence_transformers"):
        return False
    import torch

    return bool(torch.cuda.is_available())


def quieten() -> None:
    """Turns off the progress bars that transformers shows while it loads and saves a model."""
    from transformers.utils import logging

    logging.disable_progress_bar()


class TorchEncoder:
    """A cross-encoder that runs through sentence-transformers. Threads take turns on it.

    Attributes:
        files: Where it came from.
        device: "cpu" or "cuda".
        config: Of its shape, only the longest input is known.
        tokenizer: Its tokenizer, for choosing windows.
        identity: Changes whenever the same pair could get another logit.
    """

    def __init__(self, files: ModelFiles, settings: Settings, reason: str) -> None:
        """Loads the model.

        Args:
            files: The model's files.
            settings: They choose the device and the precision, and may allow the model's own code.
            reason: Why the built-in runtime is not used, for the message if torch is missing.
        """
        if "auto_map" in files.json("config.json") and not settings.trust_remote_code:
            raise ModelError(f"Model {files.name} brings its own code. If you trust it, pass --trust-remote-code.")
        with needs_extra("torch", f"Model {files.name} ({reason})"):
            import torch
            from sentence_transformers import CrossEncoder
        if settings.device == "cuda" and not torch.cuda.is_available():
            raise ModelError("device=cuda was asked for, but torch finds no GPU.")
        self.files = files
        self.device = "cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu"
        dtype = self._choose_dtype(settings)
        quieten()
        torch.set_num_threads(thread_count())
        source = files.name if settings.trust_remote_code else str(files.folder)  # only the hub has its code
        try:
            self._model = CrossEncoder(
                source, device=self.device, trust_remote_code=settings.trust_remote_code, model_kwargs={"dtype": dtype}
            )
            prompt = self._model.prompts.get(self._model.default_prompt_name)
            shortest_pair = self._model.preprocess([("a", "a")], prompt=prompt)["input_ids"]
        except (OSError, ValueError, RuntimeError, ImportError) as error:
            raise ModelError(f"Model {files.name} cannot be loaded: {str(error).strip().splitlines()[0]}") from error
        if (labels := self._model.num_labels) > 2:
            raise ModelError(f"Model {files.name} has no ranking head: it tells {labels} classes apart.")

        self.tokenizer = Tokenizer(self._model.tokenizer.backend_tokenizer.to_str().encode())
        self.tokenizer.pair_overhead = shortest_pair.shape[-1] - 2  # with the prompt and any chat template
        max_tokens = min(self._model.max_seq_length or 512, 1 << 20)
        self.config = ModelConfig(
            "rank", layers=0, attention_heads=0, width=0, epsilon=0, first_position=0, max_tokens=max_tokens
        )
        self.identity = digest(files.stamp, str(dtype), files.json("config_sentence_transformers.json"))
        self._no_activation = torch.nn.Identity()
        self._lock = threading.Lock()
        self._words = self._model.transformers_model.get_input_embeddings().weight.detach().cpu()
        self._mean_word = self._words[::16].float().mean(dim=0)  # in some models all words point much the same way
        self._control_token = re.compile("|".join(map(re.escape, self.tokenizer.control_tokens)) or "(?!)")

    @cached_property
    def scale(self) -> LogitScale:
        """Its usual logits. They are measured on the built-in samples when first needed, and then cached on disk."""

        def logit(query: Ids, text: Ids) -> float:
            return self.logits([(self.tokenizer.decode(query), self.tokenizer.decode(text))])[0]

        def measure(folder: Path) -> None:
            scale = measure_scale(logit, sample_pairs(self.tokenizer, self.config.max_tokens))
            (folder / "scale.json").write_text(json.dumps(asdict(scale)))

        folder = cached_build(digest(self.identity, "scale"), measure)
        return LogitScale(**json.loads((folder / "scale.json").read_bytes()))

    def word_vectors(self, ids: Ids) -> NDArray[np.float32]:
        """Looks up word embeddings, less their mean.

        Args:
            ids: The tokens.
        """
        return np.asarray(self._words[ids].float() - self._mean_word)

    def batches(self, lengths: Sequence[int], keep_order: bool = False) -> Iterator[list[int]]:
        """Groups inputs into batches, and yields the positions of each batch.

        Args:
            lengths: Each input's tokens.
            keep_order: Whether to go in the given order. By default the shortest come first, so that little is padding.
        """
        positions = list(range(len(lengths)))
        if not keep_order:
            positions.sort(key=lambda position: lengths[position])
        batch: list[int] = []
        for position in positions:
            padded_tokens = max(lengths[member] for member in [*batch, position]) * (len(batch) + 1)
            if batch and padded_tokens > BATCH_TOKENS[self.device]:
                yield batch
                batch = []
            batch.append(position)
        if batch:
            yield batch

    def logits(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Scores one batch without the activation. Text that spells a special token stays text.

        Args:
            pairs: Each a query and a text.
        """
        escaped = [(self._escape(query), self._escape(text)) for query, text in pairs]
        return [to_logit(np.atleast_1d(output)) for output in self.predict(escaped, self._no_activation)]

    def predict(self, pairs: Sequence[Sequence[str]], activation: object = None) -> NDArray[np.float32]:
        """Scores one batch as sentence-transformers does.

        Args:
            pairs: Each a query and a text.
            activation: Replaces the model's own.
        """
        repaired = [[repair(part) for part in pair] for pair in pairs]
        with self._lock:
            output = self._model.predict(
                repaired, batch_size=len(repaired), activation_fn=activation, show_progress_bar=False
            )
        if not np.isfinite(output).all():
            raise ModelError(f"Model {self.files.name} returned a value that is not a number. Try precision=float32.")
        return np.asarray(output, np.float32)

    def _escape(self, text: str) -> str:
        """Breaks each special token with a space after its first character."""
        return self._control_token.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)

    def _choose_dtype(self, settings: Settings) -> Any:
        import torch

        if self.device == "cpu" or settings.precision == "float32":
            return torch.float32
        # Decoders overflow float16, and encoders lose too many digits in bfloat16.
        is_decoder = "ForCausalLM" in str(self.files.json("config.json").get("architectures"))
        return torch.bfloat16 if is_decoder and torch.cuda.is_bf16_supported() else torch.float16
