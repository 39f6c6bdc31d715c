"""A cheap scorer orders all the candidates, and a costly one the best few."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from churim.core.cache import digest
from churim.core.errors import InputError
from churim.core.records import Document, Judgement, LogitScale, Span
from churim.protocols import Scorer, ScoreResult, logit_scale, marks_of
from churim.rerank.ordering import logit_unit, ranked


class Chain:
    """Two scorers in a row. Their scores cannot be compared, so only the second one's are shown."""

    reads_lists = True  # what becomes of a candidate depends on the others

    def __init__(self, first: Scorer, then: Scorer, top: int = 10) -> None:
        """Joins two scorers.

        Args:
            first: Orders every candidate.
            then: Scores the best of them. The rest follow unscored, in the first one's order.
            top: How many candidates `then` gets.
        """
        if not isinstance(top, int) or top < 1:
            raise InputError(f"top must be a whole number from 1, not {top!r}.")
        self._first = first
        self._then = then
        self._top = top
        self.name = f"{first.name} + {then.name}"
        self.order_only = then.order_only
        self.identity = digest(first.identity, then.identity, top)

    @property
    def scale(self) -> LogitScale | None:
        """The second scorer's usual logits, if it declares them."""
        return logit_scale(self._then)

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        """Runs both scorers, and notes what either left unread.

        Args:
            query: The question.
            candidates: In the first stage's order.
            deadline: When both must stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        first = ScoreResult.of(self._first.score(query, candidates, deadline, cancel))
        unit = logit_unit(logit_scale(self._first, first.judgements)) if any(first.judgements) else 1.0
        advice = [unit * getattr(candidate, "advice", 0.0) for candidate in candidates]
        order = ranked(first.judgements, advice, self._first.order_only)
        finalists = order[: self._top]
        second = ScoreResult.of(self._then.score(query, [candidates[place] for place in finalists], deadline, cancel))
        final_judgements = dict(zip(finalists, second.judgements, strict=False))

        judgements: list[Judgement | None] = [None] * len(candidates)
        for rank, place in enumerate(order):
            earlier = first.judgements[place]
            final = final_judgements.get(place)
            if final and earlier:
                judgements[place] = replace(final, tokens=earlier.tokens + final.tokens)
            elif final:
                judgements[place] = final
            elif earlier:
                judgements[place] = replace(earlier, logit=-rank, passed_over=True)
        notes = [*_notes(self._first, first), *_notes(self._then, second)]
        return ScoreResult(judgements, notes, first.calls + second.calls, first.is_fallback or second.is_fallback)

    def mark(
        self, query: str, passages: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> Sequence[Span | None]:
        """Returns the sentence of each passage that answers, from the last of the two scorers that can tell.

        Args:
            query: The question.
            passages: The most urgent first.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        marks = marks_of(self._then, query, passages, deadline, cancel)
        return marks if any(marks) else marks_of(self._first, query, passages, deadline, cancel)


def _notes(scorer: Scorer, result: ScoreResult) -> list[str]:
    notes = list(result.notes)
    total = len(result.judgements)
    if unread := sum(judgement is None for judgement in result.judgements):
        notes.append(f"The chain ran out of time: {scorer.name} left {unread} of its {total} candidates unread.")
    return notes
