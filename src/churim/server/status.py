"""Routes about the server itself."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from churim.rerank.reranker import MAX_CHARACTERS
from churim.server.services import Served
from churim.server.wire import MAX_DOCUMENTS

router = APIRouter(tags=["status"])


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/info")
async def info(services: Served) -> dict[str, Any]:
    """In the shape of text-embeddings-inference's."""
    name, settings = services.reranker.name if services.reranker else None, services.config.settings
    return {
        "model_id": name,
        "served_model_name": name,
        "model_sha": services.reranker.identity if services.reranker else None,
        "model_dtype": settings.precision,
        "model_type": {"reranker": {"id2label": {"0": "LABEL_0"}, "label2id": {"LABEL_0": 0}}},
        "effort": settings.effort,
        "max_concurrent_requests": services.queue.most_requests,
        "max_input_length": MAX_CHARACTERS // 5,
        "max_batch_tokens": services.queue.capacity,
        "max_client_batch_size": MAX_DOCUMENTS,
        "auto_truncate": True,
        "version": version("churim"),
    }


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST)
