"""From a scorer's judgements and the first stage's advice to the final order."""

import math
from collections.abc import Sequence

from churim.core.errors import InputError, ModelError
from churim.core.records import Judgement, LogitScale
from churim.core.settings import Calibration, Settings, sigmoid
from churim.core.trace import Candidate
from churim.protocols import Scorer

_STANDARD_WIDTH = 18.0  # weights are stated for a scorer with this many logits between unrelated and certain


def logit_unit(scale: LogitScale | None) -> float:
    """Returns how many of a scorer's own logits one logit of advice is worth.

    Args:
        scale: The scorer's usual logits. Without them, it is taken to be like a usual cross-encoder.
    """
    return scale.width / _STANDARD_WIDTH if scale else 1.0


def check_scorer(scorer: Scorer | None, settings: Settings) -> None:
    """Raises `InputError` for a threshold that a scorer's output cannot support.

    Args:
        scorer: The scorer, or `None` if nothing is reranked.
        settings: The request's settings.
    """
    if (scorer is None or scorer.order_only) and settings.cutoff.needs_scores:
        raise InputError("A cut-off on scores needs a reranker that gives scores. Use top_k alone.")


def without_stale_calibration(scorer: Scorer | None, settings: Settings) -> tuple[Settings, list[str]]:
    """Sets aside a calibration that was fitted to other scores, and the `min_logit` that `tune` saves with it.

    Returns the settings that hold, and a note for the user if anything was set aside.

    Args:
        scorer: The scorer, or `None` if nothing is reranked.
        settings: The request's settings.
    """
    calibration = settings.calibration
    if scorer is None or scorer.order_only or calibration is None or calibration.scorer == scorer.identity:
        return settings, []
    what = "The calibration was" if settings.cutoff.min_logit is None else "The calibration and its min_logit were"
    note = f"{what} set aside, as fitted for another model, precision, effort or release. Run `churim tune` again."
    cutoff = settings.cutoff.model_copy(update={"min_logit": None})
    return settings.model_copy(update={"calibration": None, "cutoff": cutoff}), [note]


def ranked(judgements: Sequence[Judgement | None], advice: Sequence[float], order_only: bool) -> list[int]:
    """Returns positions, best first: the scored, then those that were passed over, then the unread in their order.

    Args:
        judgements: One for each candidate.
        advice: The logits that the first stage takes off each candidate.
        order_only: Whether the logits only express an order, which advice cannot be weighed against.
    """
    are_finite = all(math.isfinite(judgement.logit) for judgement in judgements if judgement)
    if len(judgements) != len(advice) or not are_finite:
        raise ModelError("The scorer must return a finite logit, or None, for each candidate.")

    def tier_and_loss(place: int) -> tuple[int, float]:
        judgement = judgements[place]
        if judgement is None:
            return 2, 0
        if judgement.passed_over:
            return 1, -judgement.logit
        if order_only:
            return 0, -judgement.logit
        return 0, advice[place] - judgement.logit  # before squashing, so that saturated scores make no ties

    return sorted(range(len(advice)), key=tier_and_loss)


def put_in_order(
    pool: Sequence[Candidate],
    judgements: Sequence[Judgement | None],
    prior_weight: float = 0.0,
    calibration: Calibration | None = None,
    order_only: bool = False,
    scale: LogitScale | None = None,
) -> list[Candidate]:
    """Writes each candidate's scores and final rank into it, and returns them best first.

    Args:
        pool: The candidates.
        judgements: One for each of them.
        prior_weight: How much the first stage's advice counts.
        calibration: Gives each scored candidate a probability.
        order_only: Whether the logits only express an order, and are not to be shown.
        scale: The scorer's usual logits, if they are known.
    """
    unit = logit_unit(scale)
    advice = [prior_weight * unit * candidate.shortfall for candidate in pool]
    order = ranked(judgements, advice, order_only)
    for rank, place in enumerate(order, 1):
        candidate = pool[place]
        judgement = judgements[place]
        candidate.final_rank = rank
        if judgement is None:
            continue
        candidate.spans = judgement.spans
        candidate.read = judgement.read
        candidate.terms = judgement.terms
        candidate.draft = judgement.draft
        if order_only or judgement.passed_over:
            continue
        candidate.logit = judgement.logit
        if scale:
            candidate.relevance = (judgement.logit - scale.unrelated) / unit + prior_weight * candidate.advice
        candidate.score = _squash(judgement.logit - advice[place], judgement.half)
        candidate.probability = calibration.probability(judgement.logit) if calibration else None
    return [pool[place] for place in order]


def _squash(value: float, half: float | None) -> float:
    """Maps a value to 0..1: by the sigmoid, or for an output from 0 upwards so that `half` gives 0.5."""
    if half is None:
        return sigmoid(value)
    value = max(value, 0)
    return value / (value + half)
