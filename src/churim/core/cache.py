"""Where Churim keeps what it can rebuild."""

import hashlib
import json
import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    root = Path(os.environ.get("CHURIM_CACHE") or user_cache_path("churim"))
    # Folder indexes hold the user's documents, so other accounts are kept out.
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(exist_ok=True)
    return root / name


def digest(*parts: object) -> str:
    """A short, stable name for any JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
