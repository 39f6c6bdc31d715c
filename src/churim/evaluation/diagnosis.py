"""Naming the stage that lost an answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from churim.access.eligibility import Eligibility
from churim.context.selection import FAR_BELOW_BEST, NOT_RELEVANT
from churim.core.records import UNREAD_PAGES, Passage
from churim.core.settings import Settings
from churim.core.trace import Candidate, Trace
from churim.core.unicode import canonical
from churim.evaluation.corpus import Stored
from churim.evaluation.labels import Label, Question, squeezed
from churim.evaluation.remedies import (
    FULL_EFFORT,
    WITHOUT_ADVICE,
    Remedies,
    SearchAgain,
    describe,
    find_remedies,
    rank_by_logit,
)
from churim.text.language import VERSION_MARK
from churim.text.terms import terms

_VERSION_OVERLAP = 0.5  # the share of their terms that two unlinked versions have in common

# Each class of miss, and whether a reranker can help with it.
RERANKER_HELPS = {
    "not_retrieved": "No",
    "ranked_low": "Yes",
    "answer_ignored": "No",
    "stale_ahead": "Version policy first",
    "forbidden_in_pool": "No: fix access at retrieval",
    "not_abstained": "Yes",
}


class Cause(NamedTuple):
    """What is known about one way to lose an answer.

    Attributes:
        failure: Its class.
        advice: What to look at first, where no change of settings is known to help.
    """

    failure: str
    advice: str


_LOOK_AT_THE_LLM = "Look at the prompt and the LLM: retrieval delivered the evidence."
_COMPARE_THE_WORDS = "Compare the question's words and language with the document's."
_READ_THOSE_ABOVE = "Read the passages above it: one may be an answer without a label."
# In the order of the stages.
CAUSES = {
    "not_in_index": Cause("not_retrieved", "Check the label, and that the document was indexed."),
    "no_text": Cause("not_retrieved", "Fix the file or supply its text, and index it again."),
    "split_across_passages": Cause("not_retrieved", "Put a paragraph break before the answer, or quote less of it."),
    "filtered": Cause("not_retrieved", "Check the asker's groups and date against the document's access and validity."),
    "found_by_no_retriever": Cause("not_retrieved", _COMPARE_THE_WORDS),
    "lost_in_fusion": Cause("not_retrieved", "See why the other retriever ranked it low."),
    "beyond_pool": Cause("not_retrieved", _COMPARE_THE_WORDS),
    "unread": Cause("ranked_low", "See what the model read of it, and what it left out."),
    "sunk_by_advice": Cause("ranked_low", "See why the retrievers preferred the passages above it."),
    "wrong_passage": Cause("ranked_low", "See whether headings tell the document's sections apart."),
    "scored_low": Cause("ranked_low", _READ_THOSE_ABOVE),
    FAR_BELOW_BEST: Cause("ranked_low", _READ_THOSE_ABOVE),
    NOT_RELEVANT: Cause("ranked_low", _COMPARE_THE_WORDS),
    "cut_off": Cause("ranked_low", _READ_THOSE_ABOVE),
    "duplicate": Cause("ranked_low", "Remove the copy, or label it as an answer too."),
    "not_cited": Cause("answer_ignored", _LOOK_AT_THE_LLM),
    "marked_wrong": Cause("answer_ignored", _LOOK_AT_THE_LLM),
    "older_version": Cause(
        "stale_ahead", "Give the versions one series and their valid_from dates, and filter on them."
    ),
    "forbidden": Cause("forbidden_in_pool", "Apply access rules before retrieval."),
    "answered_anyway": Cause(
        "not_abstained", "Read the first hit, which may be an answer. `churim tune` fits the floor."
    ),
}


@dataclass(frozen=True)
class Diagnosis:
    """Why one question was missed.

    Attributes:
        cause: A key of `CAUSES`.
        detail: What happened. It names ids and ranks but never a document's text, so that it can be passed around.
        remedies: The changes of settings that were considered, and which of them deliver the answer.
    """

    cause: str
    detail: str
    remedies: Remedies = field(default_factory=Remedies)

    @property
    def failure(self) -> str:
        """The cause's class."""
        return CAUSES[self.cause].failure

    @property
    def advice(self) -> str:
        """The changes that would have delivered the answer. If there are none, what to look at first."""
        remedies = self.remedies
        if remedies.helpful:
            return f"It would be delivered with {', or with '.join(map(describe, remedies.helpful))}."
        sentences = [CAUSES[self.cause].advice]
        if remedies.useless:
            sentences.append(f"Tried, and no help: {'; '.join(map(describe, remedies.useless))}.")
        if remedies.unchecked:
            sentences.append(f"Not tried, as that takes a new search: {'; '.join(map(describe, remedies.unchecked))}.")
        return " ".join(sentences)


