"""The rerank routes, in the dialects of Cohere, Jina, Voyage and text-embeddings-inference (TEI).

The body tells the dialect, not the path. As in every module of routes, a route's docstring is its OpenAPI description.
"""

import uuid
from collections.abc import Sequence
from threading import Event
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from churim.core.errors import InputError
from churim.core.records import Passage
from churim.protocols import ScoreResult
from churim.rerank.reranker import MAX_CHARACTERS
from churim.server.bodies import MAX_DOCUMENTS, JsonReply, Query, scores_or_ranks
from churim.server.errors import Refused
from churim.server.services import SharedServices
from churim.text.excerpts import opening

router = APIRouter(tags=["rerank"])

_CHUNK_TOKENS = 512
_QUERY_TOKENS = 16  # a usual query, which the model reads again with each document
_Count = Annotated[int | None, Field(ge=0, le=1 << 31)]
_Ranking = Sequence[tuple[int, float]]  # each document's position in the request and its score, best first


class RerankBody(BaseModel):
    """Cohere, Jina and Voyage send `documents`, and text-embeddings-inference `texts`. Other fields are ignored."""

    query: Query
    documents: Annotated[list[str | dict[str, Any]], Field(max_length=MAX_DOCUMENTS)] | str | None = None
    texts: list[str] | None = Field(default=None, max_length=MAX_DOCUMENTS)
    top_n: _Count = None
    top_k: _Count = None
    rank_fields: list[str] | None = Field(default=None, max_length=100)
    max_tokens_per_doc: _Count = None
    max_chunks_per_doc: _Count = None
    return_documents: bool | None = None
    return_text: bool | None = None
    raw_scores: bool | None = None


class TeiResult(BaseModel):
    """One of the `texts`, with its score."""

    index: int
    score: float
    text: str | None = None


class Result(BaseModel):
    """One of the `documents`, with its score."""

    index: int
    relevance_score: float
    document: dict[str, Any] | str | None = None


class RerankReply(BaseModel):
    """The reply to `documents`. Cohere and Jina read `results`, and Voyage reads `data`."""

    id: str
    model: str
    object: str
    results: list[Result]
    data: list[Result]
    usage: dict[str, int]
    meta: dict[str, Any]


@router.post("/v2/rerank", response_model=RerankReply | list[TeiResult])
@router.post("/v1/rerank", response_model=RerankReply | list[TeiResult])
@router.post("/rerank", response_model=RerankReply | list[TeiResult])
async def rerank(body: RerankBody, request: Request, services: SharedServices) -> JsonReply:
    """Orders the documents, best first. Nothing is dropped unless `top_n` or `top_k` asks for it."""
    reranker = services.reranker
    if reranker is None:
        raise Refused(404, "This server was started with --no-rerank.")
    documents = _documents(body)
    texts = [_text(document, position, body) for position, document in enumerate(documents)]
    token_limit = body.max_tokens_per_doc or _CHUNK_TOKENS * (body.max_chunks_per_doc or 0)

    def work(cancel: Event) -> JsonReply:
        read_texts = [opening(text, token_limit) for text in texts] if token_limit else texts
        passages = [Passage(str(position), text) for position, text in enumerate(read_texts)]
        wanted = body.top_n or body.top_k or None
        candidates, scored = reranker.ranking(body.query, passages, cancel=cancel, wanted=wanted)
        candidates = candidates[:wanted]
        positions = [int(candidate.passage.id) for candidate in candidates]
        scores = scores_or_ranks([candidate.logit if body.raw_scores else candidate.score for candidate in candidates])
        ranking = list(zip(positions, scores, strict=True))
        if body.texts is not None:
            return JsonReply(_tei_results(body, ranking, texts))
        return JsonReply(_results(body, ranking, documents, texts) | _details(reranker.name, scored))

    tokens = services.queue.count_tokens(texts)
    if token_limit:
        tokens = min(tokens, token_limit * len(texts))
    return await services.queue.run(request, tokens + _QUERY_TOKENS * len(texts), work)


def _documents(body: RerankBody) -> Sequence[str | dict[str, Any]]:
    if body.texts == []:
        raise Refused(400, "texts: the list is empty")  # as text-embeddings-inference answers
    documents = body.texts or body.documents
    if documents is None:
        raise InputError("documents: send a list of documents, or of texts")
    return [documents] if isinstance(documents, str) else documents


def _text(document: str | dict[str, Any], position: int, body: RerankBody) -> str:
    if isinstance(document, dict):
        fields = dict.fromkeys(body.rank_fields or ["text"])
        parts = [str(document[name]) for name in fields if document.get(name) is not None]
        if not parts:
            raise InputError(f"documents.{position}: it has no field {' or '.join(fields)}")
        document = "\n".join(parts)
    if len(document) > MAX_CHARACTERS:
        list_name = "documents" if body.texts is None else "texts"
        raise InputError(f"{list_name}.{position}: it has more than {MAX_CHARACTERS:,} characters")
    return document


def _tei_results(body: RerankBody, ranking: _Ranking, texts: Sequence[str]) -> list[dict[str, Any]]:
    results = []
    for position, score in ranking:
        result: dict[str, Any] = {"index": position, "score": score}
        if body.return_text:
            result["text"] = texts[position]
        results.append(result)
    return results


def _results(
    body: RerankBody, ranking: _Ranking, documents: Sequence[str | dict[str, Any]], texts: Sequence[str]
) -> dict[str, Any]:
    """Cohere and Jina want a returned document as a record, and Voyage wants it as a string."""
    with_records = []
    with_strings = []
    for position, score in ranking:
        result: dict[str, Any] = {"index": position, "relevance_score": score}
        if body.return_documents:
            document = documents[position]
            fields = document if isinstance(document, dict) else {}
            with_records.append(result | {"document": {"text": texts[position]} | fields})
            with_strings.append(result | {"document": texts[position]})
        else:
            with_records.append(result)
            with_strings.append(result)
    return {"results": with_records, "data": with_strings}


def _details(model: str, scored: ScoreResult) -> dict[str, Any]:
    return {
        "id": uuid.uuid4().hex,
        "model": model,
        "object": "list",
        "usage": {"total_tokens": scored.tokens, "prompt_tokens": scored.tokens},
        "meta": {"api_version": {"version": "2"}, "billed_units": {"search_units": 1}, "warnings": scored.notes},
    }
