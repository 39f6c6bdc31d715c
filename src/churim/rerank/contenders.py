"""Finds the best few candidates without scoring them all: each gets a cheap draft, and only the contenders a score."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from churim.core.records import Document, Judgement
from churim.protocols import Draft, Scorer, ScoreResult, draft_of, logit_scale
from churim.rerank.ordering import logit_unit, ranked

_SPARE = 1.2  # contenders for each wanted hit
_LEAST_SHARE = 0.2  # of all candidates, since in a longer list more wrong ones get a good draft by chance
_MOST_SHARE = 0.6  # with more contenders than this, drafts would cost more than they save
# A candidate whose draft is this close to the best score is finished too, as a share of the scorer's scale. So where
# nothing stands out, and a draft says least, everything is scored.
_CHALLENGE_MARGIN = 0.15
_BUDGET_SHARE = 0.6  # of the remaining time goes to drafts


def score_best(
    scorer: Scorer,
    query: str,
    candidates: Sequence[Document],
    wanted: int | None,
    deadline: float | None = None,
    cancel: Event | None = None,
) -> ScoreResult:
    """Scores at least the best `wanted` candidates. Any others are passed over, in the order of their drafts.

    Args:
        scorer: If it cannot draft, it scores every candidate.
        query: The question.
        candidates: In the first stage's order. Their `advice` helps to pick the contenders.
        wanted: How many hits the caller needs. `None` is all.
        deadline: When to stop, on the clock of `time.monotonic`.
        cancel: Is set when nobody waits for the result any more.
    """
    if not candidates:
        return ScoreResult([])
    if wanted is not None:
        count = math.ceil(max(_SPARE * wanted, _LEAST_SHARE * len(candidates)))
        if count <= _MOST_SHARE * len(candidates):
            draft = draft_of(scorer, query, candidates, _draft_deadline(deadline), cancel)
            if draft:
                return _finish_contenders(scorer, draft, query, candidates, count, deadline, cancel)
    return ScoreResult.of(scorer.score(query, candidates, deadline, cancel))


def _draft_deadline(deadline: float | None) -> float | None:
    if deadline is None:
        return None
    now = time.monotonic()
    return now + _BUDGET_SHARE * (deadline - now)


def _finish_contenders(
    scorer: Scorer,
    draft: Draft,
    query: str,
    candidates: Sequence[Document],
    count: int,
    deadline: float | None,
    cancel: Event | None,
) -> ScoreResult:
    scale = logit_scale(scorer)
    advice = [logit_unit(scale) * getattr(candidate, "advice", 0.0) for candidate in candidates]
    order = ranked(draft.judgements, advice, order_only=False)
    drafts = {place: judgement for place in order if (judgement := draft.judgements[place])}
    finished: dict[int, Judgement] = {}
    notes: list[str] = []

    def finish(places: list[int]) -> None:
        if places:
            result = draft.finish(query, [candidates[place] for place in places], deadline, cancel)
            judged = zip(places, result.judgements, strict=True)
            finished.update({place: judgement for place, judgement in judged if judgement})
            notes.extend(note for note in result.notes if note not in notes)

    finish(order[:count])
    best = max((judgement.logit - advice[place] for place, judgement in finished.items()), default=math.inf)
    bar = best - _CHALLENGE_MARGIN * scale.width if scale else best
    # Those that time left without a draft get whatever time is left now.
    finish([place for place in order[count:] if place not in drafts or drafts[place].logit - advice[place] > bar])

    if late := sum(place in drafts and place not in finished for place in order[:count]):
        notes.append(f"Time ran out before {late} of the contenders were scored. They follow in their drafts' order.")

    judgements: list[Judgement | None] = [None] * len(candidates)
    for rank, place in enumerate(order):
        if place in finished:
            judgements[place] = finished[place]
        elif place in drafts:
            judgements[place] = replace(drafts[place], logit=-rank, passed_over=True, draft=drafts[place].logit)
    return ScoreResult(judgements, notes)
