"""The base model beside the trained one, on held-out questions and through the serving path."""

from collections.abc import Sequence
from typing import Any

from churim.evaluation.experiment import run_questions
from churim.evaluation.labels import Question
from churim.evaluation.metrics import HEADLINE, Metrics, average, paired_gain
from churim.evaluation.score_cache import CachedScorer
from churim.evaluation.study import Study
from churim.protocols import Scorer

_FEW_QUESTIONS = 10
_NO_LOSS = 0.002  # about one answer in two hundred, moved down one place
_NAMES = {"rerank": "on its own", "search": "in search"}


def compare(study: Study, questions: Sequence[Question], base: Scorer, trained: Scorer) -> dict[str, Any]:
    """`rerank` is the model on its own, and `search` the same with the first stage's advice."""
    uses = {"rerank": study.settings.with_changes(prior_weight=0), "search": study.settings}
    if not study.settings.prior_weight:
        del uses["search"]
    metrics: dict[str, list[list[Metrics]]] = {use: [] for use in uses}
    for name, scorer in (("Evaluating the base model", base), ("Evaluating the trained model", trained)):
        remembering = CachedScorer(scorer)
        for use, settings in uses.items():
            outcomes = run_questions(study, questions, remembering, settings, name)
            metrics[use].append([outcome.metrics["after"] for outcome in outcomes])
    results = {
        use: {
            "before": average(before),
            "after": average(after),
            "gain": paired_gain(*([own[HEADLINE] for own in side] for side in (before, after))),
        }
        for use, (before, after) in metrics.items()
    }
    return {"queries": len(questions), "results": results} | judge(results, len(questions))


def judge(results: dict[str, Any], questions: int) -> dict[str, str]:
    """A gain counts only if its interval clears zero, and a loss in any use outweighs it."""
    gains = {use: own["gain"] for use, own in results.items()}
    figures = "; ".join(
        f"{_NAMES[use]} {gain['mean']:+.3f} {HEADLINE} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f})"
        for use, gain in gains.items()
    )
    means = [gain["mean"] for gain in gains.values()]
    if max(means) < 0 or min(means) < -_NO_LOSS:
        return {"outcome": "worse", "verdict": f"The trained model ranks worse: {figures}. Keep the base model."}
    if questions >= _FEW_QUESTIONS and any(gain["low"] > 0 for gain in gains.values()):
        return {"outcome": "better", "verdict": f"Training helped: {figures}."}
    return {"outcome": "unproven", "verdict": f"Training is not shown to help: {figures}. Label more questions."}
