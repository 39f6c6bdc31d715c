"""Where Churim keeps what it can rebuild, and how it keeps other accounts out of its folders."""

import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """Returns a private folder inside `CHURIM_CACHE`, or inside the user's cache.

    Args:
        name: The folder's name, such as "models".
    """
    folder = Path(os.environ.get("CHURIM_CACHE") or user_cache_path("churim")) / name
    make_private(folder)
    return folder


def make_private(folder: Path) -> None:
    """Creates a folder that only its owner can enter, or closes an existing one that is open to all.

    A folder that its owner shares with a Unix group alone stays shared.

    Args:
        folder: The folder.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & stat.S_IRWXO:
        with suppress(OSError):  # it is another account's, or read-only
            folder.chmod(0o700)


def digest(*parts: object) -> str:
    """Returns a short, stable hash.

    Args:
        parts: JSON-like values. Any other value counts as its `str`.
    """
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
