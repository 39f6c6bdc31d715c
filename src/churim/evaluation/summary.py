"""From each question's outcome to the figures of a whole evaluation, and the verdict on them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from churim.evaluation.diagnosis import CAUSES, RERANKER_HELPS
from churim.evaluation.metrics import (
    FEWEST_FOR_AN_INTERVAL,
    HEADLINE,
    Metrics,
    average,
    describe_gain,
    paired_gain,
    percentiles,
)
from churim.evaluation.outcomes import RETRIEVER_PREFIX, SLICE_ORDER, Outcome, Slice

_WORTH_HAVING = 0.02  # the least gain in nDCG@10 that pays for a reranker


def delivery_figures(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Returns how many questions there are, how far their answers came, and how long their contexts are.

    Args:
        outcomes: The results of questions that have an answer.
    """
    return {
        "queries": len(outcomes),
        "pool_recall": fmean(outcome.in_pool for outcome in outcomes),
        "context_recall": fmean(outcome.in_context for outcome in outcomes),
        "first_is_right": fmean(outcome.first_is_right for outcome in outcomes),
        "first_document_is_right": fmean(outcome.first_document_is_right for outcome in outcomes),
        "abstained": fmean(outcome.abstained for outcome in outcomes),
        "context_characters": fmean(outcome.context_characters for outcome in outcomes),
    }


def abstention_figures(outcomes: Sequence[Outcome]) -> dict[str, Any] | None:
    """Returns the share that got nothing, in all and for each tag. `None` if there are no such questions.

    Args:
        outcomes: The results of questions that have no answer.
    """

    def figures(members: Sequence[Outcome]) -> dict[str, float]:
        return {
            "queries": len(members),
            "abstained": fmean(outcome.abstained for outcome in members),
            "context_characters": fmean(outcome.context_characters for outcome in members),
        }

    if not outcomes:
        return None
    slices = [group._asdict() | figures(members) for group, members in _by_slice(outcomes).items()]
    return {**figures(outcomes), "slices": slices}


def mean_metrics(outcomes: Sequence[Outcome], ranking: str) -> Metrics:
    """Returns the mean measures of one ranking. A retriever that returned nothing for a question scores zero on it.

    Args:
        outcomes: Each question's results.
        ranking: A key of `Outcome.metrics`.
    """
    zeros = dict.fromkeys(outcomes[0].metrics["before"], 0.0)
    return average([outcome.metrics.get(ranking, zeros) for outcome in outcomes])


def retriever_figures(outcomes: Sequence[Outcome]) -> dict[str, Metrics]:
    """Returns the mean measures of each retriever alone.

    Args:
        outcomes: Each question's results.
    """
    rankings = {name for outcome in outcomes for name in outcome.metrics if name.startswith(RETRIEVER_PREFIX)}
    return {ranking.removeprefix(RETRIEVER_PREFIX): mean_metrics(outcomes, ranking) for ranking in sorted(rankings)}


def reranker_figures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Returns what reranking gained, and what it cost.

    Args:
        outcomes: Each question's results with one reranker.
    """
    before = [outcome.metrics["before"][HEADLINE] for outcome in outcomes]
    after = [outcome.metrics["after"][HEADLINE] for outcome in outcomes]
    costs = [outcome.cost("rerank") for outcome in outcomes]
    return {
        "after": mean_metrics(outcomes, "after"),
        "gain": paired_gain(before, after),
        "added_ms": percentiles([cost.ms for cost in costs]),
        "tokens": {
            "reranker": fmean(cost.tokens for cost in costs),
            "context": fmean(outcome.cost("context").tokens for outcome in outcomes),
        },
        "calls": fmean(cost.calls for cost in costs),
    }


def miss_figures(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Counts the misses by class (`failures`) and by cause (`causes`).

    Args:
        outcomes: Each question's results.
    """
    diagnoses = [outcome.diagnosis for outcome in outcomes if outcome.diagnosis]
    failures = dict.fromkeys(RERANKER_HELPS, 0)
    causes = []
    for name, cause in CAUSES.items():
        alike = [diagnosis for diagnosis in diagnoses if diagnosis.cause == name]
        failures[cause.failure] += len(alike)
        if not alike:
            continue
        remedies = Counter(" and ".join(changes) for diagnosis in alike for changes in diagnosis.remedies.helpful)
        helped = "; ".join(f"{setting} ({count} of {len(alike)})" for setting, count in remedies.most_common())
        advice = f"Changes that deliver them: {helped}." if helped else cause.advice
        unchecked = sorted(
            {setting for diagnosis in alike for changes in diagnosis.remedies.unchecked for setting in changes}
        )
        if unchecked:
            advice += f" `churim explain` also tries {' and '.join(unchecked)}."
        causes.append(
            {
                "class": cause.failure,
                "cause": name,
                "count": len(alike),
                "reranker_helps": RERANKER_HELPS[cause.failure],
                "remedies": dict(remedies),
                "advice": advice,
            }
        )
    return {"failures": failures, "causes": causes}


