"""Another server's rerank endpoint as a scorer."""

import math
import os
import time
from collections.abc import Sequence
from threading import Event
from typing import Any

from churim.core.cache import digest
from churim.core.endpoint import Endpoint
from churim.core.errors import ModelError, Unavailable
from churim.core.records import Document, Judgement, titled
from churim.core.unicode import repair
from churim.protocols import ScoreResult

_TEI_BATCH, _COHERE_BATCH = 32, 1000  # what those servers take by default
_EDGE = 1e-12


class Remote:
    """`url` is the route itself, and `#name` after it is sent as the model. The key is `CHURIM_RERANK_API_KEY`."""

    order_only = False

    def __init__(self, url: str, *, tei: bool = False, timeout: float = 60) -> None:
        address, _, self._model = url.partition("#")
        key = os.environ.get("CHURIM_RERANK_API_KEY")
        self._endpoint = Endpoint(address, {"Authorization": f"Bearer {key}"} if key else {}, timeout, ModelError)
        self._tei = self._gives_logits = tei
        self.name = f"{self._endpoint.name} {self._model}".strip()
        self.identity = digest(self.name, tei)

    def score(
        self, query: str, candidates: Sequence[Document], deadline: float | None = None, cancel: Event | None = None
    ) -> ScoreResult:
        texts = [repair(titled(candidate.title, candidate.text)) for candidate in candidates]
        size, scores, calls = _TEI_BATCH if self._tei else _COHERE_BATCH, list[float](), 0
        while len(scores) < len(texts) and not (cancel and cancel.is_set()):
            calls += 1
            try:
                scores += self._scores(query, texts[len(scores) : len(scores) + size], deadline)
            except Unavailable:
                if deadline is None or time.monotonic() < deadline:
                    raise
                break
        # Some servers of Cohere's dialect return logits, which the first value outside 0..1 gives away.
        self._gives_logits = self._gives_logits or not all(0 <= score <= 1 for score in scores)
        logits = scores if self._gives_logits else [math.log((own + _EDGE) / (1 - own + _EDGE)) for own in scores]
        return ScoreResult([*map(Judgement, logits), *[None] * (len(texts) - len(scores))], calls=calls)

    def _scores(self, query: str, texts: list[str], deadline: float | None) -> list[float]:
        body: dict[str, Any] = (
            {"texts": texts, "raw_scores": True, "truncate": True} if self._tei else {"documents": texts}
        )
        reply = self._endpoint.post(body | {"query": query} | ({"model": self._model} if self._model else {}), deadline)
        try:
            results = reply if isinstance(reply, list) else reply.get("results") or reply["data"]
            scores = {own["index"]: float(own.get("relevance_score", own.get("score"))) for own in results}
            return [scores[place] for place in range(len(texts))]
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"{self.name} did not return one score for each of {len(texts)} texts.") from error
