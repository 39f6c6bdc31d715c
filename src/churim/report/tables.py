"""The tables and sentences of a summary, worded once for the terminal and the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Figures = Mapping[str, Any]


@dataclass(frozen=True)
class Table:
    """A table whose cells are ready to print.

    Attributes:
        title: The heading above it.
        header: The columns' names.
        rows: The cells.
        words: The positions of the columns that hold words. The others hold numbers, and are aligned to the right.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    words: tuple[int, ...] = (0,)


def evaluation_title(summary: Figures) -> str:
    """Returns the heading of an evaluation.

    Args:
        summary: From `Evaluation.summary`.
    """
    title = f"{summary['dataset']}: {summary['queries']} questions"
    if summary["unanswerable"]:
        title += f" with an answer, and {summary['unanswerable']['queries']} without"
    return f"Upper bound, with the answers injected · {title}" if summary["experiment"] == "upper_bound" else title


def evaluation_facts(summary: Figures) -> list[str]:
    """Returns the sentences that open an evaluation.

    Args:
        summary: From `Evaluation.summary`.
    """
    facts = _answer_facts(summary) if summary["queries"] else []
    unanswerable = summary["unanswerable"]
    if unanswerable:
        facts.append(
            f"Nothing was returned for {unanswerable['abstained']:.1%} of the {unanswerable['queries']} questions "
            "without an answer."
        )
    return [*facts, *summary["notes"]]


def _answer_facts(summary: Figures) -> list[str]:
    settings = summary["settings"]
    facts = [
        f"The answer was in the pool of {settings['pool']} for {summary['pool_recall']:.1%} of the questions, "
        f"in the context of at most {settings['top_k']} for {summary['context_recall']:.1%}, "
        f"and the first hit for {summary['first_is_right']:.1%}.",
        f"A context holds {summary['context_characters']:,.0f} characters on average (about "
        f"{summary['tokens']['context']:,.0f} tokens). For {summary['abstained']:.1%} it was empty.",
    ]
    if summary["measured_by_passage"]:
        facts.append(
            f"{summary['measured_by_passage']} questions name a page or a quotation, so their ranks count passages. "
            f"The right document came first for {summary['first_document_is_right']:.1%}."
        )
    if summary["model"]:
        gain = summary["gain"]
        added = summary["added_ms"]
        facts += [
            f"{summary['model']} won {gain['wins']}, lost {gain['losses']} and left {gain['ties']} as they were.",
            f"It added {added['p50']:.0f} ms (p50) to {added['p95']:.0f} ms (p95), and read "
            f"{summary['tokens']['reranker']:,.0f} tokens a question.",
        ]
    if summary["used_evidence"] is not None:
        facts.append(f"Where the context held the evidence, the answer used it for {summary['used_evidence']:.1%}.")
    if summary["calls"]:
        facts.append(f"Reranking made {summary['calls']:.1f} calls a question.")
    return facts


def evaluation_tables(summary: Figures) -> list[Table]:
    """Returns those tables of an evaluation that have any rows.

    Args:
        summary: From `Evaluation.summary`.
    """
    tables = []
    if summary["queries"]:
        tables += [_ranking_table(summary), _rerankers_table(summary), _slices_table(summary)]
    if summary["unanswerable"]:
        tables.append(_abstention_table(summary["unanswerable"]))
    tables.append(_misses_table(summary))
    return [table for table in tables if table.rows]


def _ranking_table(summary: Figures) -> Table:
    rankings = {f"{retriever} alone": metrics for retriever, metrics in summary["retrievers"].items()}
    rankings["before reranking"] = summary["before"]
    if summary["model"]:
        rankings["upper bound" if summary["experiment"] == "upper_bound" else "after reranking"] = summary["after"]
    rankings["ceiling of the pool"] = summary["ceiling"]
    measures = [name for name in summary["before"] if name.endswith("@10") or name.startswith(("MAP", "Recall"))]
    rows = [[label, *(f"{metrics[name]:.3f}" for name in measures)] for label, metrics in rankings.items()]
    return Table("Ranking", ["", *measures], rows)


def _rerankers_table(summary: Figures) -> Table:
    rerankers = summary["compared"]
    if rerankers and summary["model"]:
        rerankers = {summary["model"]: summary} | rerankers
    rows = [
        [
            name,
            f"{figures['after']['nDCG@10']:.3f}",
            "{mean:+.3f} ({low:+.3f} to {high:+.3f})".format(**figures["gain"]),
            f"{figures['added_ms']['p50']:,.0f}",
            f"{figures['tokens']['reranker']:,.0f}",
            f"{figures['calls']:,.0f}",
        ]
        for name, figures in rerankers.items()
    ]
    return Table("Rerankers", ["", "nDCG@10", "Gain (95% interval)", "p50 ms", "Tokens", "Calls"], rows)


def _slices_table(summary: Figures) -> Table:
    rows = [
        [
            f"{group['by']}: {group['name']}",
            str(group["queries"]),
            f"{group['pool_recall']:.0%}",
            f"{group['context_recall']:.0%}",
            f"{group['first_is_right']:.0%}",
            f"{group['before']:.3f}",
            f"{group['after']:.3f}",
        ]
        for group in summary["slices"]
    ]
    return Table("Slices", ["", "Questions", "In pool", "In context", "First", "nDCG before", "nDCG after"], rows)


def _abstention_table(unanswerable: Figures) -> Table:
    groups = {"all": unanswerable} | {f"{group['by']}: {group['name']}": group for group in unanswerable["slices"]}
    rows = [
        [name, str(group["queries"]), f"{group['abstained']:.0%}", f"{group['context_characters']:,.0f}"]
        for name, group in groups.items()
    ]
    return Table("Questions without an answer", ["", "Questions", "Got nothing", "Characters"], rows)


