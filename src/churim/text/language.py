"""What a text's surface shows: its language, and its negations, numbers, versions and product codes."""

import re

from churim.core.unicode import canonical

NEGATION = re.compile(
    r"\b(?:not|no|never|without|cannot|except|unless)\b|n['’]t\b"
    r"|않|없|아니|아닌|불가|금지|제외|못[ 하한합했]|(?<!\S)안[ 되된돼됩]",
    re.IGNORECASE,
)
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# A year, a date or a version number, as in the file names 규정_2026.md and manual_v2.1.pdf.
VERSION_MARK = re.compile(r"(?<![a-z\d])(?:19|20)\d\d(?:[-.]?\d\d){0,2}(?!\d)|(?<![a-z])v\d+(?:\.\d+)*")
PRODUCT_CODE = re.compile(r"(?<![A-Za-z])[A-Za-z]+(?:-?\d{2,}[A-Za-z\d-]*|\d+-[A-Za-z\d]+)")

_SCRIPTS = {"ko": re.compile("[가-힣]"), "en": re.compile("[A-Za-z]"), "other": re.compile(r"[^\W\d_A-Za-z가-힣]")}
_LETTER_WEIGHTS = {"ko": 4, "en": 1, "other": 4}  # Korean is full of Latin names, so a syllable counts for four letters
_SAMPLES = 4  # spread over the text, as a Korean report may open with an English abstract
_SAMPLE_CHARACTERS = 80


def language(text: str) -> str:
    """Tells a text's language by its script: "ko", "en" (for any Latin script) or "other".

    Args:
        text: The text.
    """
    if text.isascii():
        return "en"
    step = max(len(text) // _SAMPLES, _SAMPLE_CHARACTERS)
    sample = canonical(" ".join(text[start : start + _SAMPLE_CHARACTERS] for start in range(0, len(text), step)))
    weights = {name: len(script.findall(sample)) * _LETTER_WEIGHTS[name] for name, script in _SCRIPTS.items()}
    return max(weights, key=lambda name: weights[name])
