"""The rerank routes. The body, not the path, tells the dialect, and every document gets a result."""

import uuid
from threading import Event
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from churim.core.errors import InputError
from churim.core.records import Passage
from churim.rerank.reranker import MAX_CHARACTERS, Reranker
from churim.server.errors import Refused
from churim.server.services import Served
from churim.server.wire import MAX_DOCUMENTS, Json, Query, rank_scores
from churim.text.focus import opening

router = APIRouter(tags=["rerank"])

_CHUNK_TOKENS = 512
_BYTES_A_TOKEN = 4  # near enough for admission, in Korean and English alike
Count = Annotated[int | None, Field(ge=0, le=1 << 31)]


class RerankBody(BaseModel):
    """Cohere, Jina and Voyage send `documents`, and text-embeddings-inference `texts`. Other fields are ignored."""

    query: Query
    documents: Annotated[list[str | dict[str, Any]], Field(max_length=MAX_DOCUMENTS)] | str | None = None
    texts: list[str] | None = Field(default=None, max_length=MAX_DOCUMENTS)
    top_n: Count = None
    top_k: Count = None
    rank_fields: list[str] | None = Field(default=None, max_length=100)
    max_tokens_per_doc: Count = None
    max_chunks_per_doc: Count = None
    return_documents: bool | None = None
    return_text: bool | None = None
    raw_scores: bool | None = None


class TeiResult(BaseModel):
    index: int
    score: float
    text: str | None = None


class Result(BaseModel):
    index: int
    relevance_score: float
    document: dict[str, Any] | str | None = None


class RerankReply(BaseModel):
    id: str
    model: str
    object: str
    results: list[Result]
    data: list[Result]
    usage: dict[str, int]
    meta: dict[str, Any]


async def rerank(body: RerankBody, request: Request, services: Served) -> Json:
    """Orders the documents, best first. Nothing is dropped unless `top_n` or `top_k` asks for it."""
    if (reranker := services.reranker) is None:
        raise Refused(404, "This server was started with --no-rerank.")
    if body.texts == []:
        raise Refused(400, "texts: the list is empty")
    tokens = len(await request.body()) // _BYTES_A_TOKEN
    return await services.queue.run(request, tokens, lambda cancel: _answer(reranker, body, cancel))


for path in ("/rerank", "/v1/rerank", "/v2/rerank"):
    router.post(path, response_model=RerankReply | list[TeiResult])(rerank)


def _answer(reranker: Reranker, body: RerankBody, cancel: Event) -> Json:
    if (given := body.documents if body.texts is None else body.texts) is None:
        raise InputError("documents: send a list of documents, or of texts")
    documents = [given] if isinstance(given, str) else given
    texts = [_text(document, place, body) for place, document in enumerate(documents)]
    limit = body.max_tokens_per_doc or _CHUNK_TOKENS * (body.max_chunks_per_doc or 0)
    passages = [Passage(str(place), opening(text, limit) if limit else text) for place, text in enumerate(texts)]
    ranking, scored = reranker.ranking(body.query, passages, cancel=cancel)
    scores = rank_scores([own.logit if body.raw_scores else own.score for own in ranking])
    kept = [(int(own.passage.id), score) for own, score in zip(ranking, scores, strict=True)][
        : body.top_n or body.top_k or None
    ]
    if body.texts is not None:
        return Json(
            [{"index": n, "score": score} | ({"text": texts[n]} if body.return_text else {}) for n, score in kept]
        )
    results: list[dict[str, Any]] = [{"index": n, "relevance_score": score} for n, score in kept]
    data = [own | {"document": texts[own["index"]]} for own in results] if body.return_documents else results
    if body.return_documents:
        for own, (n, _) in zip(results, kept, strict=True):
            own["document"] = {"text": texts[n]} | (fields if isinstance(fields := documents[n], dict) else {})
    usage = {"total_tokens": scored.tokens, "prompt_tokens": scored.tokens}
    meta = {"api_version": {"version": "2"}, "billed_units": {"search_units": 1}, "warnings": scored.notes}
    head = {"id": uuid.uuid4().hex, "model": reranker.name, "object": "list"}
    return Json(head | {"results": results, "data": data, "usage": usage, "meta": meta})


def _text(document: str | dict[str, Any], place: int, body: RerankBody) -> str:
    if isinstance(document, dict):
        fields = body.rank_fields or ["text"]
        if not (parts := [str(document[name]) for name in fields if document.get(name) is not None]):
            raise InputError(f"documents.{place}: it has no field {' or '.join(fields)}")
        document = "\n".join(parts)
    if len(document) > MAX_CHARACTERS:
        name = "documents" if body.texts is None else "texts"
        raise InputError(f"{name}.{place}: it has more than {MAX_CHARACTERS:,} characters")
    return document
