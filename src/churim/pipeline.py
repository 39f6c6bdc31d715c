"""The stages of a search, in order. Every interface, evaluation, tuning and training run them through here."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Unpack

from churim.access.eligibility import Eligibility
from churim.answer.answering import Answer
from churim.context.selection import NOT_RELEVANT, select
from churim.core.cutoff import Cutoff
from churim.core.errors import InputError
from churim.core.overrides import SearchOverrides, refuse_build_settings, settings_in, shows_settings
from churim.core.records import Hit, checked_query
from churim.core.settings import Settings
from churim.core.trace import Trace, check_log
from churim.core.validation import Group
from churim.llm import Chat
from churim.protocols import RetrievalResult, Retriever, Scorer, logit_scale, marks_of, score_kind
from churim.rerank.contenders import score_best
from churim.rerank.ordering import check_scorer, put_in_order, without_stale_calibration
from churim.rerank.reranker import Reranker
from churim.retrieval.evidence import add_evidence
from churim.retrieval.fusion import collect, merge
from churim.retrieval.retrievers import index_retrievers
from churim.retrieval.rewriting import retrieve_and_rewrite
from churim.retrieval.synonyms import load_synonyms
from churim.text.sentences import estimate_tokens

if TYPE_CHECKING:
    from churim.index.snapshot import Snapshot
    from churim.index.store import Index

DEPTH = 100  # asked of each retriever, unless the pool is larger
NOTHING_RELEVANT = "No passage seems to answer this. To see the nearest misses, add --no-auto-cut (auto_cut=False)."
_FEWEST_SCORED = 10  # so that the context has some to choose from, and nDCG@10 judges real scores
_TRACED_SETTINGS = set(settings_in([Group.RERANKING, Group.SEARCH])) - {"calibration"}


@dataclass(frozen=True)
class Result:
    """What a search returns.

    Attributes:
        hits: The context, best first.
        trace: What each stage did with every candidate.
    """

    hits: list[Hit]
    trace: Trace


class Pipeline:
    """Retrieves, reranks and selects the passages that answer a question. Safe to share between threads."""

    @shows_settings()
    def __init__(
        self,
        index: "Index | None" = None,
        reranker: Scorer | str | None = "default",
        *,
        retrievers: Sequence[Retriever] = (),
        settings: Settings | None = None,
        log: str | Path | None = None,
        **overrides: Unpack[SearchOverrides],
    ) -> None:
        """Loads the reranker.

        Args:
            index: Is searched by BM25 and, if it has vectors, by the dense retriever.
            reranker: A scorer, or a model's name. "default" takes the model of the settings, and `None` keeps the
                first stage's order.
            retrievers: Searched in addition to the index's, or without an index.
            settings: The settings to start from. Default: `Settings.load()`. Any of them can be overridden by keyword.
            log: A JSON Lines file, to which each request's trace is appended. Any other file is refused.
        """
        if index is None and not retrievers:
            raise InputError("A pipeline needs an index or a retriever.")
        self.index = index
        self.retrievers = tuple(retrievers)
        if log:
            check_log(log)
        self.log = log
        self.settings = resolve_settings(reranker, settings, overrides)
        if self.settings.synonyms:
            load_synonyms(self.settings.synonyms)  # so that a wrong file is refused now
        self.reranker: Scorer | None = None
        if self.settings.rerank:
            self.reranker = Reranker(settings=self.settings) if isinstance(reranker, str) else reranker

    def search(
        self,
        query: str,
        top_k: int | None = None,
        *,
        groups: Iterable[str] | None = None,
        as_of: date | None = None,
        where: Mapping[str, Any] | None = None,
        cutoff: Cutoff | None = None,
        budget_ms: float | None = None,
        pool: int | None = None,
        auto_cut: bool | None = None,
        cancel: Event | None = None,
    ) -> Result:
        """Finds the best passages that the asker may see. What is left out is as in the pipeline's settings.

        Args:
            query: The question.
            top_k: The most hits.
            groups: The asker's groups. Without any, only public documents are searched.
            as_of: The day on which documents must be valid. Default: today.
            where: Metadata that documents must have. A list means any of its values.
            cutoff: Thresholds that hits must pass.
            budget_ms: The time for the whole search. Candidates that were not reached stay unread.
            pool: How many passages are reranked.
            auto_cut: Whether to leave out hits far below the best, and all of them if none is relevant.
            cancel: Set it from another thread to stop the reranker.
        """
        settings = self.settings.with_changes(
            top_k=top_k, cutoff=cutoff, budget_ms=budget_ms, pool=pool, auto_cut=auto_cut
        )
        trace = self.run(query, self.eligibility(groups, as_of, where), settings, cancel=cancel)
        self._mark_answers(trace, settings, cancel)
        self._log(trace)
        return Result([candidate.hit() for candidate in trace.context], trace)

    def ask(
        self,
        question: str,
        top_k: int | None = None,
        *,
        groups: Iterable[str] | None = None,
        as_of: date | None = None,
        where: Mapping[str, Any] | None = None,
        cutoff: Cutoff | None = None,
        budget_ms: float | None = None,
        pool: int | None = None,
        auto_cut: bool | None = None,
        cancel: Event | None = None,
    ) -> Answer:
        """Searches, and has the LLM answer from the context.

        Args:
            question: The question.
            top_k: The most passages to answer from.
            groups: The asker's groups. Without any, only public documents are searched.
            as_of: The day on which documents must be valid. Default: today.
            where: Metadata that documents must have.
            cutoff: Thresholds that passages must pass.
            budget_ms: The time for the search, without the answer.
            pool: How many passages are reranked.
            auto_cut: Whether to leave out hits far below the best, and all of them if none is relevant.
            cancel: Set it from another thread to stop the reranker.
        """
        chat = self.chat  # first, so that a missing LLM does not cost a search
        settings = self.settings.with_changes(
            top_k=top_k, cutoff=cutoff, budget_ms=budget_ms, pool=pool, auto_cut=auto_cut
        )
        trace = self.run(question, self.eligibility(groups, as_of, where), settings, cancel=cancel)
        self._mark_answers(trace, settings, cancel)
        return Answer(trace, chat, settings.context_tokens, self._log)

    @cached_property
    def chat(self) -> Chat:
        """The client of the LLM that the settings name."""
        return Chat(self.settings)

    def eligibility(
        self, groups: Iterable[str] | None, as_of: date | None, where: Mapping[str, Any] | None = None
    ) -> Eligibility:
        """Checks who asks, and returns the filter for them.

        Args:
            groups: The asker's groups.
            as_of: The day to ask on. Default: today, in the index's time zone.
            where: Metadata that documents must have.
        """
        today = self.index.today() if self.index else date.today()
        return Eligibility.of(groups, as_of or today, where)

    def run(
        self,
        query: str,
        eligibility: Eligibility,
        settings: Settings,
        *,
        retrieved: Trace | None = None,
        amend_pool: Callable[[Trace], None] | None = None,
        cancel: Event | None = None,
    ) -> Trace:
        """Runs every stage that decides the context. It neither marks the answering sentences nor logs.

        Args:
            query: The question.
            eligibility: Who asks, and when.
            settings: For this request. They do not change which reranker was loaded.
            retrieved: What `retrieve` returned for this request earlier, to try other settings on. It is not changed.
            amend_pool: Is called before reranking, for an experiment that changes the pool.
            cancel: Set it from another thread to stop the reranker.
        """
        trace = retrieved.copy() if retrieved else self.retrieve(query, eligibility, settings)
        settings, notes = without_stale_calibration(self.reranker if settings.rerank else None, settings)
        trace.notes += notes
        trace.settings = settings.model_dump(mode="json", include=_TRACED_SETTINGS)
        self._choose_pool(trace, settings)
        if amend_pool:
            amend_pool(trace)
        wanted = None if settings.cutoff.needs_every_score else max(settings.context_size, _FEWEST_SCORED)
        self._rerank(trace, settings, wanted, cancel)
        self._select_context(trace, settings)
        if _needs_more_scores(trace, settings):
            self._rerank(trace, settings, None, cancel)
            self._select_context(trace, settings)
        return trace

    def retrieve(self, query: str, eligibility: Eligibility, settings: Settings) -> Trace:
        """Runs the retrievers alone, and returns a trace that holds their eligible candidates.

        Args:
            query: The question.
            eligibility: Who asks, and when.
            settings: They say which retrievers run, and how deep.
        """
        retrieve_from = partial(self._retrieve, checked_query(query), eligibility, settings)
        return self.index.read(retrieve_from) if self.index else retrieve_from(None)

    def _retrieve(self, query: str, eligibility: Eligibility, settings: Settings, snapshot: "Snapshot | None") -> Trace:
        trace = Trace(query, sorted(eligibility.groups), eligibility.as_of, dict(eligibility.where))
        retrievers = self.retrievers
        if self.index and snapshot:
            trace.index_version = snapshot.version
            eligibility = snapshot.informed(eligibility)
            retrievers = (*index_retrievers(self.index, snapshot, settings.retrieval), *retrievers)

        depth = max(DEPTH, settings.pool_size)
        run_retrievers = partial(self._run_retrievers, trace, retrievers, eligibility, depth)
        retrieve_and_rewrite(trace, run_retrievers, snapshot, eligibility, settings.synonyms)
        return trace

    def _run_retrievers(
        self, trace: Trace, retrievers: Sequence[Retriever], eligibility: Eligibility, depth: int, query: str
    ) -> None:
        results: dict[str, RetrievalResult] = {}
        for retriever in retrievers:
            if retriever.name in results:
                raise InputError(f"Two retrievers are called {retriever.name!r}.")
            with trace.stage(retriever.name) as stage:
                found = RetrievalResult.of(retriever.retrieve(query, eligibility, depth) if query.strip() else [])
            stage.calls += found.calls
            trace.notes += [note for note in found.notes if note not in trace.notes]
            trace.score_kinds[retriever.name] = score_kind(retriever)
            results[retriever.name] = found
        with trace.stage("fusion"):
            trace.candidates = collect({name: found.passages for name, found in results.items()}, eligibility)
            add_evidence(query, trace.candidates, results, trace.score_kinds, depth)

    def _choose_pool(self, trace: Trace, settings: Settings) -> None:
        with trace.stage("fusion"):
            trace.candidates = merge(trace.candidates, settings)
            best_advice = max((candidate.advice for candidate in trace.candidates[: settings.pool_size]), default=0)
            for rank, candidate in enumerate(trace.candidates[: settings.pool_size], 1):
                candidate.shortfall = best_advice - candidate.advice
                candidate.pool_rank = rank
                candidate.final_rank = rank

    def _rerank(self, trace: Trace, settings: Settings, wanted: int | None, cancel: Event | None) -> None:
        scorer = self.reranker if settings.rerank else None
        check_scorer(scorer, settings)
        if scorer is None:
            return
        trace.model = scorer.name
        pool = trace.pool
        deadline = _deadline(trace, settings)
        with trace.stage("rerank") as stage:
            passages = [
                replace(candidate.passage, advice=settings.prior_weight * candidate.shortfall) for candidate in pool
            ]
            scored = score_best(scorer, trace.search_query, passages, wanted, deadline, cancel)
            judgements = scored.judgements
            trace.scale = logit_scale(scorer, judgements) if any(judgements) else None
            put_in_order(pool, judgements, settings.prior_weight, settings.calibration, scorer.order_only, trace.scale)
        stage.tokens += scored.tokens
        stage.calls += scored.calls
        trace.notes += [note for note in scored.notes if note not in trace.notes]
        if unread := sum(judgement is None for judgement in scored.judgements):
            trace.notes.append(f"{unread} of {len(pool)} candidates were not read in time, and keep their first order.")

    def _select_context(self, trace: Trace, settings: Settings) -> None:
        ranking = trace.ranking
        # If time ran out, the answer may be among the candidates that were never read.
        may_cut = settings.auto_cut and all(candidate.read for candidate in ranking)
        with trace.stage("context") as stage:
            min_relevance = settings.min_relevance if may_cut else None
            context = select(ranking, settings.cutoff, settings.context_size, trace.search_query, min_relevance)
            stage.tokens = sum(estimate_tokens(candidate.passage.text) for candidate in context)
        if any(candidate.outcome == NOT_RELEVANT for candidate in ranking):
            trace.notes.append(NOTHING_RELEVANT)

    def _mark_answers(self, trace: Trace, settings: Settings, cancel: Event | None) -> None:
        if self.reranker is None or trace.model is None:
            return
        context = trace.context
        passages = [candidate.passage for candidate in context]
        deadline = _deadline(trace, settings)
        with trace.stage("context"):
            marks = marks_of(self.reranker, trace.search_query, passages, deadline, cancel)
        for candidate, mark in zip(context, marks, strict=True):
            candidate.highlight = mark

    def _log(self, trace: Trace) -> None:
        if self.log:
            trace.append_to(self.log)


def _deadline(trace: Trace, settings: Settings) -> float | None:
    """The budget is the whole search's, so the stages so far have used part of it."""
    if settings.budget_ms is None:
        return None
    return time.monotonic() + (settings.budget_ms - trace.ms) / 1000


