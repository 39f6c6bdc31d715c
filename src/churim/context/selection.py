"""From a ranking to the short list that is delivered, with a reason for every candidate that is not."""

import math
from collections.abc import Sequence
from functools import lru_cache

from churim.core.cutoff import Cutoff
from churim.core.trace import Candidate
from churim.core.unicode import canonical
from churim.text.language import NEGATION, NUMBER

_DUPLICATE_OVERLAP = 0.9
_SHINGLE = 5
_DOCUMENT_SHARE = 0.6
_RIVAL_SCORE = 0.5  # another document counts as relevant from this share of the displaced passage's score


def cut(ranking: Sequence[Candidate], cutoff: Cutoff, top_k: int | None) -> list[Candidate]:
    """Thresholds and `top_k` alone."""
    return _deliver(_passing(ranking, cutoff), cutoff.limit(top_k))


def select(ranking: Sequence[Candidate], cutoff: Cutoff, top_k: int) -> list[Candidate]:
    """Also collapses near-duplicates, and keeps one document from crowding out other relevant ones."""
    limit = cutoff.limit(top_k) or 0
    most = max(1, min(limit - 1, math.ceil(limit * _DOCUMENT_SHARE)))
    chosen: list[Candidate] = []
    for candidate in _passing(ranking, cutoff):
        ids = [other.passage.id for other in chosen]
        surplus = []
        if len(chosen) >= limit and ids.count(candidate.passage.id) < most:
            surplus = [other for place, other in enumerate(chosen) if ids[:place].count(ids[place]) >= most]
        if len(chosen) >= limit and not (surplus and _rivals(candidate, surplus[-1])):
            continue
        if any(near_duplicates(candidate.passage.text, other.passage.text) for other in chosen):
            candidate.outcome = "duplicate"
            continue
        if surplus:
            surplus[-1].outcome = "document_limit"
            chosen = [other for other in chosen if other is not surplus[-1]]
        chosen.append(candidate)
    return _deliver(chosen, limit)


def near_duplicates(first: str, second: str) -> bool:
    """Texts that differ in a number or a negation are never duplicates, however alike: that may be the answer."""
    (shingles, facts), (other_shingles, other_facts) = _sketch(first), _sketch(second)
    shared = len(shingles & other_shingles)
    return facts == other_facts and bool(shared) and shared >= _DUPLICATE_OVERLAP * len(shingles | other_shingles)


@lru_cache(maxsize=256)
def _sketch(text: str) -> tuple[frozenset[str], list[str]]:
    text = canonical(text).casefold()
    letters = "".join(filter(str.isalnum, text))
    shingles = frozenset(letters[at : at + _SHINGLE] for at in range(max(len(letters) - _SHINGLE + 1, bool(letters))))
    return shingles, NUMBER.findall(text) + NEGATION.findall(text)


def _rivals(candidate: Candidate, displaced: Candidate) -> bool:
    return displaced.score is None or (candidate.score or 0) >= _RIVAL_SCORE * displaced.score


def _passing(ranking: Sequence[Candidate], cutoff: Cutoff) -> list[Candidate]:
    reasons = cutoff.reasons([c.score for c in ranking], [c.logit for c in ranking])
    for candidate, reason in zip(ranking, reasons, strict=True):
        candidate.outcome = reason or "top_k"
    return [candidate for candidate, reason in zip(ranking, reasons, strict=True) if reason is None]


def _deliver(candidates: list[Candidate], limit: int | None) -> list[Candidate]:
    for candidate in candidates[:limit]:
        candidate.outcome = "delivered"
    return candidates[:limit]
