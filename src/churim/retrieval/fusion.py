"""Fusion: merging the retrievers' rankings into one list of candidates."""

from collections.abc import Mapping, Sequence

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.records import Passage
from churim.core.settings import Settings
from churim.core.trace import Candidate
from churim.retrieval.evidence import advice

_RRF_CONSTANT = 60
_ASSURED_SHARE = 2 / 3  # of the pool, divided evenly among the retrievers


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


def merge(candidates: Sequence[Candidate], settings: Settings) -> list[Candidate]:
    """Returns the candidates in one order, and sets their `advice` and `fused_rank`.

    Args:
        candidates: With their `evidence`.
        settings: `merge` is "weighted" to sort by the advice, "rrf" for reciprocal rank fusion, or "naive" to
            interleave the rankings: each one's first, then each one's second. Interleaving also breaks ties.
    """
    names = list(dict.fromkeys(name for candidate in candidates for name in candidate.ranks))
    for candidate in candidates:
        candidate.advice = advice(candidate, settings)

    def sort_key(candidate: Candidate) -> tuple[float, tuple[int, int]]:
        interleaved = min((rank, names.index(name)) for name, rank in candidate.ranks.items())
        if settings.merge == "weighted":
            return -candidate.advice, interleaved
        if settings.merge == "rrf":
            return -sum(1 / (_RRF_CONSTANT + rank) for rank in candidate.ranks.values()), interleaved
        return 0, interleaved

    merged = sorted(candidates, key=sort_key)
    if settings.merge == "weighted":
        merged = _with_each_retrievers_best(merged, settings.pool_size, len(names))
    for rank, candidate in enumerate(merged, 1):
        candidate.fused_rank = rank
    return merged


def _with_each_retrievers_best(merged: list[Candidate], pool_size: int, retrievers: int) -> list[Candidate]:
    """Moves each retriever's best few to the end of the pool, if they lie beyond it.

    One retriever may be alone in seeing the answer, as the embedder is when that is in another language.
    """
    assured_rank = int(pool_size * _ASSURED_SHARE / max(retrievers, 1))
    is_assured = [min(candidate.ranks.values()) <= assured_rank for candidate in merged]
    free_places = pool_size - sum(is_assured)
    pool, beyond = [], []
    for candidate, assured in zip(merged, is_assured, strict=True):
        if assured:
            pool.append(candidate)
        elif free_places > 0:
            pool.append(candidate)
            free_places -= 1
        else:
            beyond.append(candidate)
    return pool + beyond
