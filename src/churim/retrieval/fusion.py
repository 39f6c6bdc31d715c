"""Merging the retrievers' lists."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.records import Passage
from churim.core.settings import Merge
from churim.core.trace import Candidate
from churim.text.language import language
from churim.text.terms import terms

_RRF_CONSTANT = 60
# A small multilingual embedder is the weaker witness wherever BM25 can read the passage.
_WEIGHTS, _OTHER_WEIGHT = {"bm25": 0.7, "dense": 0.3}, 0.5
_BENEFIT_OF_DOUBT = 0.9  # not all of it: the word of two retrievers should beat that of one


def collect(lists: Mapping[str, Sequence[Passage]], eligibility: Eligibility) -> list[Candidate]:
    """One candidate for each distinct passage. Ineligible ones leave no mark, not even a gap in the ranks."""
    everything = [passage for passages in lists.values() for passage in passages]
    if not all(isinstance(passage, Passage) for passage in everything):
        raise InputError("A retriever must return churim.Passage objects.")
    eligibility = eligibility.knowing(everything)
    # If two retrievers disagree about a document, the stricter one is believed.
    refused = {passage.id for passage in everything if eligibility.refusal(passage)}
    candidates: dict[object, Candidate] = {}
    for name, passages in lists.items():
        rank = 0
        for passage in passages:
            if passage.id in refused:
                continue
            candidate = candidates.setdefault((passage.id, passage.page, passage.text), Candidate(passage))
            if name not in candidate.ranks:
                candidate.ranks[name] = rank = rank + 1
                if passage.score is not None:
                    candidate.first_scores[name] = float(passage.score)
    return list(candidates.values())


def merge(query: str, candidates: Sequence[Candidate], method: Merge) -> list[Candidate]:
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate.ranks))
    firsts = [min((rank, names.index(name)) for name, rank in c.ranks.items()) for c in candidates]
    keys = [0.0] * len(candidates)  # naive: each list's first, then each list's second, and so on
    if method == "rrf":
        keys = [sum(1 / (_RRF_CONSTANT + rank) for rank in c.ranks.values()) for c in candidates]
    elif method == "weighted":
        keys = _evidence(query, candidates, names)
    order = sorted(range(len(candidates)), key=lambda place: (-keys[place], firsts[place]))
    for rank, place in enumerate(order, 1):
        candidates[place].fused_rank = rank
    return [candidates[place] for place in order]


def _evidence(query: str, candidates: Sequence[Candidate], names: Sequence[str]) -> list[float]:
    """The weighted mean of the retrievers' scores, each scaled to 0..1."""
    scaled, asked = {name: scaled_scores(candidates, name) for name in names}, language(query)
    evidence, words = [], set(terms(query))
    for place, candidate in enumerate(candidates):
        weights = {name: _WEIGHTS.get(name, _OTHER_WEIGHT) for name in names}
        total = sum(weights.values())
        if "bm25" in weights and len(names) > 1 and language(candidate.passage.text) != asked:
            # BM25 is blind to another language, except for shared names and codes, and only those give it a say.
            text = candidate.passage.text.casefold()
            say = fmean(term in text for term in words) if "bm25" in candidate.ranks and words else 0
            total -= weights["bm25"] * (1 - say) * _BENEFIT_OF_DOUBT
            weights["bm25"] *= say
        evidence.append(sum(weight * scaled[name][place] for name, weight in weights.items()) / total)
    return evidence


def scaled_scores(candidates: Sequence[Candidate], name: str) -> list[float]:
    """From 0 to 1, and 0 for a candidate that this retriever did not return."""
    found = sorted((c for c in candidates if name in c.ranks), key=lambda c: c.ranks[name])
    scores = [candidate.first_scores.get(name, math.nan) for candidate in found]
    if not all(map(math.isfinite, scores)) or scores != sorted(scores, reverse=True):
        # No scores, or distances: only the order can be trusted.
        return [_RRF_CONSTANT / (_RRF_CONSTANT - 1 + c.ranks[name]) if name in c.ranks else 0 for c in candidates]
    low, high = (0 if name == "bm25" else scores[-1]), scores[0]
    scale = {id(c): (score - low) / (high - low) if high > low else 1 for c, score in zip(found, scores, strict=True)}
    return [scale.get(id(candidate), 0) for candidate in candidates]
