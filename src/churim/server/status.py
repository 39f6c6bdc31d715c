"""The routes about the server itself, and its Prometheus metrics."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from churim import __version__
from churim.rerank.reranker import MAX_CHARACTERS
from churim.server.bodies import MAX_DOCUMENTS
from churim.server.queue import Queue
from churim.server.services import SharedServices

router = APIRouter(tags=["status"])

_CHARACTERS_A_TOKEN = 5


class Metrics:
    """The server's metrics. They need no key, so none counts or names documents.

    Args:
        queue: Its load is one of them.
    """

    def __init__(self, queue: Queue) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        queued = Gauge("churim_queue_tokens", "Tokens of the admitted requests.", registry=self.registry)
        queued.set_function(lambda: queue.load)
        self._requests = Counter("churim_requests", "Finished requests.", ["route", "status"], registry=self.registry)
        self._seconds = Histogram("churim_request_seconds", "Time to answer.", ["route"], registry=self.registry)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        """Records a finished request.

        Args:
            route: The pattern of its path.
            status: The reply's status.
            seconds: How long it took. Only successes are timed.
        """
        self._requests.labels(route, status).inc()
        if status < 400:
            self._seconds.labels(route).observe(seconds)


@router.get("/health")
async def health() -> dict[str, str]:
    """Answers as long as the server is alive, also under load."""
    return {"status": "ok"}


@router.get("/info")
async def info(services: SharedServices) -> dict[str, Any]:
    """Describes the model and the limits, in the shape that text-embeddings-inference uses."""
    reranker = services.reranker
    settings = services.config.settings
    name = reranker.name if reranker else None
    return {
        "model_id": name,
        "served_model_name": name,
        "model_sha": reranker.identity if reranker else None,
        "model_dtype": settings.precision,
        "model_type": {"reranker": {"id2label": {"0": "LABEL_0"}, "label2id": {"LABEL_0": 0}}},
        "effort": settings.effort,
        "max_concurrent_requests": services.queue.most_requests,
        "max_input_length": MAX_CHARACTERS // _CHARACTERS_A_TOKEN,
        "max_batch_tokens": services.queue.capacity,
        "max_client_batch_size": MAX_DOCUMENTS,
        "auto_truncate": True,
        "version": __version__,
    }


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """Gives the metrics in Prometheus's text format."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
