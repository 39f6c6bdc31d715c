"""From a scorer's judgements and the first stage's advice to the final order."""

import math
from collections.abc import Sequence

from churim.core.errors import InputError, ModelError
from churim.core.protocols import Scorer
from churim.core.records import Judgement
from churim.core.settings import Calibration, Settings, sigmoid
from churim.core.trace import Candidate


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


def put_in_order(
    pool: Sequence[Candidate],
    judgements: Sequence[Judgement | None],
    prior_weight: float = 0.0,
    calibration: Calibration | None = None,
    order_only: bool = False,
) -> list[Candidate]:
    """Fills in the candidates. Those without a judgement follow the others, in their first order."""
    if len(judgements) != len(pool) or not all(math.isfinite(j.logit) for j in judgements if j):
        raise ModelError("The scorer must return a finite logit, or None, for each candidate.")
    keys = []
    for candidate, judgement in zip(pool, judgements, strict=True):
        if judgement is None:
            keys.append(-math.inf)
            continue
        candidate.spans, candidate.read = judgement.spans, judgement.read
        keys.append(judgement.logit - (0 if order_only else prior_weight * candidate.shortfall))
        if not order_only:
            candidate.logit, candidate.score = judgement.logit, sigmoid(keys[-1])
            candidate.probability = calibration.probability(judgement.logit) if calibration else None
    # Sorted before squashing, so that saturated scores make no ties.
    ranking = [pool[place] for place in sorted(range(len(pool)), key=lambda place: -keys[place])]
    for rank, candidate in enumerate(ranking, 1):
        candidate.final_rank = rank
    return ranking
