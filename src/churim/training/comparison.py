"""The base model beside the trained one, on held-out questions and through the serving path."""

from collections.abc import Mapping, Sequence
from typing import Any

from churim.evaluation.experiment import run_questions
from churim.evaluation.labels import Question
from churim.evaluation.metrics import FEWEST_FOR_AN_INTERVAL, HEADLINE, Metrics, average, describe_gain, paired_gain
from churim.evaluation.runner import Runner
from churim.evaluation.score_cache import CachedScorer
from churim.protocols import Scorer

_NO_LOSS = 0.002  # about one answer in two hundred, moved down one place
_USE_NAMES = {"rerank": "on its own", "search": "in search"}


def compare(runner: Runner, questions: Sequence[Question], base: Scorer, trained: Scorer) -> dict[str, Any]:
    """Measures both models on their own ("rerank") and with the first stage's advice ("search"), and gives a verdict.

    Args:
        runner: Runs the pipeline.
        questions: The held-out questions.
        base: The model before training.
        trained: The model after it.
    """
    uses = {"rerank": runner.settings.with_changes(prior_weight=0)}
    if runner.settings.prior_weight:
        uses["search"] = runner.settings

    def metrics_by_use(scorer: Scorer, task: str) -> dict[str, list[Metrics]]:
        cached = CachedScorer(scorer)
        return {
            use: [outcome.metrics["after"] for outcome in run_questions(runner, questions, cached, settings, task)]
            for use, settings in uses.items()
        }

    before = metrics_by_use(base, "Evaluating the base model")
    after = metrics_by_use(trained, "Evaluating the trained model")
    results = {}
    for use in uses:
        gain = paired_gain([row[HEADLINE] for row in before[use]], [row[HEADLINE] for row in after[use]])
        results[use] = {"before": average(before[use]), "after": average(after[use]), "gain": gain}
    return {"queries": len(questions), "results": results} | verdict(results, len(questions))


def verdict(results: Mapping[str, Any], question_count: int) -> dict[str, str]:
    """Returns the `outcome` and the `verdict`. A gain's interval must clear zero, and a loss in any use outweighs it.

    Args:
        results: Each use's figures, with its `gain`.
        question_count: How many questions they come from.
    """
    gains = {use: result["gain"] for use, result in results.items()}
    figures = "; ".join(f"{_USE_NAMES[use]} {describe_gain(gain)}" for use, gain in gains.items())
    means = [gain["mean"] for gain in gains.values()]
    if max(means) < 0 or min(means) < -_NO_LOSS:
        return {"outcome": "worse", "verdict": f"The trained model ranks worse: {figures}. Keep the base model."}
    if question_count >= FEWEST_FOR_AN_INTERVAL and any(gain["low"] > 0 for gain in gains.values()):
        return {"outcome": "better", "verdict": f"Training helped: {figures}."}
    return {"outcome": "unproven", "verdict": f"Training is not shown to help: {figures}. Label more questions."}