def _misses_table(summary: Figures) -> Table:
    fields = ("class", "cause", "count", "reranker_helps", "advice")
    rows = [[str(cause[field]) for field in fields] for cause in summary["causes"]]
    return Table("Misses", ["Class", "Cause", "Count", "Reranker helps?", "Look first"], rows, words=(0, 1, 3, 4))


def tuning_tables(findings: Figures) -> list[Table]:
    """Returns the best settings at each speed, and the contexts that were tried.

    Args:
        findings: From `Tuning.findings`.
    """
    trials = [
        [describe_trial(trial), f"{trial['nDCG@10']:.3f}", f"{trial['p95_ms']:.0f}"]
        for trial in _best_at_each_speed(findings["sweep"])
    ]
    contexts = [
        [_describe_context(context), f"{context['context_recall']:.1%}", f"{context['context_tokens']:.0f}"]
        for context in findings["contexts"]
    ]
    return [
        Table(f"Best at each speed, on {findings['fitted_on']} questions", ["", "nDCG@10", "p95 ms"], trials),
        Table("Context", ["", "Holds the answer", "Tokens"], contexts),
    ]


def tuning_facts(findings: Figures) -> list[str]:
    """Returns the recommendation, and then how it did on held-out questions.

    Args:
        findings: From `Tuning.findings`.
    """
    chosen = findings["chosen"]
    held_out = findings["held_out"]
    before = findings["held_out_before"]
    gain = held_out["gain"]
    return [
        f"Recommended: {describe_trial(chosen)}, {_describe_context(findings['settings'])}; "
        f"p95 {chosen['p95_ms']:.0f} ms.",
        _describe_changes(findings["changed"]),
        f"On {held_out['queries']} held-out questions it gives nDCG@10 {held_out['nDCG@10']:.3f}, against "
        f"{held_out['without_reranker']:.3f} with no reranker (95% interval of the gain {gain['low']:+.3f} to "
        f"{gain['high']:+.3f}).",
        f"On those questions, {_describe_delivery(held_out)}.",
        *([f"With the settings as they were, {_describe_delivery(before)}."] if before else []),
        *_calibration_facts(findings),
        *findings["notes"],
    ]


def describe_trial(trial: Figures) -> str:
    """Names the settings of one point of a sweep.

    Args:
        trial: The point.
    """
    return f"pool {trial['pool']}, effort {trial['effort']}" if trial["rerank"] else "no reranker"


def _best_at_each_speed(trials: Sequence[Figures]) -> list[Figures]:
    best: list[Figures] = []
    for trial in sorted(trials, key=lambda trial: (trial["p95_ms"], -trial["nDCG@10"])):
        if not best or trial["nDCG@10"] > best[-1]["nDCG@10"]:
            best.append(trial)
    return best


def _describe_context(settings: Figures) -> str:
    rules = [name if value is True else f"{name} {value:.3g}" for name, value in settings["cutoff"].items() if value]
    return ", ".join([f"top {settings['top_k']}", *rules])


def _describe_changes(changed: Figures) -> str:
    if not changed:
        return "The weights, the merge and min_relevance stay: no other values are clearly better on these questions."
    changes = ", ".join(f"{name} from {values['before']} to {values['after']}" for name, values in changed.items())
    return f"These questions clearly favour a change of {changes}."


def _describe_delivery(delivery: Figures) -> str:
    words = (
        f"the context holds the answer for {delivery['context_recall']:.1%} "
        f"in {delivery['context_tokens']:.0f} tokens, and the first hit is right for {delivery['first_is_right']:.1%}"
    )
    if delivery["unanswerable"]:
        words += f"; {delivery['abstained']:.0%} of the {delivery['unanswerable']} without an answer get nothing"
    return words


def _calibration_facts(findings: Figures) -> list[str]:
    calibration = findings["calibration"]
    if not findings["settings"]["rerank"]:
        return ["No calibration was fitted: nothing is scored."]
    if not calibration:
        return ["No calibration was fitted: the top hits' logits do not tell right from wrong here."]
    return [
        f"Calibration error on held-out top hits is {calibration['error']:.3f}. The Brier score is "
        f"{calibration['brier']:.3f}, against the base rate's {calibration['base_rate_brier']:.3f}.",
        _describe_threshold(calibration["threshold"]),
    ]


def _describe_threshold(threshold: Figures) -> str:
    if threshold["min_logit"] is None:
        return f'No "nothing relevant" threshold reaches {threshold["precision"]:.0%} precision.'
    held_out = threshold["held_out"]
    effect = f"delivers {held_out['context_recall']:.0%} of the held-out answers"
    if held_out["precision"] is not None:
        effect += f", and {held_out['precision']:.0%} of its first hits are right"
    if threshold["refused"]:
        use = "It would return almost nothing, so it is not in the settings. Ask for a lower --min-precision."
    else:
        use = "It is part of the settings." if threshold["applied"] else "--min-precision puts it into the settings."
    return f"{threshold['precision']:.0%} precision needs min_logit {threshold['min_logit']:.2f}, which {effect}. {use}"


def training_table(findings: Figures) -> Table:
    """Returns the base model's figures beside the trained one's.

    Args:
        findings: From `Training.findings`.
    """
    measures = ["nDCG@10", "MRR@10", "MAP", "Recall@10"]
    rows = [
        [f"{use}, {model} model", *(f"{result[side][name]:.3f}" for name in measures)]
        for use, result in findings["results"].items()
        for side, model in (("before", "base"), ("after", "trained"))
    ]
    return Table(f"On {findings['queries']} held-out questions", ["", *measures], rows)
