"""Running questions through the pipeline, and judging each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from churim.access.eligibility import Eligibility
from churim.answer.answering import Answer
from churim.core.errors import InputError
from churim.core.records import Passage
from churim.core.settings import Settings
from churim.core.trace import Candidate, Trace
from churim.core.unicode import canonical
from churim.evaluation.diagnosis import Diagnosis, diagnose
from churim.evaluation.labels import Label, Question
from churim.evaluation.leakage import leakage_notes
from churim.evaluation.metrics import collapse, grades, measure
from churim.evaluation.results import Evaluation, Explanation, Outcome
from churim.evaluation.score_cache import CachedScorer
from churim.evaluation.slices import slices_of
from churim.evaluation.study import Study, look_up
from churim.llm import Chat
from churim.pipeline import Pipeline
from churim.protocols import Retriever, Scorer
from churim.rerank.reranker import Reranker

if TYPE_CHECKING:
    from churim.index.store import Index


def evaluate(
    dataset: str | Path | Sequence[Question],
    index: "Index | None" = None,
    *,
    split: str = "test",
    limit: int | None = None,
    inject_positives: bool = False,
    fresh: bool = False,
    compare: Sequence[str | Scorer] = (),
    answers: bool = False,
    **options: Any,
) -> Evaluation:
    """`options` are those of `Study`: `run`, `reranker`, `groups`, any field of `Settings`, and so on.

    `compare` names more rerankers for the same candidates. With `answers`, the LLM also answers each question.
    """
    study = Study(dataset, index, **options)
    chat = Chat(study.settings) if answers else None
    questions, settings = study.questions(split, limit), study.settings
    base = study.scorer()
    plain = settings.without_fitted(llm=None)
    others = [Reranker(own, settings=plain) for own in ([compare] if isinstance(compare, str) else compare)]
    if inject_positives and (base is None or study.stored is None):
        raise InputError("Injecting the answers needs a reranker, and an index or corpus that holds their text.")
    notes = list(study.notes)

    def run(scorer: Scorer | None, settings: Settings, chat: Chat | None = None) -> list[Outcome]:
        remembering = CachedScorer(scorer, settings.budget_ms, fresh) if scorer else None
        task = f"Evaluating {scorer.name}" if scorer and others else "Evaluating"
        outcomes = run_questions(study, questions, remembering, settings, task, inject_positives, chat)
        notes.extend(_trace_notes(outcomes) + (leakage_notes(scorer.name, questions) if scorer else []))
        if remembering and remembering.reused:
            notes.append(
                f"{remembering.reused} scores and their times come from an earlier run. --fresh measures again."
            )
        return outcomes

    return Evaluation(
        name=study.name,
        model=base.name if base else None,
        settings=settings,
        outcomes=run(base, settings, chat),
        compared={other.name: run(other, plain) for other in others},
        unjudged=study.unjudged,
        unknown_labels=study.unknown_labels,
        notes=notes,
        injected=inject_positives,
        knows_corpus=study.stored is not None,
    )


def run_questions(
    study: Study,
    questions: Sequence[Question],
    scorer: CachedScorer | None,
    settings: Settings,
    task: str = "Evaluating",
    inject_positives: bool = False,
    chat: Chat | None = None,
) -> list[Outcome]:
    outcomes = []
    for done, question in enumerate(questions, 1):
        pipeline, eligibility = study.pipeline(question, scorer), study.eligibility(question)
        inject = None
        if inject_positives:
            inject = partial(_inject, question, [p for p in study.answers(question) if not eligibility.refusal(p)])
        trace = pipeline.run(question.text, eligibility, settings, amend_pool=inject)
        if scorer and trace.pool:
            trace.stages["rerank"].ms += scorer.saved_ms
        if chat:
            cited = Answer(trace, chat, settings.context_tokens).citations
            question = replace(question, cited=tuple(canonical(own.id) for own in cited), correct=None)
        outcomes.append(_judge(study, question, trace, eligibility))
        study.progress(task, done, len(questions))
    return outcomes


def explain(
    pipeline: Pipeline,
    query: str | Trace,
    expect: Iterable[str | Label],
    *,
    groups: Iterable[str] | None = None,
    as_of: date | None = None,
    where: Mapping[str, Any] | None = None,
) -> Explanation:
    """Where the expected documents were lost. Given a logged trace, it does not search again."""
    trace = query if isinstance(query, Trace) else pipeline.search(query, groups=groups, as_of=as_of, where=where).trace
    return explain_trace(trace, expect, pipeline.index, pipeline.retrievers)


def explain_trace(
    trace: Trace, expect: Iterable[str | Label], index: "Index | None" = None, retrievers: Sequence[Retriever] = ()
) -> Explanation:
    question = Question(trace.request_id, trace.query, cast("tuple[Label, ...]", expect))
    if not (labels := question.labels):
        raise InputError("Name at least one expected document.")
    eligibility = Eligibility.of(trace.groups, trace.as_of, trace.where)
    stored = look_up({*(label.id for label in labels), *(c.passage.id for c in trace.candidates)}, index, retrievers)
    if index:
        snapshot = index.existing()
        eligibility = snapshot.informed(eligibility)
        if snapshot.version == trace.index_version:  # a log holds no text, but this index still does
            texts = {passage.key: passage for own in (stored or {}).values() for passage, _ in own}
            for candidate in trace.candidates:
                if not candidate.passage.text:
                    candidate.passage = texts.get(candidate.passage.key, candidate.passage)
        else:
            trace.notes.append("The index has changed since this request. What it says of absent documents is today's.")
    if any(label.quote for label in labels) and trace.candidates and not any(c.passage.text for c in trace.candidates):
        raise InputError("A log holds no text, so a quotation needs the index as it was at that request.")
    answered = any(candidate.cited is not None for candidate in trace.candidates)
    cited = tuple(canonical(own.passage.id) for own in trace.candidates if own.cited) if answered else None
    diagnoses: dict[str, Diagnosis | None] = {
        label.id: diagnose(Question("", trace.query, (label,), cited=cited), trace, eligibility, stored)
        for label in labels
    }
    return Explanation(question, trace, diagnoses)


def final_order(trace: Trace) -> list[Passage]:
    """The reranked pool, and then what lay beyond it."""
    return [c.passage for c in trace.ranking] + [c.passage for c in trace.candidates if not c.pool_rank]


def _trace_notes(outcomes: Sequence[Outcome]) -> list[str]:
    """Each kind of note once, with how many questions it touched."""
    kinds = defaultdict(list)
    for note in (note for outcome in outcomes for note in outcome.trace.notes):
        kinds[re.sub(r"\(.*\)|\[.*\]|\d+", "", note)].append(note)
    return [f"On {len(own)} of {len(outcomes)} questions, as here: {own[0]}" for own in kinds.values()]


def _judge(study: Study, question: Question, trace: Trace, eligibility: Eligibility) -> Outcome:
    foreign = study.foreign(question)
    injected = any("injected" in candidate.ranks for candidate in trace.pool)
    # Another system is judged on its list as given, before Churim's filters.
    before = collapse(question, foreign if foreign and not injected else [c.passage for c in trace.candidates])
    after = collapse(question, final_order(trace)) if trace.model else before
    judged, pooled = grades(question), collapse(question, (candidate.passage for candidate in trace.pool))
    ideal = sorted(pooled, key=lambda name: -judged.get(name, 0))
    rankings = {"before": before, "after": after, "ceiling": list(dict.fromkeys(ideal + after))}
    for name in sorted({name for candidate in trace.candidates for name in candidate.ranks} - {"run", "injected"}):
        own = sorted((c for c in trace.candidates if name in c.ranks), key=lambda c: c.ranks[name])
        rankings[f"retriever:{name}"] = collapse(question, (candidate.passage for candidate in own))
    metrics = {
        name: measure(question, ranking, (study.settings.context_size, 10)) for name, ranking in rankings.items()
    }
    diagnosis = diagnose(question, trace, eligibility, study.stored, foreign)
    kept = replace(trace, candidates=trace.pool)  # the hundreds beyond the pool would be most of the memory
    return Outcome(question, kept, before, after, metrics, diagnosis, slices_of(question, study.answers(question)))


def _inject(question: Question, answers: Sequence[Passage], trace: Trace) -> None:
    """Missing answers join the end of the pool, with the advice that its last member got."""
    pool = trace.pool
    present = {candidate.passage.id for candidate in pool if question.answered_by(candidate.passage)}
    missing = [passage for passage in answers if passage.id not in present]
    for rank, passage in enumerate(missing, len(pool) + 1):
        shortfall = pool[-1].shortfall if pool else 0
        trace.candidates.insert(rank - 1, Candidate(passage, {"injected": 1}, shortfall=shortfall, pool_rank=rank))
