"""A cheap scorer orders all the candidates, and a costly one the best few."""

import math
from collections.abc import Sequence
from dataclasses import replace
from threading import Event

from churim.core.cache import digest
from churim.core.records import Document
from churim.protocols import Scorer, ScoreResult
from churim.rerank.ordering import ranked


class Chain:
    """Only `then` gives scores, as those of two scorers cannot be compared. The rest follow in `first`'s order."""

    reads_lists = True

    def __init__(self, first: Scorer, then: Scorer, top: int = 10) -> None:
        self._first, self._then, self._top = first, then, top
        self.name, self.order_only = f"{first.name} + {then.name}", then.order_only
        self.identity = digest(first.identity, then.identity, top)

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        early = ScoreResult.of(self._first.score(query, candidates, deadline, cancel))
        order = ranked(early.judgements, [getattr(own, "advice", 0.0) for own in candidates], self._first.order_only)
        late = ScoreResult.of(
            self._then.score(query, [candidates[place] for place in order[: self._top]], deadline, cancel)
        )
        judged = list(early.judgements)
        for rank, place in enumerate(order):
            before, after = judged[place], late.judgements[rank] if rank < len(late.judgements) else None
            if after:
                judged[place] = replace(after, tokens=after.tokens + (before.tokens if before else 0))
            elif before and math.isfinite(before.logit):
                judged[place] = replace(before, logit=-rank, passed_over=True)
        notes = [*early.notes, *late.notes]
        return ScoreResult(judged, notes, early.calls + late.calls, early.is_fallback or late.is_fallback)
