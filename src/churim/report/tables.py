"""The tables and sentences of a summary, worded once for the terminal and the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from churim.report.plots import describe, frontier


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = (0,)  # the columns that hold words; the others hold numbers


def evaluation_title(summary: Mapping[str, Any]) -> str:
    title = f"{summary['dataset']}: {summary['queries']} questions"
    return f"Upper bound, with the answers injected · {title}" if summary["experiment"] == "upper_bound" else title


def evaluation_facts(summary: Mapping[str, Any]) -> list[str]:
    settings, gain, added = summary["settings"], summary["gain"], summary["added_ms"]
    facts = [
        f"The answer was in the pool of {settings['pool']} for {summary['pool_recall']:.1%} of the questions, "
        f"and in the context of at most {settings['top_k']} for {summary['context_recall']:.1%}."
    ]
    if summary["model"]:
        facts += [
            f"{summary['model']} won {gain['wins']}, lost {gain['losses']} and left {gain['ties']} as they were.",
            f"It added {added['p50']:.0f} ms (p50) to {added['p95']:.0f} ms (p95), and read "
            f"{summary['tokens']['reranker']:,.0f} tokens a question. "
            f"The context holds about {summary['tokens']['context']:,.0f} tokens.",
        ]
    if summary["used_evidence"] is not None:
        facts.append(f"Where the context held the evidence, the answer used it for {summary['used_evidence']:.1%}.")
    if summary["calls"]:
        facts.append(f"Reranking made {summary['calls']:.1f} calls a question.")
    if summary["unjudged"]:
        facts.append(f"{summary['unjudged']} questions have no answer id and were left out.")
    return [*facts, *summary["notes"]]


def evaluation_tables(summary: Mapping[str, Any]) -> list[Table]:
    rankings = {f"{name} alone": metrics for name, metrics in summary["retrievers"].items()}
    rankings["before reranking"] = summary["before"]
    if summary["model"]:
        rankings["upper bound" if summary["experiment"] == "upper_bound" else "after reranking"] = summary["after"]
    rankings["ceiling of the pool"] = summary["ceiling"]
    names = [name for name in summary["before"] if "@" not in name or name.endswith("@10") or "Recall" in name]
    quality = [[label, *(f"{metrics[name]:.3f}" for name in names)] for label, metrics in rankings.items()]
    slices = [
        [f"{own['by']}: {own['name']}", str(own["queries"])]
        + [f"{own[name]:.0%}" for name in ("pool_recall", "context_recall")]
        + [f"{own[name]:.3f}" for name in ("before", "after")]
        for own in summary["slices"]
    ]
    misses = [
        [str(own[n]) for n in ("class", "cause", "count", "reranker_helps", "advice")] for own in summary["causes"]
    ]
    compared = ({summary["model"]: summary} if summary["model"] else {}) | summary["compared"]
    rerankers = [
        [name, f"{own['after']['nDCG@10']:.3f}", "{mean:+.3f} ({low:+.3f} to {high:+.3f})".format(**own["gain"])]
        + [f"{figure:,.0f}" for figure in (own["added_ms"]["p50"], own["tokens"]["reranker"], own["calls"])]
        for name, own in (compared.items() if summary["compared"] else ())
    ]
    tables = [
        Table("Ranking", ["", *names], quality),
        Table("Rerankers", ["", "nDCG@10", "Gain (95% interval)", "p50 ms", "Tokens", "Calls"], rerankers),
        Table("Slices", ["", "Questions", "In pool", "In context", "nDCG before", "nDCG after"], slices),
        Table("Misses", ["Class", "Cause", "Count", "Reranker helps?", "Look first"], misses, (0, 1, 3, 4)),
    ]
    return [table for table in tables if table.rows]


def tuning_tables(findings: Mapping[str, Any]) -> list[Table]:
    sweep = [[describe(p), f"{p['nDCG@10']:.3f}", f"{p['p95_ms']:.0f}"] for p in frontier(findings["sweep"])]
    contexts = [
        [_context(own["top_k"], own["cutoff"]), f"{own['context_recall']:.1%}", f"{own['context_tokens']:.0f}"]
        for own in findings["contexts"]
    ]
    return [
        Table(f"Best at each speed, on {findings['fitted_on']} questions", ["", "nDCG@10", "p95 ms"], sweep),
        Table("Context", ["", "Holds the answer", "Tokens"], contexts),
    ]


def tuning_facts(findings: Mapping[str, Any]) -> list[str]:
    settings, check, calibration = findings["settings"], findings["held_out"], findings["calibration"]
    gain = check["gain"]
    facts = [
        f"Recommended: {describe(findings['chosen'])}, {_context(settings['top_k'], settings['cutoff'])}; "
        f"p95 {findings['chosen']['p95_ms']:.0f} ms.",
        f"On {check['queries']} held-out questions it gives nDCG@10 {check['nDCG@10']:.3f}, against "
        f"{check['without_reranker']:.3f} with no reranker (95% interval of the gain {gain['low']:+.3f} to "
        f"{gain['high']:+.3f}). The context holds the answer for {check['context_recall']:.1%}.",
    ]
    if not calibration:
        why = "the top hits' logits do not tell right from wrong here" if settings["rerank"] else "nothing is scored"
        return [*facts, f"No calibration was fitted: {why}.", *findings["notes"]]
    facts.append(
        f"Calibration error on held-out top hits is {calibration['error']:.3f}. The Brier score is "
        f"{calibration['brier']:.3f}, against the base rate's {calibration['base_rate_brier']:.3f}."
    )
    return [*facts, _threshold(calibration["threshold"]), *findings["notes"]]


def training_table(findings: Mapping[str, Any]) -> Table:
    names = ["nDCG@10", "MRR@10", "MAP", "Recall@10"]
    rows = [
        [f"{use}, {model} model", *(f"{own[side][name]:.3f}" for name in names)]
        for use, own in findings["results"].items()
        for side, model in (("before", "base"), ("after", "trained"))
    ]
    return Table(f"On {findings['queries']} held-out questions", ["", *names], rows)


def _threshold(found: Mapping[str, Any]) -> str:
    if found["min_logit"] is None:
        return f'No "nothing relevant" threshold reaches {found["precision"]:.0%} precision.'
    right = "" if found["held_out_precision"] is None else f", {found['held_out_precision']:.0%} of them rightly"
    return (
        f'For {found["precision"]:.0%} precision, "nothing relevant" begins below logit {found["min_logit"]:.2f}: '
        f"{found['held_out_answered']:.0%} of the held-out questions keep their top hit{right}. "
        + ("It is part of the settings." if found["applied"] else "--min-precision puts it into the settings.")
    )


def _context(top_k: int, cutoff: Mapping[str, Any]) -> str:
    rules = [name if value is True else f"{name} {value:.3g}" for name, value in cutoff.items() if value]
    return ", ".join([f"top {top_k}", *rules])
