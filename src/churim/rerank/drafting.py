"""Runs a cross-encoder's draft over one request's candidates, and keeps what a full score can resume from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Lock
from typing import NamedTuple

from churim.core.records import Judgement
from churim.rerank.reading import PlanKey, ReadingPlan, Window
from churim.runtime.cross_encoder import CrossEncoder, PartialPair
from churim.runtime.executor import Task, run_tasks, thread_count

_LARGEST_BATCH = 8
_KEPT_BYTES = 64 << 20  # of hidden states. A contender beyond that starts again, and gets the same logit


class Drafted(NamedTuple):
    """A document whose draft is complete.

    Attributes:
        plan: Its plan, which has its tokens by now.
        judgement: The best estimate among its windows.
        pair: The plan's one first window after the early layers, if that was drafted and kept.
    """

    plan: ReadingPlan
    judgement: Judgement
    pair: PartialPair | None


@dataclass
class _Progress:
    plan: ReadingPlan
    windows: list[Window]
    estimates: list[float] = field(default_factory=list)


def draft_plans(
    model: CrossEncoder, plans: Sequence[ReadingPlan], deadline: float | None, cancel: Event | None
) -> dict[PlanKey, Drafted]:
    """Drafts each distinct document, and returns those that were done in time.

    Args:
        model: A model that can draft.
        plans: One query's, the most urgent first.
        deadline: When to stop, on the clock of `time.monotonic`.
        cancel: Is set when nobody waits for the result any more.
    """
    distinct = list({plan.key: plan for plan in plans}.values())
    # Smaller batches where there are cores to spare. An estimate does not depend on its batch.
    size = max(min(math.ceil(len(distinct) / thread_count()), _LARGEST_BATCH), 1)
    drafter = _Drafter(model)
    batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]
    run_tasks([partial(drafter.start, batch) for batch in batches], deadline, cancel)
    return drafter.done()


class _Drafter:
    def __init__(self, model: CrossEncoder) -> None:
        self._model = model
        self._drafted: dict[PlanKey, Drafted] = {}
        self._kept_bytes = 0
        self._lock = Lock()

    def start(self, plans: Sequence[ReadingPlan]) -> Sequence[Task]:
        documents = [_Progress(plan, plan.draft_windows()) for plan in plans]
        windows = [(document, window) for document in documents for window in document.windows]
        if len(windows) <= _LARGEST_BATCH:  # saves a turn in the queue
            return self._run(windows)
        starts = range(0, len(windows), _LARGEST_BATCH)
        return [partial(self._run, windows[start : start + _LARGEST_BATCH]) for start in starts]

    def done(self) -> dict[PlanKey, Drafted]:
        with self._lock:  # after a deadline, a thread may still add to it
            return dict(self._drafted)

    def _run(self, windows: Sequence[tuple[_Progress, Window]]) -> Sequence[Task]:
        query = windows[0][0].plan.query
        pairs = [self._model.start(query.ids, document.plan.ids(window)) for document, window in windows]
        estimates = self._model.draft(pairs)
        with self._lock:
            for (document, _), pair, estimate in zip(windows, pairs, estimates, strict=True):
                document.estimates.append(estimate)
                if len(document.estimates) == len(document.windows):
                    self._complete(document, pair)
        return []

    def _complete(self, document: _Progress, pair: PartialPair) -> None:
        plan = document.plan
        tokens = sum(plan.query.overhead + len(window.positions) for window in document.windows)
        judgement = Judgement(max(document.estimates), read=plan.share(document.windows), tokens=tokens)
        can_resume = len(document.windows) == 1 and document.windows is plan.first_windows()
        is_kept = can_resume and self._kept_bytes < _KEPT_BYTES
        if is_kept:
            self._kept_bytes += pair.hidden.nbytes
        self._drafted[plan.key] = Drafted(plan, judgement, pair if is_kept else None)
