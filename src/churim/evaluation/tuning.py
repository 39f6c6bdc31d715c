"""`tune`: choosing settings on some questions, and checking the choice on others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Unpack, get_args

from churim.core.cache import digest
from churim.core.errors import InputError
from churim.core.overrides import SearchOverrides, shows_settings
from churim.core.settings import Effort, Merge, Settings
from churim.evaluation.corpus import Corpus, Progress, no_progress
from churim.evaluation.dataset import Dataset
from churim.evaluation.labels import Question
from churim.evaluation.metrics import HEADLINE, paired_gain
from churim.evaluation.outputs import Outputs
from churim.evaluation.runner import Runner
from churim.evaluation.runs import Run
from churim.evaluation.sweep import WEIGHTS, Sweep, Trial, answerable, is_clearly_better, to_try
from churim.evaluation.thresholds import calibrate, choose_context, fit_floor
from churim.pipeline import resolve_settings
from churim.protocols import Retriever, Scorer
from churim.report.pages import tuning_page

if TYPE_CHECKING:
    from churim.index.store import Index

POOLS = (10, 20, 30, 50)
_WEIGHT_FACTORS = (1, 0.5, 2, 0, 4)  # of its default; among equally good values the first wins
_AS_GOOD = 0.005  # settings this close to the best nDCG count as equal, and the quickest wins
_FEWEST_QUESTIONS = 10
_ENOUGH_TO_FIT = 50
_MOST_TO_FIT = 200


@dataclass(frozen=True)
class Tuning:
    """What `tune` recommends. Its methods refuse to overwrite anything that it read.

    Attributes:
        settings: The recommended settings.
        findings: The sweep and the held-out figures, as `churim tune --json` prints them.
        outputs: Writes the files.
    """

    settings: Settings
    findings: dict[str, Any]
    outputs: Outputs

    def save(self, path: str | Path) -> None:
        """Writes the recommended settings, for `Settings.load` and `--settings`.

        Args:
            path: The file. It may be the one that the settings were read from.
        """
        self.outputs.claim(path, "settings")
        self.settings.save(path)

    def write_report(self, path: str | Path) -> None:
        """Writes the plots and tables as one self-contained HTML page.

        Args:
            path: The file.
        """
        self.outputs.write(path, "report", tuning_page(self.findings))


@shows_settings()
def tune(
    dataset: str | Path | Sequence[Question],
    index: "Index | None" = None,
    *,
    run: str | Path | Run | None = None,
    reranker: Scorer | str | None = "default",
    retrievers: Sequence[Retriever] = (),
    latency_ms: float | None = None,
    min_precision: float | None = None,
    pools: Sequence[int] | None = None,
    efforts: Sequence[Effort] | None = None,
    limit: int | None = None,
    groups: Iterable[str] | None = None,
    as_of: date | None = None,
    where: Mapping[str, Any] | None = None,
    fresh: bool = False,
    progress: Progress = no_progress,
    settings: Settings | None = None,
    **overrides: Unpack[SearchOverrides],
) -> Tuning:
    """Finds the best settings within a latency budget, fits the weights and the floor, and calibrates the scores.

    Args:
        dataset: A BEIR folder, a table of questions, or the questions themselves.
        index: The index to search. A BEIR folder's corpus is indexed if there is none.
        run: Another system's candidates, which take the place of a search: a TREC run or JSON Lines.
        reranker: A scorer, or a model's name. "default" takes the model of the settings, and `None` reranks nothing.
        retrievers: Searched in addition to the index's, or without an index.
        latency_ms: The most that a search may take, at p95.
        min_precision: Adds a "nothing relevant" threshold, above which this share of the top hits are right.
            It is left out if almost nothing would pass it.
        pools: The pool sizes to try. Default: 10, 20, 30 and 50.
        efforts: The efforts to try. Default: both.
        limit: Takes a seeded sample of this many questions from each split.
        groups: The asker's groups, for a question that names none.
        as_of: The day to ask on, for a question that names none. Default: today.
        where: Metadata that documents must have.
        fresh: Whether to score again what earlier runs scored.
        progress: Is called with a task's name, the steps done, and the steps in all.
        settings: The settings to start from. Default: `Settings.load()`. One that is given by keyword is not swept.
    """
    fixed = {name: value for name, value in overrides.items() if value is not None}
    _check_arguments(latency_ms, min_precision, pools, efforts, reranker, fixed)
    # Whether to rerank is what tuning decides, so an earlier recommendation does not bind it.
    settings = resolve_settings(reranker, (settings or Settings.load()).with_changes(rerank=True), overrides)
    corpus = Corpus(index, retrievers, run, dataset=dataset, vectors=settings.retrieval != "bm25", progress=progress)
    runner = Runner(corpus, settings, groups=groups, as_of=as_of, where=where, progress=progress)
    labelled = Dataset(dataset, corpus)
    fitting, held_out = _fitting_and_held_out(labelled, limit)

    start = runner.settings.without_fitted(budget_ms=None)
    pools = to_try("pool", pools or POOLS, fixed)
    efforts = to_try("effort", efforts or get_args(Effort), fixed) if isinstance(reranker, str) else [start.effort]
    loaded = {effort: runner.scorer(reranker, start.with_changes(effort=effort)) for effort in efforts}
    scorers = {effort: scorer for effort, scorer in loaded.items() if scorer}
    sweep = Sweep(runner, scorers, max(*pools, start.pool_size), fresh)

    weighted = _fit_weights(sweep, answerable(fitting), start, pools, fixed)
    trials = sweep.trials(answerable(fitting), _workloads(sweep, weighted, pools, fixed))
    must_abstain = len(answerable(fitting)) < len(fitting)
    chosen = _quickest_of_the_best(sweep, trials, latency_ms, must_abstain)
    settings = chosen.settings if "min_relevance" in fixed else fit_floor(sweep, fitting, chosen.settings)
    settings, contexts = choose_context(sweep, fitting, settings, fixed)
    held_out_quality = _compare_with_first_stage(sweep, answerable(held_out), settings, start)
    settings, calibration = calibrate(sweep, fitting, held_out, settings, min_precision)

    notes = labelled.notes + runner.notes
    if min_precision and not calibration:
        notes.append(f"Without a calibration, no threshold was set for {min_precision:.0%} precision.")
    if len(answerable(fitting)) < _ENOUGH_TO_FIT:
        notes.append("So few questions make these choices rough. Label a hundred before you rely on them.")
    findings = {
        "dataset": labelled.name,
        "fitted_on": len(answerable(fitting)),
        "fitted_on_unanswerable": len(fitting) - len(answerable(fitting)),
        "latency_ms": latency_ms,
        "sweep": [trial.to_dict() for trial in trials],
        "contexts": contexts,
        "chosen": chosen.to_dict(),
        "settings": settings.shown(),
        "held_out": sweep.delivery(held_out, settings) | held_out_quality,
        "held_out_before": sweep.delivery(held_out, start) if start.effort in scorers else None,
        "changed": {
            name: {"before": getattr(start, name), "after": getattr(settings, name)}
            for name in (*WEIGHTS, "merge", "min_relevance")
            if getattr(start, name) != getattr(settings, name)
        },
        "calibration": calibration,
        "notes": notes,
    }
    return Tuning(settings, findings, Outputs([dataset, run], corpus.index, settings))


def _check_arguments(
    latency_ms: float | None,
    min_precision: float | None,
    pools: Sequence[int] | None,
    efforts: Sequence[Effort] | None,
    reranker: Scorer | str | None,
    fixed: Mapping[str, Any],
) -> None:
    if latency_ms is not None and not latency_ms > 0:
        raise InputError(f"latency_ms must be above 0, not {latency_ms}.")
    if min_precision is not None and not 0 < min_precision <= 1:
        raise InputError(f"min_precision must be above 0 and at most 1, not {min_precision}.")
    for name, values in (("pool", pools), ("effort", efforts)):
        if values is not None and (not values or name in fixed):
            raise InputError(f"Give {name}s as a list of at least one value, and without {name}.")
    if efforts and not isinstance(reranker, str):
        raise InputError("efforts needs a reranker that is given by name, since one that is built has its effort.")
    for name in ("budget_ms", "profile", "calibration"):
        if name in fixed:
            raise InputError(f"tune cannot take {name}: it chooses the pool by latency_ms, and fits a calibration.")


def _fitting_and_held_out(dataset: Dataset, limit: int | None) -> tuple[list[Question], list[Question]]:
    """No question's text is on both sides."""
    # A run made for a BEIR folder seldom covers its training queries.
    is_beir_run = dataset.corpus.run and dataset.path and dataset.path.is_dir()
    if not is_beir_run and dataset.has_split("train") and dataset.has_split("test"):
        held_out = dataset.questions("test", limit)
        training = dataset.questions("train", limit or _MOST_TO_FIT)
        held_out_wordings = {question.wording for question in held_out}
        fitting = [question for question in training if question.wording not in held_out_wordings]
    else:
        questions = dataset.questions(None, limit)
        wordings = sorted({question.wording for question in questions}, key=digest)
        fitting_wordings = set(wordings[::2])
        fitting = [question for question in questions if question.wording in fitting_wordings]
        held_out = [question for question in questions if question.wording not in fitting_wordings]
    if min(len(answerable(fitting)), len(answerable(held_out))) < _FEWEST_QUESTIONS // 2:
        raise InputError(
            f"Tuning needs at least {_FEWEST_QUESTIONS} different questions with an answer, to fit and to check on."
        )
    return fitting, held_out