def slice_figures(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    """Returns the delivery and the headline measure of each slice.

    Args:
        outcomes: The results of questions that have an answer.
    """
    return [
        {
            **group._asdict(),
            **delivery_figures(members),
            "before": mean_metrics(members, "before")[HEADLINE],
            "after": mean_metrics(members, "after")[HEADLINE],
        }
        for group, members in _by_slice(outcomes).items()
    ]


def _by_slice(outcomes: Sequence[Outcome]) -> dict[Slice, list[Outcome]]:
    members = defaultdict(list)
    for outcome in outcomes:
        for group in outcome.slices:
            members[group].append(outcome)
    in_order = sorted(members, key=lambda group: (SLICE_ORDER.index(group.by), group.name))
    return {group: members[group] for group in in_order}


def indexed_share(outcomes: Sequence[Outcome]) -> float:
    """Returns the share of the questions whose answer the corpus holds as text.

    Args:
        outcomes: Each question's results.
    """
    causes = [outcome.diagnosis.cause for outcome in outcomes if outcome.diagnosis]
    return 1 - (causes.count("not_in_index") + causes.count("no_text")) / len(outcomes)


def verdict(summary: Mapping[str, Any]) -> str:
    """Says in plain words whether reranking pays, and what the commonest miss is.

    Args:
        summary: The figures of `Evaluation.summary`.
    """
    if not summary["queries"]:
        return f"No question has an answer, so only abstention was measured. {_verdict_on_misses(summary)}"
    if summary["experiment"] == "upper_bound":
        return (
            f"With the answers put into the pool, the reranker reaches {HEADLINE} {summary['after'][HEADLINE]:.3f}. "
            "This is its upper bound, not a result of retrieval."
        )
    return f"{_verdict_on_reranking(summary)} {_verdict_on_misses(summary)}"


def _verdict_on_reranking(summary: Mapping[str, Any]) -> str:
    gain = summary["gain"]
    room = summary["ceiling"][HEADLINE] - summary["before"][HEADLINE]
    if room < _WORTH_HAVING and gain["mean"] >= 0:
        return f"Reranking does not pay here: even a perfect order of this pool adds only {room:.3f} {HEADLINE}."
    if summary["model"] is None:
        return f"Nothing was reranked. A perfect order of this pool would add {room:.3f} {HEADLINE}."
    figures = f"{describe_gain(gain)} for {summary['added_ms']['p50']:.0f} ms a question"
    if summary["queries"] < FEWEST_FOR_AN_INTERVAL:
        return f"Too few questions to tell whether reranking pays: {figures}."
    if gain["low"] > 0:
        return f"Reranking pays here: {figures}."
    if gain["high"] < _WORTH_HAVING or gain["mean"] <= 0:
        return f"Reranking does not pay here: {figures}."
    return f"Reranking is not shown to pay here: {figures}. More questions would settle it."


def _verdict_on_misses(summary: Mapping[str, Any]) -> str:
    failures = summary["failures"]
    leaks = failures["forbidden_in_pool"]
    if leaks:
        return f"Fix access first: {leaks} questions had a forbidden document among their candidates."
    if not summary["causes"]:
        return "Every answer reached the context." if summary["queries"] else "Nothing was returned for any."
    commonest = max(failures, key=failures.get)
    cause = max((row for row in summary["causes"] if row["class"] == commonest), key=lambda row: row["count"])
    among = summary["unanswerable"] if commonest == "not_abstained" else summary
    return (
        f"The commonest miss is {commonest} ({failures[commonest]} of {among['queries']} questions), "
        f"mostly {cause['cause']}. {cause['advice']}"
    )