def diagnosis_fields(diagnosis: Diagnosis | None) -> dict[str, Any]:
    """Returns a diagnosis as exports and JSON give it.

    Args:
        diagnosis: With `None`, every field is empty.
    """
    if diagnosis is None:
        return dict.fromkeys(("class", "cause", "detail", "advice")) | {"remedies": []}
    return {
        "class": diagnosis.failure,
        "cause": diagnosis.cause,
        "detail": diagnosis.detail,
        "advice": diagnosis.advice,
        "remedies": [describe(changes) for changes in diagnosis.remedies.helpful],
    }


def diagnose(
    question: Question,
    trace: Trace,
    eligibility: Eligibility,
    stored: Stored | None,
    run_candidates: Sequence[Passage] = (),
    search_again: SearchAgain | None = None,
) -> Diagnosis | None:
    """Returns why a question was missed, or `None` if it was not.

    Args:
        question: The question, with its labels.
        trace: What the pipeline did with it.
        eligibility: Who asked, and when.
        stored: The labelled documents. `None` if there is no corpus to look in.
        run_candidates: Another system's list, before any filter.
        search_again: Checks the remedies for which the trace is not enough.
    """
    for passage in run_candidates:
        if eligibility.refusal(passage) == "forbidden":
            return Diagnosis("forbidden", f"The candidates hold {passage.id!r}, which the asker may not see.")
    if question.is_unanswerable and trace.context:
        return _answered_anyway(trace)
    if not question.answers:
        return None

    answers = [candidate for candidate in trace.ranking if question.answered_by(candidate.passage)]
    if not answers:
        reasons = [
            _outside_pool(label, trace) or _not_found(label, eligibility, stored, run_candidates)
            for label in question.answers
        ]
        # Of several answers, the one that came furthest is the cheapest to mend.
        reason = max(reasons, key=lambda reason: list(CAUSES).index(reason.cause))
        if reason.cause not in ("found_by_no_retriever", "lost_in_fusion", "beyond_pool"):
            return reason  # no setting finds what the index lacks or withholds
        return replace(reason, remedies=find_remedies(question, trace, search_again))

    final_ranking = [candidate.passage for candidate in trace.ranking]
    stale = _stale_ahead(question, run_candidates) or _stale_ahead(question, final_ranking)
    if stale:
        return stale
    delivered = {canonical(answer.passage.id) for answer in answers if answer.outcome == "delivered"}
    if not delivered:
        remedies = find_remedies(question, trace, search_again)
        return replace(_ranked_low(question, answers[0], trace, remedies), remedies=remedies)
    if question.cited is not None and delivered.isdisjoint(question.cited):
        return Diagnosis("not_cited", f"{min(delivered)!r} was in the context, but the answer did not cite it.")
    if question.correct is False:
        return Diagnosis("marked_wrong", f"{min(delivered)!r} was in the context, but the answer is marked wrong.")
    return None


def _answered_anyway(trace: Trace) -> Diagnosis:
    first = trace.context[0]
    settings = Settings(**trace.settings)
    if not settings.auto_cut:
        why = "auto_cut is off."
    elif first.relevance is None or first.relevance < settings.min_relevance:
        why = "The floor applies only if a reranker of known scale has read the whole pool."
    else:
        why = f"Its relevance of {first.relevance:.1f} passed min_relevance={settings.min_relevance:g}."
    return Diagnosis("answered_anyway", f"There is no answer, yet {first.passage.id!r} was delivered. {why}")


