"""Text from a picture of a page, through a locally installed Tesseract. Nothing is downloaded."""

import csv
import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from churim.core.errors import ChurimError, InputError
from churim.documents import limits

_LANGUAGES = ("kor", "eng")
_INSTALL = (
    "Install it with `apt install tesseract-ocr tesseract-ocr-kor` (Debian, Ubuntu), "
    "`brew install tesseract tesseract-lang` (macOS), or its Windows installer with Korean selected."
)
_POINTS_PER_INCH = 72
_INK = 200  # the lightest grey that is ink
_SHORTEST_RULE = 0.3  # inches, as is the next
_THICKEST_RULE = 0.04
_COLUMN_GAP = 1.8  # heights of a letter


@dataclass(frozen=True)
class Phrase:
    """A recognised line, or the part of one that lies in one column. Lengths are in points, from the top left.

    Attributes:
        text: What it says.
        left: Where it begins.
        right: Where it ends.
        bottom: The lower edge of its line.
        height: Of its letters.
    """

    text: str
    left: float
    right: float
    bottom: float
    height: float


def check_tesseract() -> None:
    """Makes sure that OCR can run, in a few milliseconds.

    Raises:
        ChurimError: Tesseract, or its Korean or English data, is missing. The message says what to install.
    """
    if not shutil.which("tesseract"):
        raise ChurimError(f"OCR needs the program `tesseract`, which is not on the PATH. {_INSTALL}")
    listed = subprocess.run(["tesseract", "--list-langs"], capture_output=True).stdout.split()
    missing = [language for language in _LANGUAGES if language.encode() not in listed]
    if missing:
        raise ChurimError(f"OCR needs Tesseract's language data for {' and '.join(missing)}. {_INSTALL}")


def recognize(pixels: NDArray[np.uint8], dpi: float) -> list[Phrase]:
    """Reads the Korean and English in a picture.

    Args:
        pixels: Its rows of grey levels, from 0 for black to 255 for white.
        dpi: Its pixels per inch.

    Raises:
        InputError: Tesseract failed, or took too long.
    """
    height, width = pixels.shape
    image = f"P5 {width} {height} 255\n".encode() + _without_rules(pixels, dpi).tobytes()  # the PGM format
    with TemporaryDirectory(prefix="churim-ocr-") as folder:
        output = Path(folder, "page")
        command = ["tesseract", "stdin", str(output), "-l", "+".join(_LANGUAGES), "--dpi", str(round(dpi))]
        command += ["--psm", "6"]  # plain lines; its search for columns cuts Korean paragraphs into strips
        command += ["-c", "tessedit_create_txt=1", "-c", "tessedit_create_tsv=1"]
        environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # pages run side by side instead
        try:
            timeout = limits.MAX_READER_SECONDS / 2  # it must end before the worker that started it is killed
            subprocess.run(command, input=image, env=environment, capture_output=True, check=True, timeout=timeout)
        except subprocess.SubprocessError as error:
            raise InputError("Tesseract failed on one of its pages, or took too long") from error
        text = output.with_suffix(".txt").read_text(encoding="utf-8")
        table = output.with_suffix(".tsv").read_text(encoding="utf-8")
    # The TSV has the positions, but splits Korean words into syllables. The plain text has the spaces.
    texts = [line for line in text.split("\n") if line.strip()]
    lines = zip(texts, _words_by_line(table, _POINTS_PER_INCH / dpi), strict=False)
    return [phrase for line, words in lines for phrase in _phrases(line, words)]


def _without_rules(pixels: NDArray[np.uint8], dpi: float) -> NDArray[np.uint8]:
    """Erases long thin lines. Tesseract takes a table's rules for letters, and then misreads its cells."""
    cleaned = pixels.copy()
    ink = pixels < _INK
    for target, marks in ((cleaned, ink), (cleaned.T, ink.T)):
        is_long = _in_runs(marks, round(_SHORTEST_RULE * dpi))
        is_thick = _in_runs(is_long.T, round(_THICKEST_RULE * dpi)).T
        target[is_long & ~is_thick] = 255
    return cleaned


def _in_runs(marks: NDArray[np.bool_], shortest: int) -> NDArray[np.bool_]:
    """Which marks lie in a horizontal run of at least that many."""
    changes = np.diff(marks, axis=1, prepend=False, append=False)
    found = np.zeros_like(marks)
    rows, edges = np.nonzero(changes)
    runs = np.column_stack([rows[::2], edges[::2], edges[1::2]])
    for row, start, end in runs[runs[:, 2] - runs[:, 1] >= shortest]:
        found[row, start:end] = True
    return found


def _words_by_line(table: str, scale: float) -> list[list[Phrase]]:
    lines = defaultdict(list)
    for row in csv.DictReader(table.split("\n"), delimiter="\t", quoting=csv.QUOTE_NONE):
        if row["text"].strip():
            left, top, width, height = (int(row[name]) * scale for name in ("left", "top", "width", "height"))
            word = Phrase("".join(row["text"].split()), left, left + width, top + height, height)
            lines[row["block_num"], row["par_num"], row["line_num"]].append(word)
    return list(lines.values())


def _phrases(line: str, words: list[Phrase]) -> Iterator[Phrase]:
    """Cuts a line at its wide gaps, which lie between columns."""
    height = median_high(word.height for word in words)
    bottom = median_high(word.bottom for word in words)
    places = [index for index, character in enumerate(line) if not character.isspace()] + [len(line)]
    start = 0
    characters = 0
    left = words[0].left
    for word, following in zip_longest(words, words[1:]):
        characters += len(word.text)
        if following is None or following.left - word.right > _COLUMN_GAP * height:
            end = places[min(characters, len(places) - 1)] if following else len(line)
            if start < end:
                yield Phrase(" ".join(line[start:end].split()), left, word.right, bottom, height)
            start = end
            left = following.left if following else 0
