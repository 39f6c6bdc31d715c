"""Another server's rerank endpoint as a scorer."""

import math
import os
import statistics
import time
from collections.abc import Sequence
from functools import cached_property
from threading import Event
from typing import Any

from churim.core.cache import digest
from churim.core.endpoint import Endpoint
from churim.core.errors import ModelError, Unavailable
from churim.core.places import in_place
from churim.core.records import Document, Judgement, LogitScale
from churim.core.unicode import repair
from churim.protocols import ScoreResult
from churim.runtime.samples import SAMPLES

# What those servers take in one request by default.
_TEI_BATCH = 32
_COHERE_BATCH = 1000
_EDGE = 1e-12  # keeps the log-odds of 0 and 1 finite
_MEASURING_SECONDS = 5
_QUOTED_WORDS = 12


class RemoteScorer:
    """Scores by an endpoint in the dialect of Cohere or of text-embeddings-inference.

    Most servers of Cohere's dialect return probabilities, and some logits. The first reply settles which, for good.
    """

    order_only = False

    def __init__(self, url: str, *, tei: bool = False, logits: bool = False, timeout: float = 60) -> None:
        """Makes no call yet. The key is taken from `CHURIM_RERANK_API_KEY`.

        Args:
            url: The route itself. `#name` after it is sent as the model.
            tei: Whether it speaks the dialect of text-embeddings-inference.
            logits: Whether it is known to return logits.
            timeout: Seconds for one call.
        """
        address, _, self._model = url.partition("#")
        key = os.environ.get("CHURIM_RERANK_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._endpoint = Endpoint(address, headers, timeout, ModelError)
        self._tei = tei
        self._gives_logits: bool | None = True if tei or logits else None
        self.name = f"{self._endpoint.name} {self._model}".strip()
        self.identity = digest(self.name, "logits" if logits else tei)

    @property
    def scale(self) -> LogitScale | None:
        """The server's usual logits, from one call with the built-in samples. `None` while it is out of reach."""
        try:
            return self._measured_scale
        except Unavailable:
            return None

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        """Sends the candidates in batches. A failure is an error, unless the deadline caused it.

        Args:
            query: The question.
            candidates: The most urgent first.
            deadline: When to stop, on the clock of `time.monotonic`.
            cancel: Is set when nobody waits for the result any more.
        """
        texts = [repair(in_place(candidate)) for candidate in candidates]
        batch_size = _TEI_BATCH if self._tei else _COHERE_BATCH
        scores: list[float] = []
        calls = 0
        while len(scores) < len(texts) and not (cancel and cancel.is_set()):
            calls += 1
            try:
                scores += self._request(query, texts[len(scores) : len(scores) + batch_size], deadline)
            except Unavailable:
                if deadline is None or time.monotonic() < deadline:
                    raise
                break
        notes = []
        if not self._gives_logits and not _are_probabilities(scores):
            notes.append(f"{self.name} seems to return logits, unlike at first. If so, name it as logits:URL.")
        judgements: list[Judgement | None] = [Judgement(self._to_logit(score)) for score in scores]
        judgements += [None] * (len(texts) - len(scores))
        return ScoreResult(judgements, notes, calls)

    @cached_property
    def _measured_scale(self) -> LogitScale | None:
        quoted, *unrelated = [answer for _, answer in SAMPLES]
        query = " ".join(quoted.split()[:_QUOTED_WORDS])
        try:
            scores = self._request(query, [quoted, *unrelated], time.monotonic() + _MEASURING_SECONDS)
        except ModelError:  # scoring will say what is wrong, if it is affected too
            return None
        certain, *others = [self._to_logit(score) for score in scores]
        scale = LogitScale(statistics.median(others), certain)
        return scale if scale.width > 0 else None

    def _request(self, query: str, texts: list[str], deadline: float | None) -> list[float]:
        body: dict[str, Any] = {"query": query}
        if self._tei:
            body |= {"texts": texts, "raw_scores": True, "truncate": True}
        else:
            body["documents"] = texts
        if self._model:
            body["model"] = self._model
        reply = self._endpoint.post(body, deadline)
        try:
            results = reply if isinstance(reply, list) else reply.get("results") or reply["data"]
            by_index = {item["index"]: float(item.get("relevance_score", item.get("score"))) for item in results}
            scores = [by_index[place] for place in range(len(texts))]
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"{self.name} did not return one score for each of {len(texts)} texts.") from error
        if self._gives_logits is None:
            self._gives_logits = not _are_probabilities(scores)
        return scores

    def _to_logit(self, score: float) -> float:
        if self._gives_logits:
            return score
        probability = min(max(score, 0), 1)
        excess = score - probability  # keeps the order of scores that are no probabilities after all
        return math.log((probability + _EDGE) / (1 - probability + _EDGE)) + excess


def _are_probabilities(scores: Sequence[float]) -> bool:
    return all(0 <= score <= 1 for score in scores)