def _outside_pool(label: Label, trace: Trace) -> Diagnosis | None:
    """For an answer that a retriever found, and that did not reach the pool."""
    answer = next((candidate for candidate in trace.candidates if label.found_in(candidate.passage)), None)
    if answer is None:
        return None
    pool_size = len(trace.pool)
    place = f"rank {answer.fused_rank}, beyond the pool of {pool_size}"
    retriever, rank = min(answer.ranks.items(), key=lambda item: item[1])
    retrievers = {name for candidate in trace.candidates for name in candidate.ranks}
    if rank <= pool_size and len(retrievers) > 1:
        detail = f"{retriever} had {label.id!r} at rank {rank}, but merging put it at {place}."
        return Diagnosis("lost_in_fusion", detail)
    return Diagnosis("beyond_pool", f"{label.id!r} came at {place}.")


def _not_found(
    label: Label, eligibility: Eligibility, stored: Stored | None, run_candidates: Sequence[Passage]
) -> Diagnosis:
    """For an answer that no retriever returned."""
    passages = [passage for passage in run_candidates if label.found_in(passage)]
    if stored is not None and not passages:
        absent = _not_stored(label, stored)
        if absent:
            return absent
        passages = [passage for passage, _ in stored[label.id]]
    refusal = eligibility.refusal(passages[0]) if passages else None
    if refusal:
        return Diagnosis("filtered", f"{label.id!r} was removed before retrieval: {refusal.replace('_', ' ')}.")
    place = " at that place" if label.names_a_passage else ""
    return Diagnosis("found_by_no_retriever", f"No retriever returned {label.id!r}{place}.")


def _not_stored(label: Label, stored: Stored) -> Diagnosis | None:
    """Returns `None` if the corpus does hold the labelled passage."""
    name = repr(label.id)
    if label.id not in stored:
        return Diagnosis("not_in_index", f"No document has the id {name}.")
    _, problem = stored[label.id][0]
    if problem:
        return Diagnosis("no_text", f"{name} was skipped: {problem}.")
    passages = [passage for passage, _ in stored[label.id]]
    if any(label.found_in(passage) for passage in passages):
        return None
    whole_text = "".join(passage.text for passage in passages)
    if label.quote and not label.page and squeezed(label.quote) in squeezed(whole_text):
        return Diagnosis("split_across_passages", f"The quotation runs over two passages of {name}.")
    if label.id + UNREAD_PAGES in stored:
        _, problem = stored[label.id + UNREAD_PAGES][0]
        return Diagnosis("no_text", f"{name} is indexed only in part: {problem}.")
    return Diagnosis("not_in_index", f"{name} is indexed, but without the labelled page or quotation.")


def _ranked_low(question: Question, answer: Candidate, trace: Trace, remedies: Remedies) -> Diagnosis:
    """For an answer that was in the pool, and was not delivered."""
    name = repr(answer.passage.id)
    place = f"rank {answer.final_rank} (from {answer.pool_rank})"
    if answer.outcome == "duplicate":
        return Diagnosis("duplicate", f"{name} reached {place}, and was removed as a copy of a passage above it.")
    if trace.model and not answer.read:
        return Diagnosis("unread", f"Time ran out before {name} was read.")
    settings = Settings(**trace.settings)
    cut = _describe_cut(answer, trace, settings)
    logit_rank = rank_by_logit(answer, trace)
    had_a_place = logit_rank is not None and logit_rank <= len(trace.context)
    if WITHOUT_ADVICE in remedies.helpful or (WITHOUT_ADVICE in remedies.unchecked and had_a_place):
        alone = f"has {name} at rank {logit_rank}" if logit_rank else f"delivers {name}"
        effect = "counted against it" if logit_rank == answer.final_rank else f"left it at {place}"
        return Diagnosis("sunk_by_advice", f"The reranker alone {alone}. The first stage's advice {effect}.{cut}")
    if answer.draft is not None:
        return Diagnosis("scored_low", f"{name} ended at {place}: its draft was too low for it to be scored in full.")
    if trace.model and _quotation_was_skipped(question, answer) and FULL_EFFORT not in remedies.useless:
        return Diagnosis("unread", f"The model read {answer.read:.0%} of {name}, without the whole quotation.{cut}")
    if FULL_EFFORT in remedies.helpful:
        return Diagnosis("unread", f"The model read only {answer.read:.0%} of {name}, which ended at {place}.{cut}")
    # A cut is to blame only for an answer that would otherwise have had a place.
    if cut and (answer.final_rank or 0) <= settings.context_size:
        return Diagnosis(answer.outcome, f"{name} reached {place}.{cut}")
    if not cut and answer.outcome not in ("top_k", "document_limit"):
        return Diagnosis("cut_off", f"{name} reached {place}, and was removed by {answer.outcome}.")
    if any(candidate.passage.id == answer.passage.id for candidate in trace.context):
        return Diagnosis("wrong_passage", f"Another passage of {name} was delivered; the right one is at {place}.")
    share_read = f" The model read {answer.read:.0%} of it." if trace.model else ""
    delivered = f"below the {len(trace.context)} delivered" if trace.context else "and nothing was delivered"
    return Diagnosis("scored_low", f"{name} ended at {place}, {delivered}.{share_read}")


