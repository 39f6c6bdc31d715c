"""A loaded model: token ids in, numbers out."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.errors import ModelError
from churim.core.settings import Precision
from churim.runtime.compiled import cached_build
from churim.runtime.files import ModelFiles
from churim.runtime.recipe import Recipe
from churim.runtime.session import open_session
from churim.runtime.tokenizer import Ids, Input, load_tokenizer
from churim.runtime.traits import Traits

_COMPILER_VERSION = 1  # raise it whenever the same weights would compile to other files


class Model:
    def __init__(self, files: ModelFiles, recipe: Recipe, precision: Precision) -> None:
        self.files, self.recipe = files, recipe
        self.tokenizer = load_tokenizer(files.folder / "tokenizer.json")

        def build(folder: Path) -> None:
            from churim.runtime.compiler import compile_model

            compile_model(files, recipe, self.tokenizer, precision == "int8", folder)

        folder = cached_build(digest(_COMPILER_VERSION, files.stamp, recipe, precision), build)
        self._words = np.asarray(np.load(folder / "words.npy", mmap_mode="r"))
        self._session = open_session(folder / "graph.onnx")
        facts = json.loads((folder / "facts.json").read_bytes())
        self.traits = Traits(**facts["traits"])
        self.weights_hash: str = facts["weights"]
        self.identity = digest(_COMPILER_VERSION, self.weights_hash, recipe, precision)

    def word_vectors(self, ids: Ids) -> NDArray[np.float32]:
        return self._words[ids].astype(np.float32)

    def run(self, sequence: Input, hasty: bool = False) -> NDArray[np.float32]:
        [output] = self._session.run(None, sequence.feed(self._words, hasty and self.traits.tolerates_haste))
        if not np.isfinite(output).all():
            raise ModelError(f"Model {self.files.name} returned a value that is not a number.")
        return np.asarray(output[0])
