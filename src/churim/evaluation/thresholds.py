"""Tuning what is delivered: the length of the context, the calibration, and where "nothing relevant" begins."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from churim.core.cutoff import Cutoff
from churim.core.errors import InputError
from churim.core.settings import Settings
from churim.evaluation.calibration import JudgedLogits, fit_calibration, reliability, threshold_for
from churim.evaluation.labels import Question
from churim.evaluation.sweep import Sweep, is_clearly_better, to_try

_TOP_KS = (1, 3, 5, 10)
_CUTOFFS = (Cutoff(), Cutoff(gap=True), Cutoff(min_normalized=0.1), Cutoff(min_normalized=0.5))
_RECALL_TRADED = 0.02  # of the answers may leave the context for a shorter one
_SHOWN_PRECISION = 0.9  # the threshold for it is reported, though not applied, if no precision is asked for
_LEAST_KEPT = 0.25  # a threshold that keeps less of the answers delivered without it returns almost nothing
_NO_FLOOR = -1e9
_FLOORS_TRIED = 200


class _FloorResult(NamedTuple):
    relevance: float  # of the question's best hit
    is_delivered: bool  # if that hit passes the floor
    is_unanswerable: bool


def fit_floor(sweep: Sweep, questions: Sequence[Question], settings: Settings) -> Settings:
    """Moves `min_relevance` if clearly more questions then get their answer, or nothing if they have none.

    Args:
        sweep: Runs the searches.
        questions: The questions to fit on, with and without an answer.
        settings: The settings whose ranking was chosen.
    """
    without_floor = settings.with_changes(min_relevance=_NO_FLOOR)
    results = []
    for question in questions:
        context = sweep.run(question, without_floor).context
        if context and context[0].relevance is not None:
            is_delivered = any(question.answered_by(candidate.passage) for candidate in context)
            results.append(_FloorResult(context[0].relevance, is_delivered, question.is_unanswerable))
    if not settings.auto_cut or not any(result.is_delivered for result in results):
        return settings

    def served(floor: float) -> list[bool]:
        return [result.is_delivered if result.relevance >= floor else result.is_unanswerable for result in results]

    answers = [result.relevance for result in results if result.is_delivered]
    lowest = math.floor(min(result.relevance for result in results)) - 1
    # A higher floor would return almost nothing, however many questions lack an answer.
    highest = float(np.quantile(answers, 1 - _LEAST_KEPT))
    counts = {float(floor): sum(served(floor)) for floor in np.linspace(lowest, highest, _FLOORS_TRIED).round(1)}
    most = max(counts.values())
    # The middle one of equally good floors leaves room on both sides for questions that were not seen.
    floor = median_low(floor for floor, count in counts.items() if count == most)
    if is_clearly_better(served(settings.min_relevance), served(floor)):
        return settings.with_changes(min_relevance=floor)
    return settings


def choose_context(
    sweep: Sweep, questions: Sequence[Question], settings: Settings, fixed: Mapping[str, Any]
) -> tuple[Settings, list[dict[str, Any]]]:
    """Returns the settings with the shortest context that loses few answers, and the figures of all that were tried.

    Args:
        sweep: Runs the searches.
        questions: The questions to fit on.
        settings: The settings whose ranking was chosen.
        fixed: The settings that the caller gave, which are not swept.
    """
    # Where the default cut applies, further cut-offs lose answers for little.
    has_default_cut = settings.auto_cut and any(sweep.run(question, settings).scale for question in questions)
    cutoffs = to_try("cutoff", _CUTOFFS if sweep.gives_scores(settings) and not has_default_cut else [Cutoff()], fixed)
    contexts: list[dict[str, Any]] = []
    for top_k, cutoff in product(to_try("top_k", _TOP_KS, fixed), cutoffs):
        choice = settings.with_changes(top_k=top_k, cutoff=cutoff)
        described = {"top_k": top_k, "cutoff": choice.cutoff.model_dump(exclude_defaults=True)}
        contexts.append(described | sweep.delivery(questions, choice))
    best_recall = max(context["context_recall"] for context in contexts)
    uncut = settings.with_changes(top_k=1, auto_cut=False)
    if best_recall < _LEAST_KEPT * sweep.delivery(questions, uncut)["context_recall"]:
        raise InputError(
            f"These settings would return almost nothing: they deliver {best_recall:.0%} of the answers. "
            "Loosen the cutoff, min_relevance or top_k, or leave them to tune."
        )
    good_enough = [context for context in contexts if context["context_recall"] >= best_recall - _RECALL_TRADED]
    shortest = min(good_enough, key=lambda context: context["context_tokens"])
    return settings.with_changes(top_k=shortest["top_k"], cutoff=Cutoff(**shortest["cutoff"])), contexts


def calibrate(
    sweep: Sweep,
    fitting: Sequence[Question],
    held_out: Sequence[Question],
    settings: Settings,
    min_precision: float | None,
) -> tuple[Settings, dict[str, Any] | None]:
    """Returns the settings with a calibration, and its figures. Without one, returns them as they are, and `None`.

    Args:
        sweep: Runs the searches.
        fitting: The questions to fit on. The top hit of one without an answer counts as wrong.
        held_out: The questions to check on.
        settings: The settings whose ranking and context were chosen.
        min_precision: Also sets the `min_logit` for this precision, unless almost nothing would pass it.
    """
    if not sweep.gives_scores(settings):
        return settings, None
    fitting_hits = _top_hits(sweep, fitting, settings)
    held_out_hits = _top_hits(sweep, held_out, settings)
    calibration = fit_calibration(fitting_hits, sweep.scorers[settings.effort].identity)
    if not calibration or not held_out_hits:
        return settings, None
    settings = settings.with_changes(calibration=calibration)

    precision = min_precision or _SHOWN_PRECISION
    min_logit = threshold_for(fitting_hits, precision)
    threshold: dict[str, Any] = {"precision": precision, "min_logit": min_logit, "refused": False, "applied": False}
    if min_logit is not None:
        strict = settings.with_changes(cutoff=settings.cutoff.with_changes(min_logit=min_logit))
        threshold["held_out"] = sweep.delivery(held_out, strict)
        threshold["refused"] = any(_loses_most(sweep, side, settings, strict) for side in (fitting, held_out))
        if min_precision and not threshold["refused"]:
            threshold["applied"] = True
            settings = strict
    return settings, reliability(calibration, fitting_hits, held_out_hits) | {"threshold": threshold}


def _loses_most(sweep: Sweep, questions: Sequence[Question], lenient: Settings, strict: Settings) -> bool:
    delivered = sweep.delivery(questions, lenient)["context_recall"]
    still_delivered = sweep.delivery(questions, strict)["context_recall"]
    return bool(still_delivered <= _LEAST_KEPT * delivered)


def _top_hits(sweep: Sweep, questions: Sequence[Question], settings: Settings) -> JudgedLogits:
    hits = []
    for question in questions:
        context = sweep.run(question, settings).context
        if context and context[0].logit is not None:
            hits.append((context[0].logit, question.answered_by(context[0].passage)))
    return hits
