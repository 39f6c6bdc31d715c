"""Judging what the pipeline did with one labelled question."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from churim.core.places import in_place
from churim.core.records import Passage
from churim.core.trace import Stage, Trace
from churim.core.unicode import canonical
from churim.evaluation.diagnosis import Diagnosis, diagnose, diagnosis_fields
from churim.evaluation.labels import Question
from churim.evaluation.metrics import HEADLINE, Metrics, collapse, grades, measure, ranked_items
from churim.evaluation.remedies import SearchAgain
from churim.evaluation.runner import RUN_RETRIEVER, Runner
from churim.text.language import NEGATION, NUMBER, PRODUCT_CODE, language
from churim.text.terms import terms

INJECTED = "injected"  # stands for the retriever of an answer that an experiment put into the pool
RETRIEVER_PREFIX = "retriever:"
SLICE_ORDER = ("language", "tag", "kind")
_LANGUAGE_NAMES = {"ko": "Korean", "en": "English", "other": "other"}


class Slice(NamedTuple):
    """A group of questions that is also reported apart.

    Attributes:
        by: What it groups by: one of `SLICE_ORDER`.
        name: The language pair, the tag, or the kind of question.
    """

    by: str
    name: str


@dataclass(frozen=True)
class Outcome:
    """One question's results.

    Attributes:
        question: The question.
        trace: Its search, without the candidates beyond the pool.
        before: The documents' ids in the first stage's order.
        after: The same in the final order.
        first_rank: The best answer's rank before reranking: among passages if a label names one, else among documents.
        final_rank: The same after it.
        rose_above: The documents, or the documents of the passages, that reranking moved above the answer.
        metrics: The measures of "before", "after", the pool's "ceiling", and each "retriever:NAME".
        diagnosis: Why it was missed, or `None` if it was not.
        slices: The groups that it is also reported in.
    """

    question: Question
    trace: Trace
    before: list[str]
    after: list[str]
    first_rank: int | None
    final_rank: int | None
    rose_above: list[str]
    metrics: dict[str, Metrics]
    diagnosis: Diagnosis | None
    slices: list[Slice]

    @property
    def in_pool(self) -> bool:
        """Whether an answer reached the reranker."""
        return any(self.question.answered_by(candidate.passage) for candidate in self.trace.pool)

    @property
    def in_context(self) -> bool:
        """Whether an answer was delivered."""
        return any(self.question.answered_by(candidate.passage) for candidate in self.trace.context)

    @property
    def first_is_right(self) -> bool:
        """Whether the first hit is an answer."""
        return any(self.question.answered_by(candidate.passage) for candidate in self.trace.context[:1])

    @property
    def first_document_is_right(self) -> bool:
        """Whether the first hit comes from a relevant document, if perhaps from the wrong part of it."""
        answer_ids = {label.id for label in self.question.answers}
        return any(canonical(candidate.passage.id) in answer_ids for candidate in self.trace.context[:1])

    @property
    def abstained(self) -> bool:
        """Whether the search returned nothing."""
        return not self.trace.context

    @property
    def context_characters(self) -> int:
        """The length of the delivered text."""
        return sum(len(candidate.passage.text) for candidate in self.trace.context)

    @property
    def used_evidence(self) -> bool | None:
        """Whether the written answer cited a labelled document. `None` without one, or with none in its context."""
        delivered = [candidate.passage for candidate in self.trace.context]
        evidence = {canonical(passage.id) for passage in delivered if self.question.answered_by(passage)}
        if not evidence or self.question.cited is None:
            return None
        return not evidence.isdisjoint(self.question.cited)

    def cost(self, stage: str) -> Stage:
        """Returns the time, tokens and calls of a stage, which are zero if it did not run.

        Args:
            stage: Its name in the trace, such as "rerank".
        """
        return self.trace.stages.get(stage, Stage())

    def row(self) -> dict[str, Any]:
        """Returns the question's line of an export. Without an answer, the fields about one are empty."""
        about_the_answer = {
            "in_pool": self.in_pool,
            "first_rank": self.first_rank,
            "final_rank": self.final_rank,
            "in_context": self.in_context,
            "first_is_right": self.first_is_right,
            "used_evidence": self.used_evidence,
            "rose_above": self.rose_above,
            "ndcg_before": self.metrics["before"][HEADLINE],
            "ndcg_after": self.metrics["after"][HEADLINE],
        }
        return {
            "id": self.question.id,
            "question": self.question.text,
            "answer_ids": sorted({label.id for label in self.question.answers}),
            "answerable": not self.question.is_unanswerable,
            **(dict.fromkeys(about_the_answer) if self.question.is_unanswerable else about_the_answer),
            "abstained": self.abstained,
            "context_characters": self.context_characters,
            "added_ms": round(self.cost("rerank").ms, 1),
            **diagnosis_fields(self.diagnosis),
            "slices": [name for _, name in self.slices],
        }


