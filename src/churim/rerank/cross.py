"""Cross-encoders as scorers, on the built-in runtime or through torch."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from threading import Event

import numpy as np
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.errors import ChurimWarning
from churim.core.records import Document, Judgement, LogitScale, Span
from churim.core.settings import DEFAULT_RERANKER, Effort
from churim.protocols import Draft, ScoreResult
from churim.rerank.drafting import Drafted, draft_plans
from churim.rerank.marking import mark
from churim.rerank.reading import READING_VERSION, EncodedQuery, PlanKey, ReadingPlan, View, Window
from churim.runtime.cross_encoder import CrossEncoder, PartialPair
from churim.runtime.executor import Task, run_tasks, should_stop
from churim.runtime.torch_encoder import TorchEncoder
from churim.text.sentences import estimate_tokens

# How much text is tried on the vocabulary.
_SAMPLED_TEXTS = 5
_SAMPLED_CHARACTERS = 200


class CrossScorer:
    """Scores each candidate by the best window of it that a cross-encoder reads."""

    order_only = False

    def __init__(self, model: CrossEncoder | TorchEncoder, effort: Effort) -> None:
        """Wraps a loaded model.

        Args:
            model: The cross-encoder.
            effort: Whether long texts are read in excerpts or in full.
        """
        self.model = model
        self.name = model.files.name
        self.identity = digest(model.identity, effort, READING_VERSION)
        self._effort = effort

    @property
    def scale(self) -> LogitScale:
        """The model's usual logits, as measured on the built-in samples."""
        return self.model.scale

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        """Scores the candidates. Equal ones are read once.

        Args:
            query: The question.
            candidates: The most urgent first.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        self._warn_if_unreadable([query], [candidate.text for candidate in candidates])
        return self._score(EncodedQuery(self.model, query), {}, candidates, deadline, cancel)

    def draft(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> Draft | None:
        """Estimates the candidates' logits. Returns `None` at full effort, and for a model that cannot.

        Args:
            query: The question.
            candidates: The most urgent first.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        if self._effort == "full" or not isinstance(self.model, CrossEncoder) or not self.model.can_draft:
            return None
        self._warn_if_unreadable([query], [candidate.text for candidate in candidates])
        encoded = EncodedQuery(self.model, query)
        plans = [ReadingPlan(encoded, candidate, self._effort) for candidate in candidates]
        drafted = draft_plans(self.model, plans, deadline, cancel)

        def finish(_: str, chosen: Sequence[Document], deadline: float | None, cancel: Event | None) -> ScoreResult:
            return self._score(encoded, drafted, chosen, deadline, cancel)

        return Draft([drafted[plan.key].judgement if plan.key in drafted else None for plan in plans], finish)

    def mark(
        self, query: str, passages: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> Sequence[Span | None]:
        """Returns the sentence or table row of each passage that answers, or `None` where time ran out.

        Args:
            query: The question.
            passages: The most urgent first.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        encoded = EncodedQuery(self.model, query)
        return mark(
            encoded, passages, lambda texts: self._score(encoded, {}, texts, deadline, cancel), deadline, cancel
        )

    def views(self, query: str, judged: Iterable[tuple[Document, Judgement]]) -> list[View]:
        """Returns the text that the model was shown of each candidate, so that training can show it the same.

        Args:
            query: The question.
            judged: Candidates, each with what `score` made of it.
        """
        encoded = EncodedQuery(self.model, query)
        return [ReadingPlan(encoded, candidate, self._effort).view(judgement) for candidate, judgement in judged]

    def predict(self, pairs: Sequence[Sequence[str]]) -> NDArray[np.float32]:
        """Scores pairs as sentence-transformers' `CrossEncoder.predict` does.

        Args:
            pairs: Each a query and a text.
        """
        self._warn_if_unreadable([pair[0] for pair in pairs], [pair[1] for pair in pairs])
        model = self.model
        outputs: dict[int, NDArray[np.float32]] = {}
        if isinstance(model, TorchEncoder):
            for batch in model.batches([estimate_tokens("".join(pair)) for pair in pairs]):
                outputs.update(zip(batch, model.predict([pairs[place] for place in batch]), strict=True))
        else:

            def predict_pair(place: int) -> Sequence[Task]:
                outputs[place] = model.predict(*pairs[place]).squeeze()
                return []

            run_tasks([partial(predict_pair, place) for place in range(len(pairs))])
        return np.array([outputs[place] for place in range(len(pairs))], np.float32)

    def _score(
        self,
        query: EncodedQuery,
        drafted: Mapping[PlanKey, Drafted],
        candidates: Sequence[Document],
        deadline: float | None,
        cancel: Event | None,
    ) -> ScoreResult:
        new_plans = [ReadingPlan(query, candidate, self._effort) for candidate in candidates]
        plans = {plan.key: drafted[plan.key].plan.restarted() if plan.key in drafted else plan for plan in new_plans}
        if isinstance(self.model, CrossEncoder):
            tasks = [partial(_start, self.model, plan, drafted.get(key)) for key, plan in plans.items()]
            run_tasks(tasks, deadline, cancel)
        else:
            _score_in_batches(self.model, query, plans.values(), deadline, cancel)
        judgements = {key: plan.judgement() for key, plan in plans.items()}
        notes = []
        if query.was_truncated:
            notes.append(f"Only the first {len(query.ids)} tokens of the query were read.")
        return ScoreResult([judgements[plan.key] for plan in new_plans], notes)

    def _warn_if_unreadable(self, queries: Sequence[str], texts: Sequence[str]) -> None:
        if self._can_read(queries) and self._can_read(texts):
            return
        message = f"The vocabulary of {self.name} cannot read this text, so its scores mean little."
        if self.name != DEFAULT_RERANKER:
            message += f" Use a multilingual model, such as {DEFAULT_RERANKER}."
        warnings.warn(message, ChurimWarning, stacklevel=5)

    def _can_read(self, texts: Sequence[str]) -> bool:
        sample = " ".join(text[:_SAMPLED_CHARACTERS] for text in texts[:_SAMPLED_TEXTS])
        return self.model.tokenizer.can_read(sample)


def _start(model: CrossEncoder, plan: ReadingPlan, drafted: Drafted | None) -> Sequence[Task]:
    windows = plan.first_windows()
    if len(windows) == 1:  # saves a turn in the queue
        return _score_window(model, plan, windows[0], drafted.pair if drafted else None)
    return [partial(_score_window, model, plan, window) for window in windows]


def _score_window(
    model: CrossEncoder, plan: ReadingPlan, window: Window, started: PartialPair | None = None
) -> Sequence[Task]:
    logit = model.finish(started or model.start(plan.query.ids, plan.ids(window)))
    return [partial(_score_window, model, plan, following) for following in plan.next_windows(window, logit)]


def _score_in_batches(
    model: TorchEncoder, query: EncodedQuery, plans: Iterable[ReadingPlan], deadline: float | None, cancel: Event | None
) -> None:
    """Scores all the first windows, and then all that they led to."""
    waiting = [(plan, window) for plan in plans for window in plan.first_windows()]
    while waiting:
        current = waiting
        waiting = []
        lengths = [query.overhead + len(window.positions) for _, window in current]
        for positions in model.batches(lengths, keep_order=deadline is not None):
            if should_stop(deadline, cancel):
                return
            batch = [current[position] for position in positions]
            logits = model.logits([(query.text, plan.text(window)) for plan, window in batch])
            for (plan, window), logit in zip(batch, logits, strict=True):
                waiting += [(plan, following) for following in plan.next_windows(window, logit)]
