"""Finds a model's files, in a folder or on the hub."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from churim.core.cache import digest
from churim.core.errors import ModelError

_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]
_WEIGHT_FILES = ["model*.safetensors", "*/model.safetensors"]


@dataclass(frozen=True)
class ModelFiles:
    """A model on this machine's disk.

    Attributes:
        name: The hub id or the folder, as the user named it.
        folder: Where its files are.
    """

    name: str
    folder: Path

    @property
    def weights(self) -> list[Path]:
        """The safetensors files: one, or the shards of a large model."""
        shards = self.json("model.safetensors.index.json").get("weight_map", {}).values()
        return [self.folder / name for name in sorted(set(shards)) or ["model.safetensors"]]

    @property
    def missing(self) -> list[str]:
        """The names of the files that every model needs and this one lacks."""
        vocabulary = next(self.folder.glob("*.model"), self.folder / "tokenizer.json")  # SentencePiece's, if it has one
        needed = [self.folder / "config.json", vocabulary, *self.weights]
        return [path.name for path in needed if not path.is_file()]

    @property
    def stamp(self) -> list[object]:
        """A value that changes whenever the weights may have, and costs no reading."""
        return [file_stamp(path) for path in self.weights]

    def content_hash(self) -> str:
        """Hashes the weights themselves, so that a copy on another machine is the same model."""
        hashes = []
        for path in self.weights:
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        return digest(hashes)

    def json(self, name: str) -> Any:
        """Returns the content of a JSON file, or an empty dict if the model does not have it.

        Args:
            name: The file's path inside the model's folder.
        """
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise damaged(path, error) from error


def find_model(name: str | Path, config_file: str = "config.json") -> ModelFiles:
    """Finds a model, and downloads it if need be. One that is wholly in the hub's cache costs no network call.

    Args:
        name: A folder, or a hub id.
        config_file: The file that says how to use the weights. Another library may have cached them without it.
    """
    folder = Path(name).expanduser()
    files = ModelFiles(str(name), folder) if folder.is_dir() else _from_hub(str(name), config_file)
    if files.missing:
        raise ModelError(f"Model {name} lacks {' and '.join(files.missing)} (looked in {files.folder}).")
    return files


def file_stamp(path: Path) -> tuple[Path, int, int, int]:
    """Returns a file's real path, size and times, which change whenever its content may have.

    Args:
        path: The file.
    """
    status = path.stat()
    return path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def damaged(path: Path, cause: Exception) -> ModelError:
    """Returns the error for a model's file that cannot be parsed.

    Args:
        path: The file.
        cause: What its parser raised.
    """
    return ModelError(f"{path} is damaged ({cause}). Delete it and fetch the model again.")


def _from_hub(name: str, config_file: str) -> ModelFiles:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached_config = try_to_load_from_cache(name, config_file)
        if isinstance(cached_config, str):
            cached = ModelFiles(name, Path(cached_config).parent)
            if not cached.missing:
                return cached
        # The small files come first, so that a folder which has its weights has everything.
        snapshot_download(name, allow_patterns=_SMALL_FILES)
        return ModelFiles(name, Path(snapshot_download(name, allow_patterns=_WEIGHT_FILES)))
    except Exception as error:  # the hub client raises HTTP, OS and value errors alike
        cause = str(error).strip().partition("\n")[0]
        message = f"Model {name} is not a folder, is not cached, and could not be downloaded: {cause}"
        raise ModelError(message) from error