def judge(runner: Runner, question: Question, trace: Trace, search_again: SearchAgain | None = None) -> Outcome:
    """Measures and diagnoses one search.

    Args:
        runner: What ran it.
        question: The question, with its labels.
        trace: The search.
        search_again: Checks the remedies for which the trace is not enough.
    """
    corpus = runner.corpus
    run_candidates = corpus.run_candidates(question)
    first_order = [candidate.passage for candidate in trace.candidates]
    if run_candidates and not any(INJECTED in candidate.ranks for candidate in trace.pool):
        first_order = run_candidates  # another system is judged on its list as given, before Churim's filters
    last_order = final_order(trace) if trace.model else first_order
    before = ranked_items(question, first_order)
    after = ranked_items(question, last_order)

    rankings = {"before": list(before), "after": list(after), "ceiling": _best_order(question, trace, list(after))}
    retrievers = {name for candidate in trace.candidates for name in candidate.ranks} - {RUN_RETRIEVER, INJECTED}
    for retriever in sorted(retrievers):
        rankings[RETRIEVER_PREFIX + retriever] = collapse(question, _retriever_order(trace, retriever))
    depths = (runner.settings.context_size, 10)
    return Outcome(
        question=question,
        trace=replace(trace, candidates=trace.pool),  # the hundreds beyond the pool would be most of the memory
        before=list(dict.fromkeys(before.values())),
        after=list(dict.fromkeys(after.values())),
        first_rank=_rank_of_answer(question, before),
        final_rank=_rank_of_answer(question, after),
        rose_above=_rose_above(question, before, after),
        metrics={name: measure(question, ranking, depths) for name, ranking in rankings.items()},
        diagnosis=diagnose(question, trace, runner.eligibility(question), corpus.stored, run_candidates, search_again),
        slices=_slices(question, corpus.answers(question)),
    )


def final_order(trace: Trace) -> list[Passage]:
    """Returns the reranked pool, and then what lay beyond it.

    Args:
        trace: A search.
    """
    beyond_pool = [candidate for candidate in trace.candidates if not candidate.pool_rank]
    return [candidate.passage for candidate in trace.ranking + beyond_pool]


def _best_order(question: Question, trace: Trace, final_ranking: list[str]) -> list[str]:
    """The ranking that a perfect reranker would make of this pool."""
    judged = grades(question)
    pool = collapse(question, [candidate.passage for candidate in trace.pool])
    pool.sort(key=lambda item: -judged.get(item, 0))
    return list(dict.fromkeys(pool + final_ranking))


def _retriever_order(trace: Trace, retriever: str) -> list[Passage]:
    found = [candidate for candidate in trace.candidates if retriever in candidate.ranks]
    found.sort(key=lambda candidate: candidate.ranks[retriever])
    return [candidate.passage for candidate in found]


def _rank_of_answer(question: Question, ranking: Iterable[str]) -> int | None:
    relevant = grades(question)
    return next((rank for rank, item in enumerate(ranking, 1) if item in relevant), None)


def _rose_above(question: Question, before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    final_rank = _rank_of_answer(question, after) or 1
    above_before = list(before)[: _rank_of_answer(question, before)]
    risen = [after[item] for item in list(after)[: final_rank - 1] if item not in above_before]
    return list(dict.fromkeys(risen))


def _slices(question: Question, answers: Sequence[Passage]) -> list[Slice]:
    tags = [Slice("tag", tag) for tag in question.tags]
    if question.is_unanswerable:
        return tags
    text = canonical(question.text)
    answer_text = " ".join(map(in_place, answers)).strip()
    answer_language = _LANGUAGE_NAMES[language(answer_text)] if answer_text else "unknown"
    slices = [Slice("language", f"{_LANGUAGE_NAMES[language(text)]}→{answer_language}"), *tags]
    if PRODUCT_CODE.search(text):
        slices.append(Slice("kind", "product code"))
    if NUMBER.search(PRODUCT_CODE.sub("", text)):
        slices.append(Slice("kind", "date or number"))
    if NEGATION.search(text):
        slices.append(Slice("kind", "negation"))
    if answer_text and set(terms(text)).isdisjoint(terms(answer_text)):
        slices.append(Slice("kind", "no word in common"))
    return slices
