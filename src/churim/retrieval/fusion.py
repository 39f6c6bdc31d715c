"""Fusion: merging the retrievers' rankings into one list of candidates."""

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
_WEIGHTS = {"bm25": 0.7, "dense": 0.3}
_OTHER_WEIGHT = 0.5
_BENEFIT_OF_DOUBT = 0.9  # not all of it: the word of two retrievers should beat that of one


def collect(rankings: Mapping[str, Sequence[Passage]], eligibility: Eligibility) -> list[Candidate]:
    """Returns one candidate for each distinct passage. Ineligible ones leave no mark, not even a gap in the ranks.

    Args:
        rankings: Each retriever's passages, best first, by the retriever's name.
        eligibility: Who asks, and when.
    """
    retrieved = [passage for passages in rankings.values() for passage in passages]
    if not all(isinstance(passage, Passage) for passage in retrieved):
        raise InputError("A retriever must return churim.Passage objects.")
    eligibility = eligibility.knowing(retrieved)
    # If two retrievers disagree about a document, the stricter one is believed.
    refused = {passage.id for passage in retrieved if eligibility.refusal(passage)}
    candidates: dict[object, Candidate] = {}
    first_places: dict[object, object] = {}
    for name, passages in rankings.items():
        rank = 0
        for passage in passages:
            if passage.id in refused:
                continue
            # The same words under another heading are another passage, but not every retriever knows headings.
            words = (passage.id, passage.page, passage.text)
            place = (passage.section, passage.header)
            first_place = first_places.setdefault(words, place)
            candidate = candidates.setdefault((words, place if any(place) else first_place), Candidate(passage))
            if name not in candidate.ranks:
                rank += 1
                candidate.ranks[name] = rank
                if passage.score is not None:
                    candidate.first_scores[name] = float(passage.score)
    return list(candidates.values())


def merge(query: str, candidates: Sequence[Candidate], method: Merge) -> list[Candidate]:
    """Returns the candidates in one order, and sets their `fused_rank`.

    Args:
        query: The question.
        candidates: From `collect`.
        method: "weighted" averages the scaled scores, "rrf" is reciprocal rank fusion, and "naive" interleaves the
            rankings: each one's first, then each one's second, and so on. Interleaving also breaks the others' ties.
    """
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate.ranks))
    if method == "weighted":
        fused_scores = _weighted_scores(query, candidates, names)
    elif method == "rrf":
        fused_scores = [_reciprocal_rank_sum(candidate) for candidate in candidates]
    else:
        fused_scores = [0.0] * len(candidates)

    def sort_key(position: int) -> tuple[float, tuple[int, int]]:
        interleaved = min((rank, names.index(name)) for name, rank in candidates[position].ranks.items())
        return -fused_scores[position], interleaved

    merged = [candidates[position] for position in sorted(range(len(candidates)), key=sort_key)]
    for rank, candidate in enumerate(merged, 1):
        candidate.fused_rank = rank
    return merged


def _reciprocal_rank_sum(candidate: Candidate) -> float:
    return sum(1 / (_RRF_CONSTANT + rank) for rank in candidate.ranks.values())


def _weighted_scores(query: str, candidates: Sequence[Candidate], names: Sequence[str]) -> list[float]:
    """The weighted mean of the retrievers' scores, each scaled to 0..1."""
    scaled = {name: scaled_scores(candidates, name) for name in names}
    query_language = language(query)
    words = set(terms(query))
    evidence = []
    for place, candidate in enumerate(candidates):
        weights = {name: _WEIGHTS.get(name, _OTHER_WEIGHT) for name in names}
        total = sum(weights.values())
        if "bm25" in weights and len(names) > 1 and language(candidate.passage.text) != query_language:
            # BM25 is blind to another language, except for shared names and codes, and only those give it a say.
            text = candidate.passage.text.casefold()
            overlap = fmean(term in text for term in words) if "bm25" in candidate.ranks and words else 0
            total -= weights["bm25"] * (1 - overlap) * _BENEFIT_OF_DOUBT
            weights["bm25"] *= overlap
        evidence.append(sum(weight * scaled[name][place] for name, weight in weights.items()) / total)
    return evidence


def scaled_scores(candidates: Sequence[Candidate], name: str) -> list[float]:
    """Returns one retriever's scores scaled to 0..1, with 0 for a candidate that it did not return.

    Args:
        candidates: From `collect`.
        name: The retriever's name.
    """
    found = sorted((c for c in candidates if name in c.ranks), key=lambda c: c.ranks[name])
    scores = [candidate.first_scores.get(name, math.nan) for candidate in found]
    if not all(map(math.isfinite, scores)) or scores != sorted(scores, reverse=True):
        # No scores, or distances: only the order can be trusted.
        return [_RRF_CONSTANT / (_RRF_CONSTANT - 1 + c.ranks[name]) if name in c.ranks else 0 for c in candidates]
    low, high = (0 if name == "bm25" else scores[-1]), scores[0]
    scale = {id(c): (score - low) / (high - low) if high > low else 1 for c, score in zip(found, scores, strict=True)}
    return [scale.get(id(candidate), 0) for candidate in candidates]
