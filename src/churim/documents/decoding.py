"""Bytes to text."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import from_bytes

from churim.core.errors import InputError
from churim.documents.limits import MAX_TEXT, too_large

_ENCODINGS = ["utf_8", "utf_16", "cp949"]
_SAMPLE_BYTES = 8 << 20
_NOT_TEXT = "it is not text in UTF-8, UTF-16 or CP949"


def decode(data: bytes) -> str:
    return data.decode(_encoding(data)).removeprefix("\ufeff")


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def read_yaml(path: Path, loader: Any = yaml.SafeLoader) -> Any:
    """JSON too. The message gives no excerpt, as the file may hold keys."""
    try:
        return yaml.load(read_text(path).expandtabs(2), loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path} is not YAML or JSON{f' (line {mark.line + 1})' if mark else ''}.") from None


def read_lines(path: Path) -> Iterator[str]:
    """With their endings, from a file of any size."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    whole_lines = sample if len(sample) < _SAMPLE_BYTES else sample.rpartition(b"\n")[0]
    with path.open(encoding=_encoding(whole_lines), newline="") as text:
        try:
            while line := text.readline(MAX_TEXT + 1):
                if len(line) > MAX_TEXT:
                    raise too_large("a line", MAX_TEXT)
                yield line.removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(_NOT_TEXT) from error


def _encoding(data: bytes) -> str:
    found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
    # By this order and not by its guess, which takes short UTF-8 with accents for CP949.
    best = min(found, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if best is None or "\0" in str(best):
        raise InputError(_NOT_TEXT)
    return best.encoding
