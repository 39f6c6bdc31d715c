"""From the top hit's logit to the probability that it answers the question."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from churim.core.settings import Calibration

_BINS = 10
_RIDGE = 1e-3
_NEWTON_STEPS = 50

JudgedLogits = Sequence[tuple[float, bool]]  # each hit's logit, and whether that hit was right


def fit_calibration(hits: JudgedLogits, scorer: str) -> Calibration | None:
    """Fits Platt scaling. Returns `None` if the hits are all right or all wrong, or higher logits are no better.

    Args:
        hits: The logits to fit on.
        scorer: The identity of the scorer that gave them.
    """
    right = np.array([is_right for _, is_right in hits], bool)
    if right.all() or not right.any():
        return None
    features = np.array([(logit, 1.0) for logit, _ in hits])
    # Platt's softened targets keep a small or cleanly separated sample from giving certainty.
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    weights = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        predicted = (1 + np.tanh(features @ weights / 2)) / 2  # the sigmoid, without overflow
        gradient = features.T @ (predicted - targets) + _RIDGE * weights
        hessian = features.T * (predicted * (1 - predicted)) @ features + _RIDGE * np.eye(2)
        weights -= np.linalg.solve(hessian, gradient)
    slope, intercept = weights
    return Calibration(scorer=scorer, slope=slope, intercept=intercept) if slope > 0 else None


def reliability(calibration: Calibration, fitted_on: JudgedLogits, held_out: JudgedLogits) -> dict[str, Any]:
    """Returns the expected calibration error over ten equal bins, and the Brier score beside the base rate's.

    Args:
        calibration: The calibration to check.
        fitted_on: The hits that it was fitted on, which give the base rate.
        held_out: The hits to check it on.
    """
    predicted = np.array([calibration.probability(logit) for logit, _ in held_out])
    right = np.array([is_right for _, is_right in held_out], float)
    base_rate = np.mean([is_right for _, is_right in fitted_on])
    bin_numbers = np.minimum((predicted * _BINS).astype(int), _BINS - 1)
    bins = []
    error = 0.0
    for number in np.unique(bin_numbers):
        members = bin_numbers == number
        mean_predicted = float(predicted[members].mean())
        observed = float(right[members].mean())
        count = int(members.sum())
        bins.append({"predicted": mean_predicted, "observed": observed, "count": count})
        error += abs(mean_predicted - observed) * count
    return {
        "error": error / len(held_out),
        "brier": float(np.mean((predicted - right) ** 2)),
        "base_rate_brier": float(np.mean((base_rate - right) ** 2)),
        "bins": bins,
    }


def threshold_for(hits: JudgedLogits, precision: float) -> float | None:
    """Returns the lowest logit from which enough of the hits are right, or `None` if there is none.

    Args:
        hits: Each question's top hit.
        precision: The share that must be right.
    """
    ordered = sorted(hits, key=lambda hit: (-hit[0], hit[1]))  # among equal logits, the wrong ones first
    threshold = None
    right = 0
    for count, (logit, is_right) in enumerate(ordered, 1):
        if is_right:
            right += 1
        if right / count >= precision:
            threshold = logit
    return threshold
