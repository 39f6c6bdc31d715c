"""Naming the stage that lost an answer."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from churim.access.eligibility import Eligibility
from churim.core.records import UNREAD_PAGES, Passage
from churim.core.trace import Candidate, Trace
from churim.core.unicode import canonical
from churim.evaluation.labels import Label, Question, squeezed
from churim.text.language import VERSION_MARK
from churim.text.terms import terms

Stored = Mapping[str, Sequence[tuple[Passage, str | None]]]  # a document's passages, each with its problem

CLASSES = {
    "not_retrieved": "No",
    "ranked_low": "Yes",
    "answer_ignored": "No",
    "stale_ahead": "Version policy first",
    "forbidden_in_pool": "No: fix access at retrieval",
}
# Each cause's class and what to look at first, in the order of the stages.
CAUSES = {
    "not_in_index": ("not_retrieved", "Check the label, and that the document was indexed."),
    "no_text": ("not_retrieved", "Fix the file or supply its text, and index it again."),
    "split_across_passages": ("not_retrieved", "Put a paragraph break before the answer, or quote less of it."),
    "filtered": ("not_retrieved", "Check the asker's groups and date against the document's access and validity."),
    "found_by_no_retriever": ("not_retrieved", "Compare the question's words and language with the document's."),
    "lost_in_fusion": ("not_retrieved", "Try another merge, or a larger pool."),
    "beyond_pool": ("not_retrieved", "Enlarge the pool."),
    "unread": ("ranked_low", "Try effort=full, or a larger time budget."),
    "wrong_passage": ("ranked_low", "Raise top_k, or give the document's sections headings that tell them apart."),
    "scored_low": ("ranked_low", "Read the passages above it; then try a larger top_k, effort=full or another model."),
    "cut_off": ("ranked_low", "Loosen the cut-off."),
    "duplicate": ("ranked_low", "Remove the copy, or label it as an answer too."),
    "not_cited": ("answer_ignored", "Look at the prompt and the LLM: retrieval delivered the evidence."),
    "marked_wrong": ("answer_ignored", "Look at the prompt and the LLM: retrieval delivered the evidence."),
    "older_version": ("stale_ahead", "Give the versions one series and their valid_from dates, and filter on them."),
    "forbidden": ("forbidden_in_pool", "Apply access rules before retrieval."),
}
_VERSION_OVERLAP = 0.5


@dataclass(frozen=True)
class Diagnosis:
    """`detail` names ids and ranks but never a document's text, so that it can be passed around."""

    cause: str
    detail: str

    @property
    def failure(self) -> str:
        return CAUSES[self.cause][0]

    @property
    def advice(self) -> str:
        return CAUSES[self.cause][1]


def diagnose(
    question: Question, trace: Trace, eligibility: Eligibility, stored: Stored | None, foreign: Sequence[Passage] = ()
) -> Diagnosis | None:
    """`stored` is `None` without a corpus to look in. `foreign` is another system's list, before any filter."""
    if forbidden := [passage.id for passage in foreign if eligibility.refusal(passage) == "forbidden"]:
        return Diagnosis("forbidden", f"The candidates hold {forbidden[0]!r}, which the asker may not see.")
    if not question.answers:
        return None
    pooled = [candidate for candidate in trace.ranking if question.answered_by(candidate.passage)]
    if not pooled:
        # Of several answers, the one that came furthest is the cheapest to mend.
        reasons = [_not_retrieved(label, trace, eligibility, stored, foreign) for label in question.answers]
        return max(reasons, key=lambda reason: list(CAUSES).index(reason.cause))
    for ranking in (foreign, [candidate.passage for candidate in trace.ranking]):
        if stale := _stale_ahead(question, ranking):
            return stale
    delivered = {canonical(c.passage.id) for c in pooled if c.outcome == "delivered"}
    if not delivered:
        return _ranked_low(question, pooled[0], trace)
    if question.cited is not None and delivered.isdisjoint(question.cited):
        return Diagnosis("not_cited", f"{min(delivered)!r} was in the context, but the answer did not cite it.")
    if question.correct is False:
        return Diagnosis("marked_wrong", f"{min(delivered)!r} was in the context, but the answer is marked wrong.")
    return None