def _fit_weights(
    sweep: Sweep, questions: Sequence[Question], start: Settings, pools: Sequence[int], fixed: Mapping[str, Any]
) -> Settings:
    """Tries other values for one weight at a time, and then the merges. Only a clear gain changes anything."""
    usual_pool = min(pools, key=lambda pool: abs(pool - start.pool_size))
    current = start.with_changes(rerank=bool(sweep.scorers), effort=next(iter(sweep.scorers), None), pool=usual_pool)
    alternatives: dict[str, Sequence[Any]] = {
        name: [factor * Settings.model_fields[name].default for factor in _WEIGHT_FACTORS] for name in WEIGHTS
    }
    alternatives["merge"] = get_args(Merge)
    for name, values in alternatives.items():
        if name in fixed:
            continue
        rivals = [current.with_changes(**{name: value}) for value in values if value != getattr(current, name)]
        current_quality, *rival_qualities = sweep.qualities(f"Fitting {name}", questions, [current, *rivals])
        best_rival, best_quality = max(zip(rivals, rival_qualities, strict=True), key=lambda pair: fmean(pair[1]))
        if is_clearly_better(current_quality, best_quality):
            current = best_rival
    return start.with_changes(**{name: getattr(current, name) for name in alternatives})


def _workloads(sweep: Sweep, settings: Settings, pools: Sequence[int], fixed: Mapping[str, Any]) -> list[Settings]:
    """The choices that differ in how much the reranker reads, from nothing upwards."""
    choices = []
    if not (fixed.get("rerank") and sweep.scorers):
        choices.append(settings.with_changes(rerank=False))
    for effort, pool in product(sweep.scorers, sorted(set(pools))):
        choices.append(settings.with_changes(rerank=True, effort=effort, pool=pool))
    return choices


