"""A model's tensors, read one at a time from its safetensors files."""

import re
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from churim.core.errors import ModelError
from churim.runtime.files import ModelFiles, damaged

# Older spellings and BERT's names for the language-model head, each with the name that is used here.
_RENAMINGS = [
    (".gamma", ".weight"),
    (".beta", ".bias"),
    ("predictions.transform.LayerNorm", "predictions.layer_norm"),
    ("predictions.transform", "predictions"),
    ("cls.predictions", "lm_head"),
]
# Tensors that a file may leave out, each with the one that it equals.
_TIED = {"lm_head.decoder.weight": "embeddings.word_embeddings.weight", "lm_head.decoder.bias": "lm_head.bias"}


class Weights:
    """Gives each tensor in float32, under the same name for BERT and XLM-R. Fitted tensors can be added."""

    def __init__(self, files: ModelFiles) -> None:
        """Opens the files, and reads no tensor yet.

        Args:
            files: The model.
        """
        self._model_name = files.name
        self._locations: dict[str, tuple[Any, str]] = {}
        self._added: dict[str, NDArray[np.float32]] = {}
        for path in files.weights:
            try:
                file: Any = safe_open(path, "np")
            except SafetensorError as error:
                raise damaged(path.resolve(), error) from error
            for key in file.keys():  # noqa: SIM118  (not a mapping)
                self._locations[_common_name(key)] = (file, key)
        for name, twin in _TIED.items():
            if twin in self._locations:
                self._locations.setdefault(name, self._locations[twin])

    def __contains__(self, name: str) -> bool:
        return name in self._locations

    def __setitem__(self, name: str, tensor: NDArray[np.float32]) -> None:
        self._added[name] = tensor

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name in self._added:
            return self._added[name]
        if name not in self:
            problem = "no ranking head" if name.startswith(("classifier", "pooler")) else "incomplete weights"
            raise ModelError(f"Model {self._model_name} has {problem}: {name} is missing.")
        file, key = self._locations[name]
        return np.asarray(file.get_tensor(key), dtype=np.float32)


def _common_name(key: str) -> str:
    name = re.sub(r"^(bert|roberta)\.", "", key)
    for old, new in _RENAMINGS:
        name = name.replace(old, new)
    return name
