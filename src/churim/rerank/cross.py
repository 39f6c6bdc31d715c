"""Cross-encoders as scorers, on the built-in runtime or through torch."""

import time
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from threading import Event

import numpy as np
from numpy.typing import NDArray

from churim.core.cache import digest
from churim.core.errors import ChurimWarning
from churim.core.records import Document, Judgement
from churim.core.settings import DEFAULT_RERANKER, Effort
from churim.protocols import ScoreResult
from churim.rerank.reading import READING_VERSION, Look, Query, Reading, View
from churim.runtime.cross_encoder import CrossEncoder
from churim.runtime.scheduler import Task, run_tasks
from churim.runtime.torch_encoder import TorchEncoder
from churim.text.sentences import estimate_tokens

_SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 5, 200


class CrossScorer:
    order_only = False

    def __init__(self, model: CrossEncoder | TorchEncoder, effort: Effort) -> None:
        self.model, self.name, self._effort = model, model.files.name, effort
        self.identity = digest(model.identity, effort, READING_VERSION)

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        self._check_vocabulary([query], [candidate.text for candidate in candidates])
        prepared, readings = Query(self.model, query), dict[tuple[str, str], Reading]()
        for candidate in candidates:
            readings.setdefault((candidate.title, candidate.text), Reading(prepared, candidate, self._effort))
        if isinstance(self.model, CrossEncoder):
            run_tasks([partial(_start, self.model, own) for own in readings.values()], deadline, cancel)
        else:
            _read_in_batches(self.model, prepared, readings.values(), deadline, cancel)
        judged = {key: reading.judgement() for key, reading in readings.items()}
        notes = [f"Only the first {len(prepared.ids)} tokens of the query were read."] * prepared.was_cut
        return ScoreResult([judged[candidate.title, candidate.text] for candidate in candidates], notes)

    def views(self, query: str, judged: Iterable[tuple[Document, Judgement]]) -> list[View]:
        prepared = Query(self.model, query)
        return [Reading(prepared, candidate, self._effort).view(judgement) for candidate, judgement in judged]

    def predict(self, pairs: Sequence[Sequence[str]]) -> NDArray[np.float32]:
        self._check_vocabulary(*([pair[side] for pair in pairs] for side in (0, 1)))
        model, outputs = self.model, dict[int, NDArray[np.float32]]()
        if isinstance(model, TorchEncoder):
            for batch in model.batches([estimate_tokens("".join(pair)) for pair in pairs]):
                outputs.update(zip(batch, model.predict([pairs[place] for place in batch]), strict=True))
        else:

            def fill(place: int) -> Sequence[Task]:
                outputs[place] = model.predict(*pairs[place]).squeeze()
                return []

            run_tasks([partial(fill, place) for place in range(len(pairs))])
        return np.array([outputs[place] for place in range(len(pairs))], np.float32)

    def _check_vocabulary(self, queries: Sequence[str], texts: Sequence[str]) -> None:
        samples = (" ".join(text[:_SAMPLED_CHARACTERS] for text in own[:_SAMPLED_TEXTS]) for own in (queries, texts))
        if not all(map(self.model.tokenizer.can_read, samples)):
            advice = f" Use a multilingual model, such as {DEFAULT_RERANKER}." * (self.name != DEFAULT_RERANKER)
            message = f"The vocabulary of {self.name} cannot read this text, so its scores mean little.{advice}"
            warnings.warn(message, ChurimWarning, 5)


def _start(model: CrossEncoder, reading: Reading) -> Sequence[Task]:
    first, *others = reading.start()
    return [partial(_look, model, reading, own) for own in [first, *others]] if others else _look(model, reading, first)


def _look(model: CrossEncoder, reading: Reading, look: Look) -> Sequence[Task]:
    logit = model.logit(reading.query.ids, reading.ids(look), hasty=look.is_skim)
    return [partial(_look, model, reading, own) for own in reading.record(look, logit)]


def _read_in_batches(
    model: TorchEncoder, query: Query, readings: Iterable[Reading], deadline: float | None, cancel: Event | None
) -> None:
    """All the first looks, and then all that they led to."""
    waiting = [(reading, look) for reading in readings for look in reading.start()]
    while waiting:
        current, waiting = waiting, []
        lengths = [len(query.ids) + model.tokenizer.pair_overhead + len(look.positions) for _, look in current]
        for batch in model.batches(lengths, keep_order=deadline is not None):
            if (cancel and cancel.is_set()) or (deadline is not None and time.monotonic() >= deadline):
                return
            looks = [current[place] for place in batch]
            logits = model.logits([(query.text, reading.text(look)) for reading, look in looks])
            for (reading, look), logit in zip(looks, logits, strict=True):
                waiting += [(reading, own) for own in reading.record(look, logit)]
