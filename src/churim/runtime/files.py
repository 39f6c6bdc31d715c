"""Finding a model's files, in a folder or on the hub."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from churim.core.cache import digest
from churim.core.errors import ModelError

_HUB_PATTERNS = ["*.json", "*.jinja", "*.txt", "*.model"], ["model*.safetensors", "*/model.safetensors"]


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
        vocabulary = next(self.folder.glob("*.model"), self.folder / "tokenizer.json")  # SentencePiece's own
        needed = [self.folder / "config.json", vocabulary, *self.weights]
        return [path.name for path in needed if not path.is_file()]

    @property
    def stamp(self) -> list[object]:
        """Changes whenever the weights may have, and costs no reading."""
        return [
            (path.resolve(), (own := path.stat()).st_size, own.st_mtime_ns, own.st_ctime_ns) for path in self.weights
        ]

    def content_hash(self) -> str:
        """Names the weights themselves, so that a copy on another machine is the same model."""
        hashes = []
        for path in self.weights:
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        return digest(hashes)

    def json(self, name: str) -> Any:
        """The content of an optional JSON file; empty when the model does not have it."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise ModelError(f"{path} is damaged ({error}). Delete it and fetch the model again.") from error


def find_model(name: str | Path, recipe: str = "config.json") -> ModelFiles:
    """A folder as it is; a hub model from the local cache when it is whole there, with no network call.

    Another library may have cached the weights without the `recipe` file that says how to use them.
    """
    folder = Path(name).expanduser()
    files = ModelFiles(str(name), folder) if folder.is_dir() else _from_hub(str(name), recipe)
    if files.missing:
        raise ModelError(f"Model {name} lacks {' and '.join(files.missing)} (looked in {files.folder}).")
    return files


def _from_hub(name: str, recipe: str) -> ModelFiles:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, recipe)
        if isinstance(config, str) and not (cached := ModelFiles(name, Path(config).parent)).missing:
            return cached
        # The small files come first: once the weights are there, the recipe beside them is whole.
        for patterns in _HUB_PATTERNS:
            folder = snapshot_download(name, allow_patterns=patterns)
        return ModelFiles(name, Path(folder))
    except Exception as error:  # the hub client raises HTTP, OS and value errors alike
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Model {name} is not a folder, is not cached, and could not be downloaded: {cause}"
        ) from error
