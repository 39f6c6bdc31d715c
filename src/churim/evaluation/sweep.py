"""Trying many settings on the same questions, with one retrieval a question and one score a pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from churim.core.settings import Effort, Settings
from churim.core.trace import Trace
from churim.evaluation.labels import Question
from churim.evaluation.metrics import HEADLINE, collapse, measure, paired_gain, percentiles
from churim.evaluation.outcomes import final_order
from churim.evaluation.runner import Runner
from churim.evaluation.score_cache import CachedScorer
from churim.protocols import Scorer

_FEWEST_TIMED = 5
_MOST_TIMED = 20
WEIGHTS = ("prior_weight", "bm25_weight", "cosine_weight", "name_weight")
_LEAST_GAIN = 0.01
_SWEPT_SETTINGS = ("rerank", "effort", "pool", "merge", *WEIGHTS)


@dataclass(frozen=True)
class Trial:
    """How one choice of settings did.

    Attributes:
        settings: The choice.
        qualities: Its nDCG@10 on each question.
        p95_ms: The time within which 95% of its searches ended.
    """

    settings: Settings
    qualities: Sequence[float]
    p95_ms: float

    @property
    def quality(self) -> float:
        """Its mean nDCG@10."""
        return fmean(self.qualities)

    def to_dict(self) -> dict[str, Any]:
        """Returns the swept settings with their figures, for reports."""
        shown = self.settings.shown()
        return {name: shown[name] for name in _SWEPT_SETTINGS} | {HEADLINE: self.quality, "p95_ms": self.p95_ms}


class Sweep:
    """Retrieves for each question once, and replays the later stages under any settings.

    Attributes:
        runner: Runs the pipeline.
        scorers: The reranker at each effort that is tried. Empty if nothing can be reranked.
    """

    def __init__(self, runner: Runner, scorers: Mapping[Effort, Scorer], largest_pool: int, fresh: bool) -> None:
        """Puts a cache before each scorer.

        Args:
            runner: Runs the pipeline.
            scorers: The reranker at each effort that is tried.
            largest_pool: The largest pool that is tried.
            fresh: Whether to score again what earlier runs scored.
        """
        self.runner = runner
        self.scorers = scorers
        self._cached_scorers = {effort: CachedScorer(scorer, fresh=fresh) for effort, scorer in scorers.items()}
        self._retrieval_settings = runner.settings.with_changes(pool=largest_pool)
        self._retrieved: dict[int, Trace] = {}

    def run(self, question: Question, settings: Settings, use_cache: bool = True) -> Trace:
        """Returns the trace of one search.

        Args:
            question: The question.
            settings: The settings to try.
            use_cache: Whether cached scores may be used. Without them the trace's times are true.
        """
        if id(question) not in self._retrieved:
            self._retrieved[id(question)] = self.runner.retrieve(question, self._retrieval_settings)
        scorers = self._cached_scorers if use_cache else self.scorers
        return self.runner.run(
            question, scorers.get(settings.effort), settings, retrieved=self._retrieved[id(question)]
        )

    def qualities(self, task: str, questions: Sequence[Question], choices: Sequence[Settings]) -> list[list[float]]:
        """Returns, for each choice, each question's nDCG@10.

        Args:
            task: The name that the progress is reported under.
            questions: Questions that have an answer.
            choices: The settings to try.
        """
        qualities: list[list[float]] = [[] for _ in choices]
        for question in self.runner.each(task, questions):
            for choice, figures in zip(choices, qualities, strict=True):
                ranking = collapse(question, final_order(self.run(question, choice)))
                figures.append(measure(question, ranking)[HEADLINE])
        return qualities

    def trials(self, questions: Sequence[Question], choices: Sequence[Settings]) -> list[Trial]:
        """Measures the quality and the latency of each choice.

        Args:
            questions: The questions to fit on.
            choices: The settings to try.
        """
        qualities = self.qualities("Sweeping", questions, choices)
        latencies = self._latencies(questions, choices)
        return [
            Trial(choice, figures, latencies[_workload(choice)])
            for choice, figures in zip(choices, qualities, strict=True)
        ]

    def delivery(self, questions: Sequence[Question], settings: Settings) -> dict[str, Any]:
        """Returns what the contexts hold, and how long they are.

        `precision` is the share of right first hits among the questions that got any. `abstained` is the share of the
        questions without an answer that got nothing. The other figures are over those with an answer.

        Args:
            questions: At least one of them must have an answer.
            settings: The settings to try.
        """
        delivered = []
        tokens = []
        first_hits = []
        abstentions = []
        for question in questions:
            trace = self.run(question, settings)
            are_right = [question.answered_by(candidate.passage) for candidate in trace.context]
            first_hits += are_right[:1]
            if question.is_unanswerable:
                abstentions.append(not trace.context)
            else:
                delivered.append(any(are_right))
                tokens.append(trace.stages["context"].tokens)
        return {
            "queries": len(delivered),
            "context_recall": fmean(delivered),
            "context_tokens": fmean(tokens),
            "first_is_right": sum(first_hits) / len(delivered),
            "precision": fmean(first_hits) if first_hits else None,
            "unanswerable": len(abstentions),
            "abstained": fmean(abstentions) if abstentions else None,
        }

    def gives_scores(self, settings: Settings) -> bool:
        """Returns whether hits have scores that a threshold can apply to.

        Args:
            settings: One of the choices.
        """
        return settings.rerank and not self.scorers[settings.effort].order_only

    def _latencies(self, questions: Sequence[Question], choices: Sequence[Settings]) -> dict[object, float]:
        """Times a sample afresh, once for each choice that changes how much the model reads."""
        timed_choices: dict[object, Settings] = {}
        for choice in choices:
            timed_choices.setdefault(_workload(choice), choice)
        sample_size = min(_MOST_TIMED, max(_FEWEST_TIMED, len(questions) // 4))
        times: dict[object, list[float]] = {workload: [] for workload in timed_choices}
        for question in self.runner.each("Timing", questions[-sample_size:]):
            for workload, choice in timed_choices.items():
                times[workload].append(self.run(question, choice, use_cache=False).ms)
        return {workload: percentiles(milliseconds)["p95"] for workload, milliseconds in times.items()}


def is_clearly_better(current: Sequence[float], rival: Sequence[float]) -> bool:
    """Returns whether a gain is worth leaving the current settings for: not tiny, and with its interval above zero.

    Args:
        current: Each question's figure with the current settings.
        rival: The same with others.
    """
    gain = paired_gain(current, rival)
    return gain["low"] > 0 and gain["mean"] >= _LEAST_GAIN


def answerable(questions: Sequence[Question]) -> list[Question]:
    """Returns the questions on which a ranking can be measured.

    Args:
        questions: Questions with and without an answer.
    """
    return [question for question in questions if not question.is_unanswerable]


def to_try(name: str, values: Sequence[Any], fixed: Mapping[str, Any]) -> Sequence[Any]:
    """Returns the values to sweep for a setting: only the caller's, if there is one.

    Args:
        name: The setting.
        values: Those to try otherwise.
        fixed: The settings that the caller gave.
    """
    return [fixed[name]] if name in fixed else values


def _workload(settings: Settings) -> object:
    return settings.rerank, settings.effort, settings.pool
