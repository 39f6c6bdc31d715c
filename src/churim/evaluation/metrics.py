"""trec_eval's measures over documents, with nDCG's gain equal to the grade."""

from collections.abc import Iterable, Sequence

import numpy as np
import pytrec_eval

from churim.core.records import Passage
from churim.core.unicode import canonical
from churim.evaluation.labels import Question

HEADLINE = "nDCG@10"
_RESAMPLES = 2000

Metrics = dict[str, float]


def collapse(question: Question, passages: Iterable[Passage]) -> list[str]:
    """Each document once, at its best passage. The wrong part of the right document counts as another document."""
    answers = {label.id for label in question.answers}
    names = ((canonical(passage.id), passage) for passage in passages)
    return list(dict.fromkeys(n if n not in answers or question.answered_by(p) else f"{n}#elsewhere" for n, p in names))


def grades(question: Question) -> dict[str, int]:
    return {label.id: label.grade for label in sorted(question.labels, key=lambda label: label.grade)}


def measure(question: Question, ranking: Sequence[str], cutoffs: Iterable[int] = (10,)) -> Metrics:
    """An empty ranking scores zero. The ideal comes from all judgements, not only the retrieved ones."""
    depths = sorted({depth for depth in cutoffs if depth})
    judged, listed = grades(question), ",".join(map(str, depths))
    # trec_eval's C strings cannot hold every id, so documents go by number.
    numbers = {name: str(number) for number, name in enumerate([*judged, *ranking])}
    evaluator = pytrec_eval.RelevanceEvaluator(
        {"q": {numbers[name]: max(grade, 0) for name, grade in judged.items()}},
        {"map", "recip_rank", f"ndcg_cut.{listed}", f"recall.{listed}"},
    )
    run = {numbers[name]: -float(rank) for rank, name in enumerate(ranking)}
    raw = evaluator.evaluate({"q": run}).get("q", {}) if run else {}
    reciprocal = raw.get("recip_rank", 0.0)
    return {
        **{f"nDCG@{depth}": raw.get(f"ndcg_cut_{depth}", 0.0) for depth in depths},
        **{f"MRR@{depth}": reciprocal if reciprocal >= 1 / depth else 0.0 for depth in depths},
        "MAP": raw.get("map", 0.0),
        **{f"Recall@{depth}": raw.get(f"recall_{depth}", 0.0) for depth in depths},
    }


def average(each: Sequence[Metrics]) -> Metrics:
    return {name: float(np.mean([metrics[name] for metrics in each])) for name in each[0]}


def paired_gain(before: Sequence[float], after: Sequence[float]) -> dict[str, float]:
    """The mean gain per question, its 95% bootstrap interval, and how many questions went each way."""
    gains = np.subtract(after, before)
    random = np.random.default_rng(0)
    means = [gains[random.integers(len(gains), size=len(gains))].mean() for _ in range(_RESAMPLES)]
    low, high = np.percentile(means, [2.5, 97.5])
    wins, losses = int((gains > 1e-9).sum()), int((gains < -1e-9).sum())
    counts = {"wins": wins, "losses": losses, "ties": len(gains) - wins - losses}
    return {"mean": float(gains.mean()), "low": float(low), "high": float(high), **counts}


def percentiles(values: Sequence[float]) -> dict[str, float]:
    return {"p50": float(np.percentile(values, 50)), "p95": float(np.percentile(values, 95))}
