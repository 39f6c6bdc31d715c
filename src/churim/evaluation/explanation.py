"""Explaining one search: where the documents that were expected of it got lost."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Any

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.trace import Trace
from churim.core.unicode import canonical
from churim.evaluation.corpus import Stored, look_up
from churim.evaluation.diagnosis import Diagnosis, diagnose, diagnosis_fields
from churim.evaluation.labels import Label, Question, as_labels
from churim.evaluation.remedies import Changes, SearchAgain
from churim.pipeline import Pipeline
from churim.protocols import Retriever
from churim.report.candidates import side_by_side
from churim.rerank.cross import CrossScorer
from churim.rerank.reranker import Reranker

if TYPE_CHECKING:
    from churim.index.store import Index


@dataclass(frozen=True)
class Explanation:
    """What became of the expected documents in one search.

    Attributes:
        question: The query, with the expected documents as its labels.
        trace: The search.
        diagnoses: One for each expected id. `None` if that document reached the context.
    """

    question: Question
    trace: Trace
    diagnoses: dict[str, Diagnosis | None]

    def to_dict(self) -> dict[str, Any]:
        """Returns what `churim explain --json` prints."""
        return {
            "query": self.trace.query,
            "request_id": self.trace.request_id,
            "expected": [
                {"id": document_id, **diagnosis_fields(diagnosis)} for document_id, diagnosis in self.diagnoses.items()
            ],
            "candidates": side_by_side(self.trace, self.question.answered_by),
            "notes": self.trace.notes,
        }


def explain(
    pipeline: Pipeline,
    query: str | Trace,
    expect: Iterable[str | Label],
    *,
    groups: Iterable[str] | None = None,
    as_of: date | None = None,
    where: Mapping[str, Any] | None = None,
) -> Explanation:
    """Searches, says where each expected document was lost, and tries the settings that might have delivered it.

    Args:
        pipeline: The pipeline to search with.
        query: The question, or the trace of an earlier search, which is then not repeated.
        expect: The documents that should arrive, as ids or as labels with a page or a quotation.
        groups: The asker's groups. Without any, only public documents are searched.
        as_of: The day to ask on. Default: today.
        where: Metadata that documents must have.
    """
    if isinstance(query, Trace):
        if groups or as_of or where:
            raise InputError("A trace says who asked and when, so groups, as_of and where cannot change it.")
        return explain_trace(query, expect, pipeline.index, pipeline.retrievers)
    trace = pipeline.search(query, groups=groups, as_of=as_of, where=where).trace
    return _explain(trace, expect, pipeline.index, pipeline.retrievers, partial(_search_again, pipeline, trace))


def explain_trace(
    trace: Trace, expect: Iterable[str | Label], index: "Index | None" = None, retrievers: Sequence[Retriever] = ()
) -> Explanation:
    """Says where each expected document was lost in an earlier search. It loads no model.

    Args:
        trace: The search, perhaps from a log.
        expect: The documents that should have arrived.
        index: Tells what became of documents that the trace does not hold, and supplies the text that a log lacks.
        retrievers: Those that have a `look_up` method do the same.
    """
    return _explain(trace, expect, index, retrievers, None)


def _explain(
    trace: Trace,
    expect: Iterable[str | Label],
    index: "Index | None",
    retrievers: Sequence[Retriever],
    search_again: SearchAgain | None,
) -> Explanation:
    labels = as_labels(expect)
    if not labels:
        raise InputError("Name at least one expected document.")
    trace = trace.copy()
    eligibility = Eligibility.of(trace.groups, trace.as_of, trace.where)
    ids = {label.id for label in labels} | {candidate.passage.id for candidate in trace.candidates}
    stored = look_up(ids, index, retrievers)
    if index:
        snapshot = index.existing()
        eligibility = snapshot.informed(eligibility)
        if snapshot.version == trace.index_version:
            _restore_text(trace, stored or {})
        else:
            trace.notes.append("The index has changed since this request. What it says of absent documents is today's.")
    lacks_text = trace.candidates and not any(candidate.passage.text for candidate in trace.candidates)
    if lacks_text and any(label.quote for label in labels):
        raise InputError("A log holds no text, so a quotation needs the index as it was at that request.")

    question = Question(trace.request_id, trace.query, labels, cited=_cited_ids(trace))
    diagnoses = {
        label.id: diagnose(replace(question, labels=(label,)), trace, eligibility, stored, search_again=search_again)
        for label in labels
    }
    return Explanation(question, trace, diagnoses)


def _search_again(pipeline: Pipeline, trace: Trace, changes: Changes) -> Trace | None:
    """Repeats a search with other settings, and without logging it."""
    settings = pipeline.settings.model_copy(update=changes)
    if "effort" in changes:
        reranker = pipeline.reranker
        if not isinstance(reranker, Reranker) or not isinstance(reranker.scorer, CrossScorer):
            return None
        settings = settings.model_copy(update={"calibration": None})  # it belongs to one effort
        scorer = CrossScorer(reranker.scorer.model, settings.effort)
        pipeline = Pipeline(pipeline.index, scorer, retrievers=pipeline.retrievers, settings=settings)
    return pipeline.run(trace.query, pipeline.eligibility(trace.groups, trace.as_of, trace.where), settings)


def _restore_text(trace: Trace, stored: Stored) -> None:
    passages = {passage.key: passage for document in stored.values() for passage, _ in document}
    for candidate in trace.candidates:
        if not candidate.passage.text:
            candidate.passage = passages.get(candidate.passage.key, candidate.passage)


def _cited_ids(trace: Trace) -> tuple[str, ...] | None:
    """`None` if no answer was written from the trace."""
    if all(candidate.cited is None for candidate in trace.candidates):
        return None
    return tuple(canonical(candidate.passage.id) for candidate in trace.candidates if candidate.cited)