def _describe_cut(answer: Candidate, trace: Trace, settings: Settings) -> str:
    """A sentence on the default cut, with a space before it. Empty if that did not remove the answer."""
    if answer.outcome == NOT_RELEVANT:
        best = next(candidate for candidate in trace.ranking if candidate.outcome == NOT_RELEVANT)
        floor = settings.min_relevance
        return f" Nothing was delivered, as the best relevance, {best.relevance:.1f}, is below min_relevance={floor:g}."
    if answer.outcome == FAR_BELOW_BEST and answer.relevance is not None:
        gap = (trace.ranking[0].relevance or 0) - answer.relevance
        return f" It was cut for lying {gap:.1f} logits below the best hit."
    return " It was cut, unscored, with the hits far below the best." if answer.outcome == FAR_BELOW_BEST else ""


def _quotation_was_skipped(question: Question, answer: Candidate) -> bool:
    quotes = [label.quote for label in question.answers if label.quote and label.found_in(answer.passage)]
    # A quotation in the title is read with every window.
    if answer.read >= 1 or not quotes or not all(squeezed(quote) in squeezed(answer.passage.text) for quote in quotes):
        return False
    text_read = squeezed("".join(answer.passage.text[start:end] for start, end in answer.spans))
    in_text = [squeezed(quote) for quote in quotes if squeezed(quote) in squeezed(answer.passage.text)]
    return bool(in_text) and not any(quote in text_read for quote in in_text)


def _stale_ahead(question: Question, ranking: Sequence[Passage]) -> Diagnosis | None:
    position = next((position for position, passage in enumerate(ranking) if question.answered_by(passage)), 0)
    for passage in ranking[:position]:
        answer = ranking[position]
        if _is_older_version(passage, answer):
            return Diagnosis("older_version", f"{passage.id!r}, an older version, outranks {answer.id!r}.")
    return None


def _is_older_version(other: Passage, answer: Passage) -> bool:
    """Of one series, or unlinked but alike in words, and in name apart from an earlier year or version number."""
    if answer.series and other.series == answer.series:
        return str(other.valid_from or "") < str(answer.valid_from or "")
    answer_terms = set(terms(answer.text))
    other_terms = set(terms(other.text))
    if len(answer_terms & other_terms) < _VERSION_OVERLAP * min(len(answer_terms), len(other_terms)):
        return False
    return _is_earlier_name(other.id, answer.id) or _is_earlier_name(other.title, answer.title)


def _is_earlier_name(name: str, later_name: str) -> bool:
    name = canonical(name).casefold()
    later_name = canonical(later_name).casefold()
    stem = VERSION_MARK.sub("", name)
    has_a_letter = re.search(r"[^\W\d_]", stem)
    if not has_a_letter or stem != VERSION_MARK.sub("", later_name):
        return False
    return _version_numbers(name) < _version_numbers(later_name)


def _version_numbers(name: str) -> list[int]:
    marks = " ".join(VERSION_MARK.findall(name))
    return [int(number) for number in re.findall(r"\d{1,4}", marks)]
