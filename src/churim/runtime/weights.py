"""A model's tensors, read one at a time from its safetensors files."""

import re
from functools import reduce
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from churim.core.errors import ModelError
from churim.runtime.files import ModelFiles

# BERT's names for the language-model head, and RoBERTa's, which are used here.
_LANGUAGE_HEAD = [
    ("predictions.transform.LayerNorm", "predictions.layer_norm"),
    ("predictions.transform", "predictions"),
    ("cls.predictions", "lm_head"),
]
_TIED = {"lm_head.decoder.weight": "embeddings.word_embeddings.weight", "lm_head.decoder.bias": "lm_head.bias"}


class Weights:
    def __init__(self, files: ModelFiles) -> None:
        self._model = files.name
        self._places: dict[str, tuple[Any, str]] = {}
        for path in files.weights:
            try:
                file: Any = safe_open(path, "np")
            except SafetensorError as error:
                raise ModelError(f"{path.resolve()} is damaged ({error}). Delete it and fetch it again.") from error
            for key in file.keys():  # noqa: SIM118  (not a mapping)
                name = re.sub(r"^(bert|roberta)\.", "", key).replace(".gamma", ".weight").replace(".beta", ".bias")
                self._places[reduce(lambda own, pair: own.replace(*pair), _LANGUAGE_HEAD, name)] = (file, key)
        for name, twin in _TIED.items():
            if twin in self._places:
                self._places.setdefault(name, self._places[twin])

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self:
            lack = "no ranking head" if name.startswith(("classifier", "pooler")) else "incomplete weights"
            raise ModelError(f"Model {self._model} has {lack}: {name} is missing.")
        file, key = self._places[name]
        return np.asarray(file.get_tensor(key), dtype=np.float32)