def _not_retrieved(
    label: Label, trace: Trace, eligibility: Eligibility, stored: Stored | None, foreign: Sequence[Passage]
) -> Diagnosis:
    name, pool = repr(label.id), len(trace.pool)
    if found := next((candidate for candidate in trace.candidates if label.found_in(candidate.passage)), None):
        retriever, rank = min(found.ranks.items(), key=lambda pair: pair[1])
        place = f"rank {found.fused_rank}, beyond the pool of {pool}"
        if rank <= pool and len({name for candidate in trace.candidates for name in candidate.ranks}) > 1:
            return Diagnosis("lost_in_fusion", f"{retriever} had {name} at rank {rank}, but merging put it at {place}.")
        return Diagnosis("beyond_pool", f"{name} came at {place}.")
    passages = [passage for passage in foreign if label.found_in(passage)]
    if stored is not None and not passages:
        if label.id not in stored:
            return Diagnosis("not_in_index", f"No document has the id {name}.")
        if problem := stored[label.id][0][1]:
            return Diagnosis("no_text", f"{name} was skipped: {problem}.")
        passages = [passage for passage, _ in stored[label.id]]
        if not any(map(label.found_in, passages)):
            if label.quote and not label.page and squeezed(label.quote) in squeezed("".join(p.text for p in passages)):
                return Diagnosis("split_across_passages", f"The quotation runs over two passages of {name}.")
            if unread := stored.get(label.id + UNREAD_PAGES):
                return Diagnosis("no_text", f"{name} is indexed only in part: {unread[0][1]}.")
            return Diagnosis("not_in_index", f"{name} is indexed, but without the labelled page or quotation.")
    if passages and (refusal := eligibility.refusal(passages[0])):
        return Diagnosis("filtered", f"{name} was removed before retrieval: {refusal.replace('_', ' ')}.")
    return Diagnosis("found_by_no_retriever", f"No retriever returned {name}{' at that place' * _narrow(label)}.")


def _ranked_low(question: Question, best: Candidate, trace: Trace) -> Diagnosis:
    name, place = repr(best.passage.id), f"rank {best.final_rank} (from {best.pool_rank})"
    if best.outcome == "duplicate":
        return Diagnosis("duplicate", f"{name} reached {place}, and was removed as a copy of a passage above it.")
    if trace.model and not best.read:
        return Diagnosis("unread", f"Time ran out before {name} was read.")
    seen = squeezed("".join(best.passage.text[start:end] for start, end in best.spans))
    quotes = [label.quote for label in question.answers if label.quote and label.found_in(best.passage)]
    if trace.model and best.read < 1 and quotes and not any(squeezed(quote) in seen for quote in quotes):
        return Diagnosis("unread", f"The model read {best.read:.0%} of {name}, without the whole quotation.")
    if any(candidate.passage.id == best.passage.id for candidate in trace.context):
        return Diagnosis("wrong_passage", f"Another passage of {name} was delivered; the right one is at {place}.")
    if best.outcome != "top_k":
        return Diagnosis("cut_off", f"{name} reached {place}, and was removed by {best.outcome}.")
    reading = f" The model read {best.read:.0%} of it." if trace.model else ""
    return Diagnosis("scored_low", f"{name} ended at {place}, below the {len(trace.context)} delivered.{reading}")


def _stale_ahead(question: Question, ranking: Sequence[Passage]) -> Diagnosis | None:
    place = next((place for place, passage in enumerate(ranking) if question.answered_by(passage)), 0)
    for passage in ranking[:place]:
        if _older_version(passage, ranking[place]):
            return Diagnosis("older_version", f"{passage.id!r}, an older version, outranks {ranking[place].id!r}.")
    return None


def _older_version(other: Passage, answer: Passage) -> bool:
    """Of one series, or unlinked but alike in words, and in name apart from an earlier year or version number."""
    if answer.series and other.series == answer.series:
        return str(other.valid_from or "") < str(answer.valid_from or "")
    ours, theirs = set(terms(answer.text)), set(terms(other.text))
    if len(ours & theirs) < _VERSION_OVERLAP * min(len(ours), len(theirs)):
        return False
    for names in ((other.id, answer.id), (other.title, answer.title)):
        first, second = (canonical(name).casefold() for name in names)
        stem = VERSION_MARK.sub("", first)
        if stem == VERSION_MARK.sub("", second) and re.search(r"[^\W\d_]", stem) and _marks(first) < _marks(second):
            return True
    return False


def _marks(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,4}", " ".join(VERSION_MARK.findall(name)))]


def _narrow(label: Label) -> bool:
    return bool(label.page or label.quote)
