"""Bytes to text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import from_bytes

from churim.core.errors import InputError
from churim.documents.limits import MAX_TEXT, too_large

_ENCODINGS = ["utf_8", "utf_16", "cp949"]
_SAMPLE_BYTES = 8 << 20
_NOT_TEXT = "it is not text in UTF-8, UTF-16 or CP949; save it as UTF-8"
_NOT_ASCII = re.compile(r"([A-Za-z])?([^\x00-\x7f])(?=([A-Za-z])?)")
_CHECKED_CHARACTERS = 20_000


def decode(data: bytes) -> str:
    """Returns the text of a file's content, or raises `InputError`.

    Args:
        data: Text in UTF-8, UTF-16 or CP949.
    """
    return data.decode(_encoding(data)).removeprefix("\ufeff")


def read_text(path: Path) -> str:
    """Returns the text of a file that the user named, or raises an `InputError` that names it.

    Args:
        path: The file.
    """
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def read_yaml(path: Path, loader: Any = yaml.SafeLoader) -> Any:
    """Parses a YAML or JSON file. An error's message gives no excerpt, as the file may hold keys.

    Args:
        path: The file.
        loader: PyYAML's loader.
    """
    try:
        return yaml.load(read_text(path).expandtabs(2), loader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f" (line {mark.line + 1})" if mark else ""
        raise InputError(f"{path} is not YAML or JSON{line}.") from None


def read_lines(path: Path) -> Iterator[str]:
    """Yields the lines of a text file of any size, with their endings.

    Args:
        path: The file.
    """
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
    if best is None or "\0" in str(best) or (best.encoding == "cp949" and not _is_korean(str(best))):
        raise InputError(_NOT_TEXT)
    return best.encoding


def _is_korean(text: str) -> bool:
    """Windows-1252 is often valid CP949. It then reads as rare syllables, and as stray signs inside Latin words."""
    first = re.search(r"[^\x00-\x7f]", text)
    start = max(first.start() - 1, 0) if first else 0
    characters = _NOT_ASCII.findall(text[start : start + _CHECKED_CHARACTERS])
    misread = 0
    for letter_before, character, letter_after in characters:
        is_syllable = "가" <= character <= "힣"
        is_rare_syllable = is_syllable and len(character.encode("euc_kr")) > 2
        is_inside_a_word = letter_before and letter_after
        if is_rare_syllable or is_inside_a_word or (not is_syllable and (letter_before or letter_after)):
            misread += 1
    return 2 * misread < max(len(characters), 1)
