"""Sweeping the settings on some questions, and checking the choice on others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, get_args

from churim.core.cache import digest
from churim.core.cutoff import Cutoff
from churim.core.errors import InputError
from churim.core.settings import Effort, Merge, Settings
from churim.core.trace import Trace
from churim.core.unicode import repair
from churim.evaluation.calibration import TopHits, fit_calibration, reliability, threshold_for
from churim.evaluation.experiment import final_order
from churim.evaluation.labels import Question, has_split, squeezed
from churim.evaluation.metrics import HEADLINE, collapse, measure, paired_gain, percentiles
from churim.evaluation.score_cache import CachedScorer
from churim.evaluation.study import Study
from churim.protocols import Scorer
from churim.report.pages import tuning_page

if TYPE_CHECKING:
    from churim.index.store import Index

POOLS = (10, 20, 30, 50)
_PRIOR_WEIGHTS = (1.0, 0.0, 0.5, 2.0)
_TOP_KS = (1, 3, 5, 10)
_CUTOFFS = (Cutoff(), Cutoff(gap=True), Cutoff(min_normalized=0.1), Cutoff(min_normalized=0.5))
_AS_GOOD = 0.005  # settings this close to the best nDCG count as equal, and the quickest wins
_RECALL_TRADED = 0.02  # of the answers may leave the context for a shorter one
_FEWEST_QUESTIONS = 10
_ENOUGH_FITTED, _MOST_FITTED = 50, 200
_FEW = "So few questions make these choices rough. Label a hundred before you rely on them."
_SWEPT = ("rerank", "effort", "pool", "merge", "prior_weight")


@dataclass(frozen=True)
class Tuning:
    settings: Settings
    findings: dict[str, Any]

    def write_report(self, path: str | Path) -> None:
        Path(path).write_text(repair(tuning_page(self.findings)), encoding="utf-8")


class _Bench:
    """Retrieves for each question once, and replays the later stages under any settings."""

    def __init__(self, study: Study, largest_pool: int, efforts: Sequence[Effort], fresh: bool) -> None:
        self.study, self._widest = study, study.settings.with_changes(pool=largest_pool)
        self.plain = {effort: scorer for effort in efforts if (scorer := study.scorer(effort=effort))}
        self.remembering = {effort: CachedScorer(scorer, fresh=fresh) for effort, scorer in self.plain.items()}
        self._gathered: dict[int, Trace] = {}

    def run(self, question: Question, settings: Settings, scorer: Scorer | None = None) -> Trace:
        pipeline = self.study.pipeline(question, scorer or self.remembering.get(settings.effort))
        if id(question) not in self._gathered:
            self._gathered[id(question)] = pipeline.retrieve(
                question.text, self.study.eligibility(question), self._widest
            )
        eligibility = self.study.eligibility(question)
        return pipeline.run(question.text, eligibility, settings, retrieved=self._gathered[id(question)])

    def each(self, task: str, questions: Sequence[Question]) -> Iterator[Question]:
        for done, question in enumerate(questions, 1):
            yield question
            self.study.progress(task, done, len(questions))

    def delivery(self, questions: Sequence[Question], settings: Settings) -> dict[str, float]:
        found, tokens = [], []
        for question in questions:
            trace = self.run(question, settings)
            found.append(any(question.answered_by(candidate.passage) for candidate in trace.context))
            tokens.append(trace.stages["context"].tokens)
        return {"context_recall": fmean(found), "context_tokens": fmean(tokens)}


def tune(
    dataset: str | Path | Sequence[Question],
    index: "Index | None" = None,
    *,
    latency_ms: float | None = None,
    min_precision: float | None = None,
    pools: Sequence[int] = POOLS,
    efforts: Sequence[Effort] = get_args(Effort),
    limit: int | None = None,
    fresh: bool = False,
    **options: Any,
) -> Tuning:
    """The best settings whose p95 is within `latency_ms`. `min_precision` adds the "nothing relevant" threshold."""
    if not pools or not efforts or not 0 < (min_precision or 1) <= 1:
        raise InputError("Tuning needs at least one pool size and one effort, and a precision between 0 and 1.")
    study = Study(dataset, index, **options)
    fitting, held_out = _two_sets(study, limit)
    start = study.settings.without_fitted(budget_ms=None)
    efforts = efforts if study.builds_its_scorer else [start.effort]
    bench = _Bench(study, max(*pools, start.pool_size), efforts, fresh)
    sweep = _sweep(bench, fitting, start, pools)
    affordable = [(settings, point) for settings, point in sweep if not latency_ms or point["p95_ms"] <= latency_ms]
    if not affordable:
        quickest = min(point["p95_ms"] for _, point in sweep)
        raise InputError(f"No settings fit {latency_ms:g} ms: retrieval alone takes {quickest:.0f} ms.")
    best = max(point[HEADLINE] for _, point in affordable)
    equals = [pair for pair in affordable if pair[1][HEADLINE] >= best - _AS_GOOD]
    settings, point = min(equals, key=lambda pair: (pair[1]["p95_ms"], -pair[1][HEADLINE]))
    fitted = [bench.run(question, settings) for question in fitting]
    settings, contexts = _choose_context(bench, fitting, settings)

    checked = [bench.run(question, settings) for question in bench.each("Checking", held_out)]
    quality = list(map(_quality, held_out, checked))
    unranked = [_quality(question, bench.run(question, start.with_changes(rerank=False))) for question in held_out]
    calibration = None
    if settings.rerank and not (scorer := bench.plain[settings.effort]).order_only:
        tops = _top_hits(fitting, fitted), _top_hits(held_out, checked)
        settings, calibration = _calibrate(settings, scorer.identity, *tops, min_precision)
    check = {HEADLINE: fmean(quality), "without_reranker": fmean(unranked), "gain": paired_gain(unranked, quality)}
    findings = {
        "dataset": study.name,
        "fitted_on": len(fitting),
        "latency_ms": latency_ms,
        "sweep": [point for _, point in sweep],
        "contexts": contexts,
        "chosen": point,
        "settings": settings.shown(),
        "held_out": {"queries": len(held_out), **check, **bench.delivery(held_out, settings)},
        "calibration": calibration,
        "notes": [*study.notes, *[_FEW] * (len(fitting) < _ENOUGH_FITTED)],
    }
    return Tuning(settings, findings)


def _two_sets(study: Study, limit: int | None) -> tuple[list[Question], list[Question]]:
    """Questions to fit on and to check on. No question text is in both."""
    questions = study.questions("test", limit)
    if study.path and has_split(study.path, "train") and not study.has_run:
        texts = {squeezed(question.text) for question in questions}
        training = study.questions("train", limit or min(len(questions), _MOST_FITTED))
        fitting, held_out = [q for q in training if squeezed(q.text) not in texts], questions
    else:
        first_half = set(sorted({squeezed(question.text) for question in questions}, key=digest)[::2])
        fitting = [question for question in questions if squeezed(question.text) in first_half]
        held_out = [question for question in questions if squeezed(question.text) not in first_half]
    if min(len(fitting), len(held_out)) < _FEWEST_QUESTIONS // 2:
        raise InputError(f"Tuning needs at least {_FEWEST_QUESTIONS} different questions, to fit and to check on.")
    return fitting, held_out


def _sweep(
    bench: _Bench, questions: list[Question], start: Settings, pools: Sequence[int]
) -> list[tuple[Settings, dict[str, Any]]]:
    merges = ["weighted"] if bench.study.has_run else get_args(Merge)
    choices = [start.with_changes(rerank=False, merge=merge) for merge in merges] + [
        start.with_changes(rerank=True, effort=effort, pool=pool, merge=merge, prior_weight=weight)
        for effort, pool, merge, weight in product(bench.plain, sorted(set(pools)), merges, _PRIOR_WEIGHTS)
    ]
    quality = [[_quality(q, bench.run(q, choice)) for choice in choices] for q in bench.each("Sweeping", questions)]
    # Time is measured afresh on a sample, once for each choice that changes how much the model reads.
    costs = {(choice.rerank, choice.effort, choice.pool): choice for choice in reversed(choices)}
    timed = [
        {cost: bench.run(question, choice, bench.plain.get(choice.effort)).ms for cost, choice in costs.items()}
        for question in bench.each("Timing", questions[-min(20, max(5, len(questions) // 4)) :])
    ]
    sweep = []
    for choice, column in zip(choices, zip(*quality, strict=True), strict=True):
        p95 = percentiles([times[choice.rerank, choice.effort, choice.pool] for times in timed])["p95"]
        sweep.append(
            (choice, {name: choice.shown()[name] for name in _SWEPT} | {HEADLINE: fmean(column), "p95_ms": p95})
        )
    return sweep


def _choose_context(
    bench: _Bench, questions: list[Question], settings: Settings
) -> tuple[Settings, list[dict[str, Any]]]:
    scored = settings.rerank and not bench.plain[settings.effort].order_only
    choices = [
        settings.with_changes(top_k=k, cutoff=cutoff)
        for k in _TOP_KS
        for cutoff in (_CUTOFFS if scored else _CUTOFFS[:1])
    ]
    results = [bench.delivery(questions, choice) for choice in choices]
    enough = max(result["context_recall"] for result in results) - _RECALL_TRADED
    pairs = list(zip(choices, results, strict=True))
    chosen, _ = min(
        (pair for pair in pairs if pair[1]["context_recall"] >= enough), key=lambda p: p[1]["context_tokens"]
    )
    return chosen, [{"top_k": c.top_k, "cutoff": c.cutoff.model_dump(exclude_defaults=True)} | r for c, r in pairs]


def _calibrate(
    settings: Settings, scorer: str, fitted: TopHits, held_out: TopHits, min_precision: float | None
) -> tuple[Settings, dict[str, Any] | None]:
    if not held_out or not (calibration := fit_calibration(fitted, scorer)):
        return settings, None
    precision = min_precision or 0.9
    threshold = threshold_for(fitted, precision)
    answered = [right for logit, right in held_out if threshold is not None and logit >= threshold]
    nothing_relevant = {
        "precision": precision,
        "min_logit": threshold,
        "applied": bool(min_precision) and threshold is not None,
        "held_out_precision": fmean(answered) if answered else None,
        "held_out_answered": len(answered) / len(held_out),
    }
    cutoff = settings.cutoff.with_changes(min_logit=threshold if min_precision else None)
    findings = reliability(calibration, fitted, held_out) | {"threshold": nothing_relevant}
    return settings.with_changes(calibration=calibration, cutoff=cutoff), findings


def _quality(question: Question, trace: Trace) -> float:
    return measure(question, collapse(question, final_order(trace))[:10])[HEADLINE]


def _top_hits(questions: Sequence[Question], traces: Sequence[Trace]) -> TopHits:
    tops = [(question, top) for question, trace in zip(questions, traces, strict=True) for top in trace.ranking[:1]]
    return [(top.logit, question.answered_by(top.passage)) for question, top in tops if top.logit is not None]
