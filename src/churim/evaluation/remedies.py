"""Finding the changes of settings that would have delivered a lost answer, by trying them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, get_args

from churim.access.eligibility import Eligibility
from churim.context.selection import FAR_BELOW_BEST, NOT_RELEVANT
from churim.core.cutoff import Cutoff
from churim.core.records import Document, Judgement, Passage
from churim.core.settings import Merge, Settings
from churim.core.trace import Candidate, Trace
from churim.evaluation.labels import Question
from churim.evaluation.runner import RunRetriever
from churim.pipeline import Pipeline

Changes = Mapping[str, Any]  # new values of settings, by name
SearchAgain = Callable[[Changes], Trace | None]  # searches with the model; `None` if it cannot make these changes

WITHOUT_ADVICE: Changes = {"prior_weight": 0}
FULL_EFFORT: Changes = {"effort": "full"}
_NEED_THE_MODEL = {"effort", "budget_ms", "retrieval"}  # they change what is read, so no recorded score holds


@dataclass(frozen=True)
class Remedies:
    """The changes of settings that were considered for one lost answer.

    Attributes:
        helpful: Each of these delivers it.
        useless: These were tried, and do not.
        unchecked: These could not be tried without the model.
    """

    helpful: list[Changes] = field(default_factory=list)
    useless: list[Changes] = field(default_factory=list)
    unchecked: list[Changes] = field(default_factory=list)


def find_remedies(question: Question, trace: Trace, search_again: SearchAgain | None = None) -> Remedies:
    """Tries each change that could matter, on the trace's own scores wherever they are enough.

    Args:
        question: A question whose answer was not delivered.
        trace: Its search.
        search_again: Tries the changes for which the trace is not enough.
    """
    replay = _Replay(trace)
    answers = [candidate for candidate in trace.ranking + trace.candidates if question.answered_by(candidate.passage)]
    remedies = Remedies()

    def attempt(changes: Changes) -> None:
        retried = replay.run(changes)
        if retried is None and search_again:
            retried = search_again(changes)
        if retried is None:
            remedies.unchecked.append(changes)
        elif any(question.answered_by(candidate.passage) for candidate in retried.context):
            remedies.helpful.append(changes)
        else:
            remedies.useless.append(changes)

    if not answers:
        if replay.settings.retrieval != "hybrid":
            attempt({"retrieval": "hybrid"})
    elif not answers[0].pool_rank:
        for changes in _ways_into_the_pool(question, answers[0], replay):
            attempt(changes)
    else:
        for changes in _ways_up_the_ranking(answers[0], trace, replay.settings):
            attempt(changes)
        longer_contexts = _longer_contexts(answers[0], replay.settings)
        for changes in longer_contexts:
            attempt(changes)
        if len(longer_contexts) > 1 and not any(changes in remedies.helpful for changes in longer_contexts):
            attempt({name: value for changes in longer_contexts for name, value in changes.items()})
    return remedies


def is_cheap(changes: Changes) -> bool:
    """Returns whether a search with these changes reads the same pool in the same way, so that cached scores serve it.

    Args:
        changes: The new values.
    """
    return changes.keys().isdisjoint({"pool", "merge", *_NEED_THE_MODEL})


def describe(changes: Changes) -> str:
    """Words a change as a user would give it in Python, such as "top_k=7".

    Args:
        changes: The new values.
    """
    return " and ".join(
        "no cutoff" if name == "cutoff" else f"{name}={round(value, 3) if isinstance(value, float) else value}"
        for name, value in changes.items()
    )


def rank_by_logit(answer: Candidate, trace: Trace) -> int | None:
    """Returns the rank that the reranker alone gives a candidate, or `None` if it has no logit.

    Args:
        answer: A candidate of the pool.
        trace: Its search.
    """
    if answer.logit is None:
        return None
    return 1 + sum(other.logit is not None and other.logit > answer.logit for other in trace.pool)


def _ways_into_the_pool(question: Question, answer: Candidate, replay: "_Replay") -> Iterator[Changes]:
    yield {"pool" if replay.trace.model else "top_k": answer.fused_rank}
    for merge in get_args(Merge):
        merged = replay.run({"merge": merge, "rerank": False, "cutoff": Cutoff()})
        if merged and any(question.answered_by(candidate.passage) for candidate in merged.pool):
            yield {"merge": merge}


def _ways_up_the_ranking(answer: Candidate, trace: Trace, settings: Settings) -> Iterator[Changes]:
    if not trace.model:
        return
    final_rank = answer.final_rank or 0
    logit_rank = rank_by_logit(answer, trace)
    has_logits = any(candidate.logit is not None for candidate in trace.pool)
    was_cut = answer.outcome in (NOT_RELEVANT, FAR_BELOW_BEST)
    if logit_rank is None:
        advice_may_matter = answer.shortfall > 0  # by keeping it from being scored
    else:
        advice_may_matter = logit_rank < final_rank or (logit_rank == final_rank and was_cut)
    if advice_may_matter and settings.prior_weight and has_logits:
        yield WITHOUT_ADVICE
    if (answer.pool_rank or 0) < final_rank:
        if has_logits:
            yield {"prior_weight": 2 * settings.prior_weight or 1}
        if not settings.cutoff.needs_scores:
            yield {"rerank": False}
    if answer.outcome == NOT_RELEVANT and trace.ranking[0].relevance is not None:
        yield {"min_relevance": math.floor(trace.ranking[0].relevance * 10) / 10}
    if answer.read < 1 and settings.budget_ms is not None:
        yield {"budget_ms": None}
    if (0 < answer.read < 1 or answer.draft is not None) and settings.effort != "full":
        yield FULL_EFFORT


def _longer_contexts(answer: Candidate, settings: Settings) -> list[Changes]:
    """One change for each limit that may stand between the answer and the context."""
    changes: list[Changes] = []
    if (answer.final_rank or 0) > settings.context_size:
        changes.append({"top_k": answer.final_rank})
    if settings.cutoff != Cutoff():
        changes.append({"cutoff": Cutoff()})
    if answer.outcome in (NOT_RELEVANT, FAR_BELOW_BEST):
        changes.append({"auto_cut": False})
    return changes


class _NotRecorded(Exception):
    """A replay needs a score that its trace does not hold."""


class _RecordedScorer:
    """Gives each passage of a trace's pool the judgement that it got then."""

    identity = "recorded"
    order_only = False

    def __init__(self, trace: Trace) -> None:
        self.name = trace.model or ""
        self.scale = trace.scale
        self._judgements = {_identity(candidate.passage): _judgement(candidate) for candidate in trace.pool}

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> list[Judgement | None]:
        if any(_identity(candidate) not in self._judgements for candidate in candidates):
            raise _NotRecorded
        return [self._judgements[_identity(candidate)] for candidate in candidates]