def _needs_more_scores(trace: Trace, settings: Settings) -> bool:
    """Whether so many contenders were copies that the context has room for candidates which got only a draft."""
    if settings.budget_ms is not None or all(candidate.draft is None for candidate in trace.pool):
        return False
    outcomes = [candidate.outcome for candidate in trace.pool if candidate.draft is None]
    return set(outcomes) <= {"delivered", "duplicate"} and outcomes.count("delivered") < settings.context_size


def resolve_settings(reranker: Scorer | str | None, settings: Settings | None, overrides: SearchOverrides) -> Settings:
    """Joins the three ways in which a caller can choose settings, and refuses a choice that would be ignored.

    Args:
        reranker: A scorer, a model's name, "default", or `None` for no reranking.
        settings: The settings to start from. Default: `Settings.load()`.
        overrides: Settings that were given by keyword.
    """
    settings = (settings or Settings.load()).with_changes(**overrides)
    if reranker is None:
        return settings.with_changes(rerank=False)
    if not isinstance(reranker, str):
        refuse_build_settings(overrides)
        return settings.with_changes(rerank=overrides.get("rerank") is not False)
    if reranker == "default":
        return settings
    if overrides.get("model") not in (None, reranker):
        raise InputError("Name the model once: as reranker, or as model.")
    return settings.with_changes(model=reranker)
