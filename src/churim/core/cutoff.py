"""Rules for where a ranking ends."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from churim.core.validation import Group, ValidatedModel

_DEFAULT_GAP = 0.15
_ROUNDING = 1e-12  # 0.95 - 0.8 is a gap of 0.15, though not in binary


class Cutoff(ValidatedModel):
    """Thresholds on a ranking. Each reads the whole scored list, and a hit must pass them all.

    Args:
        top_k: The most hits.
        min_score: The least score.
        min_normalized: The least score after scaling this query's lowest to 0 and highest to 1.
            Equal scores all count as 1.
        gap: Ends the list at the first drop in score of this size. `True` means 0.15.
        min_logit: The least logit: the "nothing relevant" threshold that `churim tune` fits.
    """

    top_k: int | None = Field(default=None, ge=0)
    min_score: Annotated[float | None, Group.RERANKING] = Field(
        default=None, ge=0, le=1, description="Drop hits below this score."
    )
    min_normalized: Annotated[float | None, Group.RERANKING] = Field(
        default=None, ge=0, le=1, description="Drop hits below this score, with this query's scores scaled to 0..1."
    )
    gap: Annotated[bool | Annotated[float, Field(ge=0, le=1)], Group.RERANKING] = Field(
        default=False, description="End the list at the first large drop in score."
    )
    min_logit: float | None = None

    @property
    def needs_scores(self) -> bool:
        """Whether any threshold is set, so that hits without a score cannot be judged."""
        return self.gap is not False or (self.min_score, self.min_normalized, self.min_logit) != (None, None, None)

    @property
    def needs_every_score(self) -> bool:
        """Whether a threshold depends on the lowest score, so that no candidate may be left with only a draft."""
        return bool(self.min_normalized)

    def limit(self, top_k: int | None) -> int | None:
        """Returns the lower of two limits on the number of hits, or `None` if there is neither.

        Args:
            top_k: The caller's limit, beside this cut-off's own.
        """
        return min((limit for limit in (top_k, self.top_k) if limit is not None), default=None)

    def reasons(self, scores: Sequence[float | None], logits: Sequence[float | None]) -> list[str | None]:
        """Names, for each hit, the threshold that removes it. Counting to `top_k` is the caller's job.

        Args:
            scores: The hits' scores, best first. `None` for a hit that was not scored.
            logits: The same hits' logits.
        """
        known = [score for score in scores if score is not None]
        lowest = min(known, default=0)
        spread = max(known, default=0) - lowest
        last_before_gap = self._last_before_gap(known)

        def reason(score: float | None, logit: float | None) -> str | None:
            if score is None or logit is None:
                return "unread" if self.needs_scores else None
            if self.min_logit is not None and logit < self.min_logit:
                return "min_logit"
            if self.min_score is not None and score < self.min_score:
                return "min_score"
            if self.min_normalized and spread and (score - lowest) / spread < self.min_normalized - _ROUNDING:
                return "min_normalized"
            if last_before_gap is not None and score < last_before_gap:
                return "gap"
            return None

        return [reason(score, logit) for score, logit in zip(scores, logits, strict=True)]

    def _last_before_gap(self, scores: Sequence[float]) -> float | None:
        if self.gap is False:
            return None
        size = _DEFAULT_GAP if self.gap is True else self.gap
        for upper, lower in pairwise(scores):
            if upper > lower and upper - lower >= size - _ROUNDING:
                return upper
        return None
