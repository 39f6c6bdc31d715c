"""The cache of compiled models: built once under a lock, published by one rename, verified on every load."""

import json
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from churim.core.cache import cache_folder

_MANIFEST = "checksums.json"


def cached_build(key: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, rebuilt if it is absent or damaged."""
    folder = cache_folder("models") / key
    if _intact(folder):
        return folder
    with FileLock(folder.with_suffix(".lock")):
        if not _intact(folder):  # another process may have built it while this one waited
            staging = folder.with_suffix(".staging")
            for leftover in (folder, staging):
                shutil.rmtree(leftover, ignore_errors=True)
            staging.mkdir()
            build(staging)
            (staging / _MANIFEST).write_text(json.dumps({path.name: _checksum(path) for path in staging.iterdir()}))
            staging.rename(folder)
    return folder


def _intact(folder: Path) -> bool:
    try:
        expected = json.loads((folder / _MANIFEST).read_bytes())
        return bool(expected) and all(_checksum(folder / name) == value for name, value in expected.items())
    except (OSError, ValueError):
        return False


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value
