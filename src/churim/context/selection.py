"""From a ranking to the short list that is delivered, with a reason for every candidate that is not."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from churim.context.duplicates import DuplicateFinder
from churim.core.cutoff import Cutoff
from churim.core.records import Passage
from churim.core.trace import Candidate
from churim.text.terms import terms

NOT_RELEVANT = "not_relevant"
FAR_BELOW_BEST = "far_below_best"

_MARGIN = 4.0  # logits below the best
_MAX_DOCUMENT_SHARE = 0.6  # of the places, while another document has a relevant passage
_RELEVANT_SCORE_RATIO = 0.5  # that passage counts as relevant from this share of the displaced one's score


def cut(ranking: Sequence[Candidate], cutoff: Cutoff, top_k: int | None) -> list[Candidate]:
    """Returns the best candidates that pass the thresholds, and sets every candidate's `outcome`.

    Args:
        ranking: The candidates, best first.
        cutoff: The thresholds.
        top_k: The most candidates to return. `None` is all.
    """
    return _deliver(_apply_thresholds(ranking, cutoff)[: cutoff.limit(top_k)])


def select(
    ranking: Sequence[Candidate], cutoff: Cutoff, top_k: int, query: str = "", min_relevance: float | None = None
) -> list[Candidate]:
    """Like `cut`, but also collapses near-duplicates and keeps one document from crowding out other relevant ones.

    Args:
        ranking: The candidates, best first.
        cutoff: The thresholds.
        top_k: The most candidates to return.
        query: The question. A copy in a file that it names is no duplicate.
        min_relevance: Turns the default cut on. The best candidate needs this much, and the others must be near it.
    """
    places = cutoff.limit(top_k) or 0
    quota = max(1, min(places - 1, math.ceil(places * _MAX_DOCUMENT_SHARE)))
    chosen: dict[int, Candidate] = {}  # by position in the ranking
    over_quota: list[int] = []  # the positions of those that give way to another document, the last one first
    chosen_by_document: Counter[str] = Counter()
    query_terms = set(terms(query))
    finders: defaultdict[object, DuplicateFinder] = defaultdict(DuplicateFinder)

    passing = _apply_thresholds(ranking, cutoff)
    if min_relevance is not None:
        passing = _apply_relevance(passing, min_relevance)

    for position, candidate in enumerate(passing):
        passage = candidate.passage
        is_full = len(chosen) >= places
        is_over_quota = chosen_by_document[passage.id] >= quota
        if is_full and (is_over_quota or not over_quota or not _may_displace(candidate, chosen[over_quota[-1]])):
            continue
        duplicates = finders[_telling_place(passage, query_terms)]
        if duplicates.has_duplicate(passage.text):
            candidate.outcome = "duplicate"
            continue
        if is_full:
            displaced_position = over_quota.pop()
            displaced = chosen.pop(displaced_position)
            displaced.outcome = "document_limit"
            chosen_by_document[displaced.passage.id] -= 1
            finders[_telling_place(displaced.passage, query_terms)].remove(displaced_position)
        chosen[position] = candidate
        chosen_by_document[passage.id] += 1
        duplicates.add(position, passage.text)
        if is_over_quota:
            over_quota.append(position)
    return _deliver(list(chosen.values()))


def _telling_place(passage: Passage, query_terms: set[str]) -> object:
    """What keeps equal texts apart: their headings, their header, and the query's words in their file's name or title.

    The same rule under 정규직 and under 계약직 is two facts. The same file in a backup folder is one.
    """
    headings = tuple(heading for heading in passage.section if heading != passage.title)
    return headings, passage.header, frozenset(query_terms.intersection(terms(f"{passage.file} {passage.title}")))


def _may_displace(candidate: Candidate, chosen: Candidate) -> bool:
    return chosen.score is None or (candidate.score or 0) >= _RELEVANT_SCORE_RATIO * chosen.score


def _apply_thresholds(ranking: Sequence[Candidate], cutoff: Cutoff) -> list[Candidate]:
    """Returns the candidates that pass. Their outcome is "top_k" until they get a place."""
    scores = [candidate.score for candidate in ranking]
    logits = [candidate.logit for candidate in ranking]
    passing = []
    for candidate, reason in zip(ranking, cutoff.reasons(scores, logits), strict=True):
        candidate.outcome = reason or "top_k"
        if reason is None:
            passing.append(candidate)
    return passing


def _apply_relevance(ranking: list[Candidate], min_relevance: float) -> list[Candidate]:
    """Returns the candidates near the best, or none if the best is not relevant. Without a known scale, all of them."""
    best = ranking[0].relevance if ranking else None
    if best is None:
        return ranking
    if best < min_relevance:
        kept, reason = 0, NOT_RELEVANT
    else:
        # One without a score ranks below all that have one, so it leaves with the first of those that does.
        is_far = (candidate.relevance is not None and candidate.relevance < best - _MARGIN for candidate in ranking)
        kept = next((position for position, far in enumerate(is_far) if far), len(ranking))
        reason = FAR_BELOW_BEST
    for candidate in ranking[kept:]:
        candidate.outcome = reason
    return ranking[:kept]


def _deliver(candidates: list[Candidate]) -> list[Candidate]:
    for candidate in candidates:
        candidate.outcome = "delivered"
    return candidates
