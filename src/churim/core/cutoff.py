"""Rules for where a ranking ends."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from churim.core.checked import Checked

_DEFAULT_GAP = 0.15
_ROUNDING = 1e-12  # 0.95 - 0.8 is a gap of 0.15, though not in binary


class Cutoff(Checked):
    """Each rule reads the whole scored list, and a hit must pass them all."""

    top_k: int | None = Field(default=None, ge=0)
    min_score: float | None = Field(default=None, ge=0, le=1)
    min_normalized: float | None = Field(default=None, ge=0, le=1)
    """The least score after scaling this query's lowest to 0 and highest to 1. Equal scores all count as 1."""
    gap: bool | Annotated[float, Field(ge=0, le=1)] = False
    """Ends the list at the first drop in score of this size; `True` means 0.15."""
    min_logit: float | None = None
    """The "nothing relevant" threshold that `churim tune` fits."""

    @property
    def needs_scores(self) -> bool:
        return self.gap is not False or (self.min_score, self.min_normalized, self.min_logit) != (None, None, None)

    def limit(self, top_k: int | None) -> int | None:
        return min((k for k in (top_k, self.top_k) if k is not None), default=None)

    def reasons(self, scores: Sequence[float | None], logits: Sequence[float | None]) -> list[str | None]:
        """For each hit of a sorted list, the threshold that removes it. Counting to `top_k` is the caller's job."""
        scored = [score for score in scores if score is not None]
        low, high = min(scored, default=0), max(scored, default=0)
        size = _DEFAULT_GAP if self.gap is True else self.gap
        drops = (upper for upper, lower in pairwise(scored) if upper > lower and upper - lower >= size - _ROUNDING)
        edge = low if self.gap is False else next(drops, low)

        def reason(score: float | None, logit: float | None) -> str | None:
            if score is None or logit is None:
                return "unread" if self.needs_scores else None
            if self.min_logit is not None and logit < self.min_logit:
                return "min_logit"
            if self.min_score is not None and score < self.min_score:
                return "min_score"
            if self.min_normalized and high > low and (score - low) / (high - low) < self.min_normalized - _ROUNDING:
                return "min_normalized"
            return "gap" if score < edge else None

        return [reason(score, logit) for score, logit in zip(scores, logits, strict=True)]
