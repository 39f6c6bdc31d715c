"""The stages of a search, in order."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Literal

from churim.answer.answering import Answer
from churim.context.selection import select
from churim.core.cutoff import Cutoff
from churim.core.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.protocols import Retriever, Scorer
from churim.core.records import Hit, checked_query
from churim.core.settings import Settings
from churim.core.trace import Trace
from churim.llm import Chat
from churim.recall.fusion import collect, merge
from churim.recall.prior import advise
from churim.recall.retrievers import index_retrievers
from churim.rerank.ordering import check_scorer, put_in_order
from churim.rerank.reranker import Reranker
from churim.text.sentences import estimate_tokens

if TYPE_CHECKING:
    from churim.index.store import Index

DEPTH = 100  # asked of each retriever, unless the pool is larger


@dataclass(frozen=True)
class Result:
    hits: list[Hit]
    trace: Trace


class Pipeline:
    """`retrievers` join the index's own. `changes` are fields of `Settings`, or a `profile`."""

    def __init__(
        self,
        index: "Index | None" = None,
        reranker: Scorer | Literal["default"] | None = "default",
        *,
        retrievers: Sequence[Retriever] = (),
        settings: Settings | None = None,
        log: str | Path | None = None,
        **changes: Any,
    ) -> None:
        if index is None and not retrievers:
            raise InputError("A pipeline needs an index or a retriever.")
        self.index, self.retrievers, self.log = index, tuple(retrievers), log
        self.settings = (settings or Settings.load()).but(**changes)
        if isinstance(reranker, str):
            self.settings = self.settings.but(model=None if reranker == "default" else reranker)
            reranker = Reranker(settings=self.settings) if self.settings.rerank else None
        else:
            self.settings = self.settings.but(rerank=reranker is not None and changes.get("rerank", True))
        self.reranker: Scorer | None = reranker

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
        cancel: Event | None = None,
        logged: bool = True,
    ) -> Result:
        settings = self.settings.but(top_k=top_k, cutoff=cutoff, budget_ms=budget_ms, pool=pool)
        trace = self.gather(query, self.eligibility(groups, as_of, where), settings)
        self.pool(trace, settings)
        self.rerank(trace, settings, cancel)
        self.deliver(trace, settings)
        if logged:
            self._log(trace)
        return Result([candidate.hit() for candidate in trace.context], trace)

    def ask(self, question: str, top_k: int | None = None, **options: Any) -> Answer:
        """Searches with the options of `search`, and has the LLM answer from the context."""
        chat = self.chat  # first, so that a missing LLM does not cost a search
        trace = self.search(question, top_k, logged=False, **options).trace
        return Answer(trace, chat, self.settings.context_tokens, self._log)

    @cached_property
    def chat(self) -> Chat:
        return Chat(self.settings)

    def eligibility(
        self, groups: Iterable[str] | None, as_of: date | None, where: Mapping[str, Any] | None = None
    ) -> Eligibility:
        return Eligibility.of(groups, as_of or (self.index.today() if self.index else date.today()), where)

    def gather(self, query: str, eligibility: Eligibility, settings: Settings) -> Trace:
        trace = Trace(checked_query(query), sorted(eligibility.groups), eligibility.as_of, dict(eligibility.where))
        retrievers = self.retrievers
        if self.index and (snapshot := self.index.snapshot()):
            trace.index_version = snapshot.version
            eligibility = snapshot.informed(eligibility)
            retrievers = (*index_retrievers(self.index, snapshot, settings.retrieval), *retrievers)
        lists = {}
        for retriever in retrievers:
            if retriever.name in lists:
                raise InputError(f"Two retrievers are called {retriever.name!r}.")
            with trace.stage(retriever.name) as stage:
                found = retriever.retrieve(trace.query, eligibility, max(DEPTH, settings.pool)) if query.strip() else []
                lists[retriever.name] = trace.account(stage, found)
        with trace.stage("fusion"):
            trace.candidates = collect(lists, eligibility)
            advise(trace.query, trace.candidates)
        return trace

    def pool(self, trace: Trace, settings: Settings) -> None:
        with trace.stage("fusion"):
            trace.candidates = merge(trace.query, trace.candidates, settings.merge)
            for rank, candidate in enumerate(trace.candidates[: settings.pool], 1):
                candidate.pool_rank = candidate.final_rank = rank

    def rerank(self, trace: Trace, settings: Settings, cancel: Event | None = None) -> None:
        scorer = self.reranker if settings.rerank else None
        check_scorer(scorer, settings)
        if scorer is None:
            return
        pool, trace.model = trace.pool, scorer.name
        # The budget is the whole search's, so the earlier stages have used part of it.
        deadline = None if settings.budget_ms is None else time.monotonic() + (settings.budget_ms - trace.ms) / 1000
        with trace.stage("rerank") as stage:
            passages = [replace(c.passage, advice=settings.prior_weight * c.shortfall) for c in pool]
            judgements = trace.account(stage, scorer.score(trace.query, passages, deadline, cancel) if pool else [])
            put_in_order(pool, judgements, settings.prior_weight, settings.calibration, scorer.order_only)
            stage.tokens = sum(judgement.tokens for judgement in judgements if judgement)
        if unread := sum(judgement is None for judgement in judgements):
            trace.notes.append(f"{unread} of {len(pool)} candidates were not read in time, and keep their first order.")

    def deliver(self, trace: Trace, settings: Settings) -> None:
        with trace.stage("context") as stage:
            context = select(trace.ranking, settings.cutoff, settings.top_k)
            stage.tokens = sum(estimate_tokens(candidate.passage.text) for candidate in context)

    def _log(self, trace: Trace) -> None:
        if self.log:
            trace.append_to(self.log)
