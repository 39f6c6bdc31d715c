"""From a scorer's judgements and the first stage's advice to the final order."""

import math
from collections.abc import Sequence

from churim.core.errors import InputError, ModelError
from churim.core.records import Judgement
from churim.core.settings import Calibration, Settings, sigmoid
from churim.core.trace import Candidate
from churim.protocols import Scorer


def check_scorer(scorer: Scorer | None, settings: Settings) -> None:
    """Refuses thresholds and calibrations that this scorer's output cannot support."""
    if scorer is None or scorer.order_only:
        if settings.cutoff.needs_scores:
            raise InputError("A cut-off on scores needs a reranker that gives scores. Use top_k alone.")
    elif settings.calibration and settings.calibration.scorer != scorer.identity:
        raise InputError(
            "These settings were calibrated for another model, precision or effort. "
            "Run `churim tune` again, or remove calibration and cutoff.min_logit from them."
        )


def ranked(judgements: Sequence[Judgement | None], advice: Sequence[float], order_only: bool) -> list[int]:
    """Positions, best first: the scored, then those that a chain passed over, then the unread in their first order."""
    if len(judgements) != len(advice) or not all(math.isfinite(j.logit) for j in judgements if j):
        raise ModelError("The scorer must return a finite logit, or None, for each candidate.")

    def key(place: int) -> tuple[int, float]:
        if (judgement := judgements[place]) is None:
            return 2, 0
        # Before squashing, so that saturated scores make no ties.
        return judgement.passed_over, (0 if order_only or judgement.passed_over else advice[place]) - judgement.logit

    return sorted(range(len(advice)), key=key)


def put_in_order(
    pool: Sequence[Candidate],
    judgements: Sequence[Judgement | None],
    prior_weight: float = 0.0,
    calibration: Calibration | None = None,
    order_only: bool = False,
) -> list[Candidate]:
    """Fills in the candidates, and returns them best first."""
    advice = [prior_weight * candidate.shortfall for candidate in pool]
    order = ranked(judgements, advice, order_only)
    for rank, place in enumerate(order, 1):
        candidate, judgement = pool[place], judgements[place]
        candidate.final_rank = rank
        if judgement:
            candidate.spans, candidate.read, candidate.terms = judgement.spans, judgement.read, judgement.terms
        if judgement and not order_only and not judgement.passed_over:
            value, half = judgement.logit - advice[place], judgement.half
            candidate.logit = judgement.logit
            candidate.score = sigmoid(value) if half is None else max(value, 0) / (max(value, 0) + half)
            candidate.probability = calibration.probability(judgement.logit) if calibration else None
    return [pool[place] for place in order]
