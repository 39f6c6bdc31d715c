"""The two extension points."""

from collections.abc import Sequence
from threading import Event
from typing import Protocol

from churim.core.eligibility import Eligibility
from churim.core.records import Document, Judgement, Passage


class Retriever(Protocol):
    @property
    def name(self) -> str: ...

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> Sequence[Passage]:
        """The best eligible passages, best first, with their access fields: the pipeline checks them again."""
        ...


class Scorer(Protocol):
    """Either protocol may return a `Noted` list, whose notes and count of calls go into the trace."""

    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str:
        """Changes whenever the same pair could get another logit. Calibrations and stored scores are tied to it."""
        ...

    @property
    def order_only(self) -> bool:
        """Whether the logits only express an order, and so are neither shown nor compared with a threshold."""
        ...

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> Sequence[Judgement | None]:
        """One entry for each candidate, `None` if it was not reached by `deadline` (on `time.monotonic`)."""
        ...
