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


def ranked_items(question: Question, passages: Iterable[Passage]) -> dict[str, str]:
    """Returns what is measured of a ranking, best first, each with its document's id.

    That is each document once, at its best passage. If an answer is narrowed by a page or a quotation, it is each
    passage, and an answer that several passages hold counts once.

    Args:
        question: The question, with its labels.
        passages: Best first.
    """
    answers = question.answers
    by_passage = question.names_passages
    items: dict[str, str] = {}
    for passage in passages:
        document_id = canonical(passage.id)
        names = [document_id]
        if by_passage:
            names = [label.key for label in answers if label.found_in(passage)]
        for name in names or [repr((document_id, passage.number, passage.page, hash(passage.text)))]:
            items.setdefault(name, document_id)
    return items


def collapse(question: Question, passages: Iterable[Passage]) -> list[str]:
    """Returns the names of the `ranked_items`, for `measure`.

    Args:
        question: The question, with its labels.
        passages: Best first.
    """
    return list(ranked_items(question, passages))


def grades(question: Question) -> dict[str, int]:
    """Returns the grade of each relevant document or passage. Of two, the higher one holds.

    Args:
        question: The question.
    """
    return {label.key: label.grade for label in sorted(question.answers, key=lambda label: label.grade)}


def measure(question: Question, ranking: Sequence[str], depths: Iterable[int] = (10,)) -> Metrics:
    """Returns nDCG, MRR and recall at each depth, and average precision. An empty ranking scores zero.

    Args:
        question: Its grades are nDCG's gains. The ideal ranking holds all its answers, not only the retrieved ones.
        ranking: From `collapse`. If the labels name whole documents, it is their distinct ids, best first.
        depths: The ranks to cut at.
    """
    relevant = grades(question)
    gains = [relevant.get(item, 0) for item in ranking]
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
    gains = np.subtract(after, before, dtype=float)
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
