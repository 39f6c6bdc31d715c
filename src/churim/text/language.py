"""What can be told about a text from its surface."""

import re

from churim.core.unicode import canonical

_SCRIPTS = {"ko": re.compile("[가-힣]+"), "en": re.compile("[A-Za-z]+"), "other": re.compile(r"[^\W\d_A-Za-z가-힣]+")}
_SAMPLE = 80
NEGATION = re.compile(
    r"\b(?:not|no|never|without|cannot|except|unless)\b|n['’]t\b"
    r"|않|없|아니|아닌|불가|금지|제외|못[ 하한합했]|(?<!\S)안[ 되된돼됩]",
    re.IGNORECASE,
)
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
VERSION_MARK = re.compile(r"(?<![a-z\d])(?:19|20)\d\d(?:[-.]?\d\d){0,2}(?!\d)|(?<![a-z])v\d+(?:\.\d+)*")
PRODUCT_CODE = re.compile(r"[A-Za-z]+-?\d{2,}[A-Za-z\d-]*|[A-Za-z]+\d+-[A-Za-z\d]+")


def language(text: str) -> str:
    """One of ko, en (any Latin script) and other. Korean is full of Latin names, so a syllable counts for four."""
    if text.isascii():
        return "en"
    # Four samples, as a Korean report may open with an English abstract.
    step = max(len(text) // 4, _SAMPLE)
    sample = canonical(" ".join(text[start : start + _SAMPLE] for start in range(0, len(text), step)))
    counts = {name: sum(map(len, script.findall(sample))) for name, script in _SCRIPTS.items()}
    return max(counts, key=lambda name: counts[name] * (1 if name == "en" else 4))
