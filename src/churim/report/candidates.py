"""A trace's candidates as the report, `explain` and the inspection page show them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from churim.core.records import PUBLIC, Passage, Span
from churim.core.trace import Candidate, Trace
from churim.text.focus import closest_sentence

_SHOWN_CHARACTERS = 240
_REASONS = {
    "top_k": "below the top k",
    "duplicate": "a copy of one above",
    "document_limit": "its document has enough places",
    "token_budget": "no room in the prompt",
    "unread": "not scored",
    "gap": "after a drop in score",
}


def side_by_side(
    trace: Trace, is_answer: Callable[[Passage], bool] = lambda _: False, show_restricted: bool = True
) -> list[dict[str, Any]]:
    def shown(candidate: Candidate) -> dict[str, Any]:
        passage = candidate.passage
        hidden = not show_restricted and passage.allow not in (None, PUBLIC)
        parts = ("", "", "") if hidden else highlighted(trace.query, passage.text, candidate.spans)
        risen = (candidate.pool_rank or 0) - (candidate.final_rank or 0)
        return {
            **{name: getattr(passage, name) for name in ("id", "number", "page")},
            **{
                name: getattr(candidate, name)
                for name in ("ranks", "pool_rank", "final_rank", "score", "read", "outcome")
            },
            "movement": f"▲{risen}" if risen > 0 else f"▼{-risen}" if risen else None,
            "reason": _REASONS.get(candidate.outcome, candidate.outcome.replace("min_", "below min_")),
            "answer": is_answer(passage),
            "hidden": hidden,
            "title": "" if hidden else passage.title,
            "terms": [] if hidden else [term for term, _ in candidate.terms],
            "parts": parts,
            "snippet": (parts[1] + parts[2]).strip(),
        }

    return [shown(candidate) for candidate in trace.pool]


def highlighted(query: str, text: str, spans: Sequence[Span]) -> tuple[str, str, str]:
    """Of what the model read, the sentence closest to the query, between some of the text around it."""
    start, end = closest_sentence(query, text, spans)
    first = max(0, start - max(0, _SHOWN_CHARACTERS - (end - start)) // 3)
    last = max(end, first + _SHOWN_CHARACTERS)
    parts = "…" * (first > 0) + text[first:start], text[start:end], text[end:last] + "…" * (last < len(text))
    before, deciding, after = (re.sub(r"\s+", " ", part) for part in parts)
    return before, deciding, after
