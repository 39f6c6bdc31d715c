"""The plain words that end a summary."""

from typing import Any

from churim.evaluation.metrics import HEADLINE

_FEW_QUESTIONS = 10  # below this a bootstrap interval means little
_WORTH_HAVING = 0.02


def verdict(summary: dict[str, Any]) -> str:
    if summary["experiment"] == "upper_bound":
        return (
            f"With the answers put into the pool, the reranker reaches {HEADLINE} {summary['after'][HEADLINE]:.3f}. "
            "This is its upper bound, not a result of retrieval."
        )
    sentences = [_on_reranking(summary)]
    if leaks := summary["failures"]["forbidden_in_pool"]:
        sentences.append(f"Fix access first: {leaks} questions had a forbidden document among their candidates.")
    elif summary["causes"]:
        worst = max(summary["failures"], key=summary["failures"].get)
        cause = max((row for row in summary["causes"] if row["class"] == worst), key=lambda row: row["count"])
        sentences.append(
            f"The commonest miss is {worst} ({summary['failures'][worst]} of {summary['queries']} questions), "
            f"mostly {cause['cause']}. {cause['advice']}"
        )
    else:
        sentences.append("Every answer reached the context.")
    return " ".join(sentences)


def _on_reranking(summary: dict[str, Any]) -> str:
    gain, room = summary["gain"], summary["ceiling"][HEADLINE] - summary["before"][HEADLINE]
    if room < _WORTH_HAVING and gain["mean"] >= 0:
        return f"Reranking does not pay here: even a perfect order of this pool adds only {room:.3f} {HEADLINE}."
    if summary["model"] is None:
        return f"Nothing was reranked. A perfect order of this pool would add {room:.3f} {HEADLINE}."
    figures = (
        f"{gain['mean']:+.3f} {HEADLINE} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f}) "
        f"for {summary['added_ms']['p50']:.0f} ms a question"
    )
    if summary["queries"] < _FEW_QUESTIONS:
        return f"Too few questions to tell whether reranking pays: {figures}."
    if gain["low"] > 0:
        return f"Reranking pays here: {figures}."
    if gain["high"] < _WORTH_HAVING or gain["mean"] <= 0:
        return f"Reranking does not pay here: {figures}."
    return f"Reranking is not shown to pay here: {figures}. More questions would settle it."
