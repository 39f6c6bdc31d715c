"""Finding a model's files, in a folder or on the hub."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from churim.core.cache import digest
from churim.core.errors import ModelError

_HUB_PATTERNS = ["*.json", "model*.safetensors"]


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path

    @property
    def weights(self) -> list[Path]:
        shards = self.json("model.safetensors.index.json").get("weight_map", {}).values()
        return [self.folder / name for name in sorted(set(shards)) or ["model.safetensors"]]

    @property
    def missing(self) -> list[str]:
        needed = [self.folder / "config.json", self.folder / "tokenizer.json", *self.weights]
        return [path.name for path in needed if not path.is_file()]

    @cached_property
    def identity(self) -> str:
        """Names the weights by samples of their bytes, so that a copy on another machine is the same model."""
        samples = []
        for path in self.weights:
            size = path.stat().st_size
            with path.open("rb") as file:
                for offset in [*range(0, size, size // 256 + 1), max(0, size - 256)]:
                    file.seek(offset)
                    samples.append(file.read(256).hex())
        return digest(samples)

    def json(self, name: str) -> Any:
        """The content of an optional JSON file; empty when the model does not have it."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise ModelError(f"{path} is damaged ({error}). Delete it and fetch the model again.") from error


def find_model(name: str | Path) -> ModelFiles:
    """A folder as it is; a hub model from the local cache when it is whole there, with no network call."""
    folder = Path(name).expanduser()
    files = ModelFiles(str(name), folder) if folder.is_dir() else _from_hub(str(name))
    if files.missing:
        raise ModelError(f"Model {name} lacks {' and '.join(files.missing)} (looked in {files.folder}).")
    return files


def _from_hub(name: str) -> ModelFiles:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and not (cached := ModelFiles(name, Path(config).parent)).missing:
            return cached
        # The small files come first: once the weights are there, the recipe beside them is whole.
        for count in (1, 2):
            folder = snapshot_download(name, allow_patterns=_HUB_PATTERNS[:count])
        return ModelFiles(name, Path(folder))
    except Exception as error:  # the hub client raises HTTP, OS and value errors alike
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Model {name} is not a folder, is not cached, and could not be downloaded: {cause}"
        ) from error
