"""A trace's candidates as the report, `explain` and the inspection page show them."""

import re
from collections.abc import Callable
from typing import Any

from churim.core.places import trail
from churim.core.records import PUBLIC, Hit, Passage
from churim.core.trace import Candidate, Trace
from churim.text.excerpts import closest_sentence

_SHOWN_CHARACTERS = 240
_OUTCOME_WORDS = {
    "top_k": "below the top k",
    "duplicate": "a copy of one above",
    "document_limit": "its document has enough places",
    "token_budget": "no room in the prompt",
    "unread": "not scored",
    "far_below_best": "far below the best",
    "not_relevant": "nothing here is relevant",
    "gap": "after a drop in score",
    "min_logit": "below min_logit",
    "min_score": "below min_score",
    "min_normalized": "below min_normalized",
}


def side_by_side(
    trace: Trace, is_answer: Callable[[Passage], bool] = lambda _: False, show_restricted: bool = True
) -> list[dict[str, Any]]:
    """Describes each candidate of the pool, in the first stage's order.

    Args:
        trace: The search.
        is_answer: Says which passages to mark as answers.
        show_restricted: Whether a restricted document's words may be shown. Its id always is.
    """
    described = []
    for candidate in trace.pool:
        passage = candidate.passage
        is_hidden = not show_restricted and passage.allow not in (None, PUBLIC)
        place = {
            "id": passage.id,
            "number": passage.number,
            "page": passage.page,
            "ranks": candidate.ranks,
            "pool_rank": candidate.pool_rank,
            "final_rank": candidate.final_rank,
            "score": candidate.score,
            "logit": candidate.logit,
            "relevance": candidate.relevance,
            "read": candidate.read,
            "outcome": candidate.outcome,
            "movement": _movement(candidate),
            "reason": _reason(candidate),
            "answer": is_answer(passage),
            "hidden": is_hidden,
        }
        # A hidden candidate is described as an empty one, so that no field can give its words away.
        described.append(
            place | _words(trace.search_query, Candidate(Passage(passage.id, "")) if is_hidden else candidate)
        )
    return described


def highlighted(query: str, hit: Hit) -> tuple[str, str, str]:
    """Returns the sentence that answers, with some text before it and after it, on one line.

    Where the reranker marked none, it is the sentence that shares the most terms with the query, among those read.

    Args:
        query: The question.
        hit: The passage.
    """
    text = hit.text
    start, end = hit.highlight or closest_sentence(query, text, hit.spans)
    room = max(0, _SHOWN_CHARACTERS - (end - start))
    shown_start = max(0, start - room // 3)
    shown_end = max(end, shown_start + _SHOWN_CHARACTERS)
    before = text[shown_start:start]
    after = text[end:shown_end]
    if shown_start > 0:
        before = "…" + before
    if shown_end < len(text):
        after += "…"
    return _on_one_line(before), _on_one_line(text[start:end]), _on_one_line(after)


def _words(query: str, candidate: Candidate) -> dict[str, Any]:
    """Everything that is shown of a document's own words."""
    passage = candidate.passage
    before, sentence, after = highlighted(query, candidate.hit())
    return {
        "title": passage.title,
        "section": list(passage.section),
        "header": passage.header,
        "trail": trail(passage),
        "terms": [term for term, _ in candidate.terms],
        "parts": (before, sentence, after),
        "snippet": (sentence + after).strip(),
    }


def _reason(candidate: Candidate) -> str:
    if candidate.draft is not None and candidate.outcome != "delivered":
        return "got only a draft"
    return _OUTCOME_WORDS.get(candidate.outcome, candidate.outcome)


def _movement(candidate: Candidate) -> str | None:
    places_risen = (candidate.pool_rank or 0) - (candidate.final_rank or 0)
    if not places_risen:
        return None
    return f"▲{places_risen}" if places_risen > 0 else f"▼{-places_risen}"


def _on_one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text)
