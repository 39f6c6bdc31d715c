"""The three extension points: retrievers, scorers and embedders."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.records import Document, Judgement, LogitScale, Passage, ScoreKind, Span

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class RetrievalResult:
    """What a retriever found, for one that has more to report than a list of passages.

    Attributes:
        passages: Best first.
        notes: What the user should know, such as that the results are partial. They go into the trace.
        calls: How many requests were sent to another service.
        corpus_size: With BM25 scores: how many passages were searched, since those scores grow with it.
        unrelated_cosine: With cosines: what the embedder gives a question and an unrelated passage.
    """

    passages: Sequence[Passage]
    notes: Sequence[str] = ()
    calls: int = 0
    corpus_size: int | None = None
    unrelated_cosine: float = 0.0

    @classmethod
    def of(cls, returned: Self | Sequence[Passage]) -> Self:
        """Returns a retriever's answer as a record.

        Args:
            returned: A record, or a plain list of passages.
        """
        return returned if isinstance(returned, RetrievalResult) else cls(list(returned))


@dataclass(frozen=True)
class ScoreResult:
    """What a scorer made of a list of candidates.

    Attributes:
        judgements: One for each candidate, in their order. `None` for one that was not reached in time.
        notes: What the user should know, such as that a reply was repaired. They go into the trace.
        calls: How many requests were sent to another service.
        is_fallback: Whether a passing failure shaped the result, which is then never cached.
    """

    judgements: Sequence[Judgement | None]
    notes: Sequence[str] = ()
    calls: int = 0
    is_fallback: bool = False

    @property
    def tokens(self) -> int:
        """How many tokens the scorer read."""
        return sum(judgement.tokens for judgement in self.judgements if judgement)

    @classmethod
    def of(cls, returned: Self | Sequence[Judgement | None]) -> Self:
        """Returns a scorer's answer as a record.

        Args:
            returned: A record, or a plain list of judgements.
        """
        return returned if isinstance(returned, ScoreResult) else cls(list(returned))


@dataclass(frozen=True)
class Draft:
    """Cheap estimates of the candidates' logits, and the way to the exact ones.

    Attributes:
        judgements: One estimate for each candidate, from that pair alone. `None` for one that was not reached in time.
        finish: Takes and returns what the scorer's `score` does, but resumes where the draft stopped.
    """

    judgements: Sequence[Judgement | None]
    finish: Callable[[str, Sequence[Document], float | None, Event | None], ScoreResult]


class Retriever(Protocol):
    """Finds candidate passages for a question.

    A retriever may declare what the `score` of its passages is, in an attribute `score_kind`: "bm25", "cosine" or
    "order". One that declares nothing gives only an order.
    """

    @property
    def name(self) -> str:
        """How traces and reports call it. Nothing else depends on it."""
        ...

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> RetrievalResult | Sequence[Passage]:
        """Returns the best eligible passages, best first, with their access fields. The pipeline checks them again.

        Args:
            query: The question.
            eligibility: Who asks, and when. Apply it before choosing the best.
            limit: The most passages to return.
        """
        ...


class Scorer(Protocol):
    """Judges how well each candidate answers a question.

    A scorer may declare the range of its logits in an attribute `scale`, a `LogitScale`. If that range depends on the
    query, it sets `half` in its judgements instead.

    It may also have a method `draft`, which takes the arguments of `score` and returns a `Draft` or `None`. A caller
    who wants only the best few then has only the contenders scored. And it may have a method `mark`, with the same
    arguments, which returns for each passage the range of its text that answers, or `None`.
    """

    @property
    def name(self) -> str:
        """How traces and reports call it."""
        ...

    @property
    def identity(self) -> str:
        """Changes whenever the same pair could get another logit. Calibrations and cached scores are tied to it."""
        ...

    @property
    def order_only(self) -> bool:
        """Whether the logits only express an order, and so are neither shown nor compared with a threshold."""
        ...

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult | Sequence[Judgement | None]:
        """Returns one judgement for each candidate, or `None` for one that was not reached. It never invents a score.

        Args:
            query: The question.
            candidates: In the first stage's order.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        ...


class Embedder(Protocol):
    """Turns queries and passages into vectors of length 1, so that their dot product is a cosine."""

    @property
    def name(self) -> str:
        """How `churim info` calls it."""
        ...

    @property
    def identity(self) -> str:
        """Changes whenever the same text could get another vector: with the weights, the pooling or the prompts."""
        ...

    @property
    def dimensions(self) -> int:
        """The length of a vector."""
        ...

    def query(self, text: str) -> Vectors:
        """Returns a question's vector.

        Args:
            text: The question.
        """
        ...

    def passages(self, texts: Sequence[str]) -> Vectors:
        """Returns a matrix with one row for each passage.

        Args:
            texts: The passages, each with its title.
        """
        ...


def draft_of(
    scorer: Scorer, query: str, candidates: Sequence[Document], deadline: float | None, cancel: Event | None
) -> Draft | None:
    """Returns a scorer's draft, or `None` if it makes none.

    Args:
        scorer: The scorer.
        query: The question.
        candidates: The most urgent first.
        deadline: When to stop, on the clock of `time.monotonic`.
        cancel: Is set when nobody waits for the result any more.
    """
    if not hasattr(scorer, "draft"):
        return None
    draft: Draft | None = scorer.draft(query, candidates, deadline, cancel)
    return draft


def marks_of(
    scorer: Scorer, query: str, passages: Sequence[Document], deadline: float | None, cancel: Event | None
) -> Sequence[Span | None]:
    """Returns the range of each passage's text that answers, or `None` for all if the scorer does not mark.

    Args:
        scorer: The scorer.
        query: The question.
        passages: The most urgent first.
        deadline: When to stop, on the clock of `time.monotonic`.
        cancel: Is set when nobody waits for the result any more.
    """
    if not passages or not hasattr(scorer, "mark"):
        return [None] * len(passages)
    marks: Sequence[Span | None] = scorer.mark(query, passages, deadline, cancel)
    return marks


def logit_scale(scorer: Scorer, judgements: Sequence[Judgement | None] = ()) -> LogitScale | None:
    """Returns the range of a scorer's logits, or `None` if it is unknown or they only express an order.

    Args:
        scorer: The scorer.
        judgements: What it returned for one query, for a scorer whose range depends on the query.
    """
    if scorer.order_only:
        return None
    for judgement in judgements:
        if judgement and judgement.half is not None and not judgement.passed_over:
            return LogitScale(0.0, judgement.half)
    declared: LogitScale | None = getattr(scorer, "scale", None)
    return declared


def score_kind(retriever: Retriever) -> ScoreKind:
    """Returns what a retriever declares its scores to be.

    Args:
        retriever: The retriever.
    """
    declared: ScoreKind = getattr(retriever, "score_kind", "order")
    if declared not in ("bm25", "cosine", "order"):
        raise InputError(f"The score_kind of {retriever.name!r} must be bm25, cosine or order, not {declared!r}.")
    return declared
