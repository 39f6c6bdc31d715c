"""The cache of compiled models: built once under a lock, published by one rename, verified on every load."""

import json
import shutil
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from filelock import FileLock

from churim.core.cache import cache_folder

_MANIFEST = "checksums.json"
_KEPT_UNUSED = timedelta(days=90)


def cached_build(key: str, build: Callable[[Path], None]) -> Path:
    """Returns a folder of the cache, and builds it first if it is absent or damaged.

    Args:
        key: The folder's name. It must change whenever the content would.
        build: Writes the files into the empty folder that it is given.
    """
    folder = cache_folder("models") / key
    if _is_intact(folder):
        with suppress(OSError):  # the cache may be read-only
            (folder / _MANIFEST).touch()
        return folder
    with FileLock(folder.with_suffix(".lock")):
        if not _is_intact(folder):  # another process may have built it while this one waited
            staging = folder.with_suffix(".staging")
            for leftover in (folder, staging):
                shutil.rmtree(leftover, ignore_errors=True)
            _drop_unused(folder.parent)
            staging.mkdir()
            build(staging)
            checksums = {path.name: _checksum(path) for path in staging.iterdir()}
            (staging / _MANIFEST).write_text(json.dumps(checksums))
            staging.rename(folder)
    return folder


def _drop_unused(cache: Path) -> None:
    for manifest in cache.glob(f"*/{_MANIFEST}"):
        with suppress(OSError):
            if time.time() - manifest.stat().st_mtime > _KEPT_UNUSED.total_seconds():
                shutil.rmtree(manifest.parent)


def _is_intact(folder: Path) -> bool:
    try:
        checksums = json.loads((folder / _MANIFEST).read_bytes())
        return bool(checksums) and all(_checksum(folder / name) == value for name, value in checksums.items())
    except (OSError, ValueError):
        return False


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value
