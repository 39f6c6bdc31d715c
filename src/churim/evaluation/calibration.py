"""From the top hit's logit to the probability that it answers the question."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from churim.core.settings import Calibration

_BINS = 10
_RIDGE = 1e-3

TopHits = Sequence[tuple[float, bool]]  # a logit, and whether that hit was right


def fit_calibration(hits: TopHits, scorer: str) -> Calibration | None:
    """Platt scaling. `None` when the hits are all right or all wrong, or higher logits are no likelier to be right."""
    right = np.array([correct for _, correct in hits], bool)
    if right.all() or not right.any():
        return None
    features = np.array([(logit, 1.0) for logit, _ in hits])
    # Platt's softened targets keep a small or cleanly separated sample from giving certainty.
    targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
    weights = np.zeros(2)
    for _ in range(50):  # Newton's method
        predicted = (1 + np.tanh(features @ weights / 2)) / 2
        curvature = features.T * (predicted * (1 - predicted)) @ features + _RIDGE * np.eye(2)
        weights -= np.linalg.solve(curvature, features.T @ (predicted - targets) + _RIDGE * weights)
    return Calibration(scorer=scorer, slope=weights[0], intercept=weights[1]) if weights[0] > 0 else None


def reliability(calibration: Calibration, fitted_on: TopHits, held_out: TopHits) -> dict[str, Any]:
    """Expected calibration error over ten equal bins, and Brier scores beside always guessing the base rate."""
    predicted = np.array([calibration.probability(logit) for logit, _ in held_out])
    right = np.array([correct for _, correct in held_out], float)
    places = np.minimum((predicted * _BINS).astype(int), _BINS - 1)
    bins = [
        {"predicted": float(predicted[own].mean()), "observed": float(right[own].mean()), "count": int(own.sum())}
        for own in (places == place for place in np.unique(places))
    ]
    return {
        "error": sum(abs(own["predicted"] - own["observed"]) * own["count"] for own in bins) / len(held_out),
        "brier": float(np.mean((predicted - right) ** 2)),
        "base_rate_brier": float(np.mean((np.mean([correct for _, correct in fitted_on]) - right) ** 2)),
        "bins": bins,
    }


def threshold_for(hits: TopHits, precision: float) -> float | None:
    """The lowest logit above which at least `precision` of the top hits are right."""
    ordered = sorted(hits, key=lambda hit: (-hit[0], hit[1]))
    shares = np.cumsum([correct for _, correct in ordered]) / np.arange(1, len(ordered) + 1)
    enough = np.flatnonzero(shares >= precision)
    return ordered[enough[-1]][0] if len(enough) else None
