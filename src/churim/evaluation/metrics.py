"""Ranking measures as trec_eval defines them, and the statistics that compare two systems."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.evaluation.labels import Question

HEADLINE = "nDCG@10"
FEWEST_FOR_AN_INTERVAL = 10  # with fewer questions a bootstrap interval means little
_RESAMPLES = 2000
_ROUNDING = 1e-9

Metrics = dict[str, float]


def collapse(question: Question, passages: Iterable[Passage]) -> list[str]:
    """Returns each document's id once, at its best passage.

    The wrong part of the right document counts as another document.

    Args:
        question: Its labels say which part is right.
        passages: Best first.
    """
    answer_ids = {label.id for label in question.answers}
    ranking = []
    for passage in passages:
        document_id = canonical(passage.id)
        is_wrong_part = document_id in answer_ids and not question.answered_by(passage)
        ranking.append(f"{document_id}#elsewhere" if is_wrong_part else document_id)
    return list(dict.fromkeys(ranking))


def grades(question: Question) -> dict[str, int]:
    """Returns the highest grade of each labelled document.

    Args:
        question: The question.
    """
    return {label.id: label.grade for label in sorted(question.labels, key=lambda label: label.grade)}


def measure(question: Question, ranking: Sequence[str], depths: Iterable[int] = (10,)) -> Metrics:
    """Returns nDCG, MRR and recall at each depth, and average precision. An empty ranking scores zero.

    Args:
        question: Its grades are nDCG's gains. The ideal ranking holds all its answers, not only the retrieved ones.
        ranking: Distinct document ids, best first.
        depths: The ranks to cut at.
    """
    relevant = {document_id: grade for document_id, grade in grades(question).items() if grade > 0}
    gains = [relevant.get(document_id, 0) for document_id in ranking]
    ideal_gains = sorted(relevant.values(), reverse=True)
    relevant_ranks = [rank for rank, gain in enumerate(gains, 1) if gain]
    precisions = [found / rank for found, rank in enumerate(relevant_ranks, 1)]

    ndcg: Metrics = {}
    reciprocal_rank: Metrics = {}
    recall: Metrics = {}
    for depth in sorted({depth for depth in depths if depth}):
        ranks_within = [rank for rank in relevant_ranks if rank <= depth]
        ndcg[f"nDCG@{depth}"] = _ratio(_dcg(gains[:depth]), _dcg(ideal_gains[:depth]))
        reciprocal_rank[f"MRR@{depth}"] = 1 / ranks_within[0] if ranks_within else 0.0
        recall[f"Recall@{depth}"] = _ratio(len(ranks_within), len(relevant))
    return {**ndcg, **reciprocal_rank, "MAP": _ratio(sum(precisions), len(relevant)), **recall}


def average(per_question: Sequence[Metrics]) -> Metrics:
    """Returns the mean of each measure.

    Args:
        per_question: The same measures for each question.
    """
    return {name: float(np.mean([metrics[name] for metrics in per_question])) for name in per_question[0]}


def paired_gain(before: Sequence[float], after: Sequence[float]) -> dict[str, float]:
    """Returns the mean gain, its 95% bootstrap interval (`low`, `high`), and the wins, losses and ties.

    Args:
        before: One system's figure for each question.
        after: The other's, for the same questions.
    """
    gains = np.subtract(after, before)
    generator = np.random.default_rng(0)
    means = [gains[generator.integers(len(gains), size=len(gains))].mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    wins = int((gains > _ROUNDING).sum())
    losses = int((gains < -_ROUNDING).sum())
    return {
        "mean": float(gains.mean()),
        "low": float(low),
        "high": float(high),
        "wins": wins,
        "losses": losses,
        "ties": len(gains) - wins - losses,
    }


def describe_gain(gain: dict[str, float]) -> str:
    """Words a gain in the headline measure, with its interval.

    Args:
        gain: From `paired_gain`.
    """
    return f"{gain['mean']:+.3f} {HEADLINE} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f})"


def percentiles(values: Sequence[float]) -> dict[str, float]:
    """Returns the median (`p50`) and the 95th percentile (`p95`).

    Args:
        values: Times, usually.
    """
    return {"p50": float(np.percentile(values, 50)), "p95": float(np.percentile(values, 95))}


def _dcg(gains: Sequence[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