class _Replay:
    """Runs the pipeline again on a trace's candidates and scores, without the index or the model."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.settings = Settings(**trace.settings).with_changes(rerank=trace.model is not None)
        self._pipeline = Pipeline(None, _RecordedScorer(trace), retrievers=[RunRetriever([])], settings=self.settings)
        self._retrieved = replace(trace, model=None, candidates=[_as_retrieved(found) for found in trace.candidates])
        # A trace that does not come out as it did (an older log, or an experiment's changed pool) proves nothing.
        unchanged = self._run({}) if trace.settings else None
        self._is_faithful = unchanged is not None and _outcomes(unchanged) == _outcomes(trace)

    def run(self, changes: Changes) -> Trace | None:
        """Returns `None` if the trace is not enough to tell."""
        if not self._is_faithful or not _NEED_THE_MODEL.isdisjoint(changes):
            return None
        scored = sum(candidate.logit is not None for candidate in self.trace.pool)
        if 0 < scored < len(self.trace.pool) and ("prior_weight" in changes or changes.get("top_k", 0) > scored):
            return None  # these have a say in which candidates are scored
        return self._run(changes)

    def _run(self, changes: Changes) -> Trace | None:
        eligibility = Eligibility.of(self.trace.groups, self.trace.as_of, self.trace.where)
        settings = self.settings.model_copy(update=changes)
        try:
            return self._pipeline.run(self.trace.query, eligibility, settings, retrieved=self._retrieved)
        except _NotRecorded:
            return None


def _as_retrieved(candidate: Candidate) -> Candidate:
    return replace(
        candidate, pool_rank=None, final_rank=None, logit=None, relevance=None, score=None, outcome="beyond_pool"
    )


def _judgement(candidate: Candidate) -> Judgement | None:
    if candidate.logit is not None:
        return Judgement(candidate.logit, candidate.spans, candidate.read)
    if candidate.read:  # it was given a place, but no score
        return Judgement(-(candidate.final_rank or 0), candidate.spans, candidate.read, passed_over=True)
    return None


def _identity(passage: Document) -> object:
    """A run's passages of one document may share a number, and a log's have no text."""
    return (passage.key, passage.page, passage.text) if isinstance(passage, Passage) else None


def _outcomes(trace: Trace) -> list[tuple[object, str]]:
    return [(_identity(candidate.passage), candidate.outcome) for candidate in trace.ranking]