def _quickest_of_the_best(sweep: Sweep, trials: Sequence[Trial], latency_ms: float | None, must_abstain: bool) -> Trial:
    affordable = [trial for trial in trials if latency_ms is None or trial.p95_ms <= latency_ms]
    if not affordable:
        quickest = min(trial.p95_ms for trial in trials)
        raise InputError(f"No settings fit {latency_ms:g} ms: the quickest take {quickest:.0f} ms.")
    start = sweep.runner.settings
    workloads = {
        (trial.settings.effort, trial.settings.pool_size): trial for trial in affordable if trial.settings.rerank
    }
    usual = workloads.get((start.effort, start.pool_size))
    if usual:  # more time must buy a clear gain, and not a lucky question
        affordable = [
            trial
            for trial in affordable
            if trial.p95_ms <= usual.p95_ms or is_clearly_better(usual.qualities, trial.qualities)
        ]
    best = max(trial.quality for trial in affordable)
    as_good = [trial for trial in affordable if trial.quality >= best - _AS_GOOD]
    if must_abstain:  # which takes scores, even where they do not improve the order
        as_good = [trial for trial in as_good if sweep.gives_scores(trial.settings)] or as_good
    return min(as_good, key=lambda trial: (trial.p95_ms, -trial.quality))


def _compare_with_first_stage(
    sweep: Sweep, questions: Sequence[Question], settings: Settings, start: Settings
) -> dict[str, Any]:
    before, after = sweep.qualities("Checking", questions, [start.with_changes(rerank=False), settings])
    return {HEADLINE: fmean(after), "without_reranker": fmean(before), "gain": paired_gain(before, after)}
