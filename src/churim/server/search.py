"""The routes that run the pipeline: search, ask and the inspection page."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import date
from itertools import chain, islice
from threading import Event
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import BaseModel, Field

from churim.answer.answering import Answer, Citation
from churim.core.cutoff import Cutoff
from churim.core.errors import ChurimError
from churim.core.records import Hit
from churim.core.trace import Trace
from churim.core.unicode import repair
from churim.pipeline import Pipeline
from churim.report.pages import inspection_page, inspection_result
from churim.server.bodies import FilterValue, JsonReply, Query, StrictBody
from churim.server.errors import Refused, describe_error
from churim.server.keys import Caller
from churim.server.services import CurrentCaller, SharedServices

router = APIRouter(tags=["pipeline"])

# The page shows restricted text, so a browser may neither keep it nor put it inside another site's page.
_PAGE_HEADERS = {"Cache-Control": "no-store", "Content-Security-Policy": "frame-ancestors 'none'"}


class SearchBody(StrictBody):
    """Only a gateway's key may give `groups` and `as_of`. What is left out is as the server was started."""

    query: Query
    top_k: int | None = Field(default=None, ge=0, le=1000)
    pool: int | None = Field(default=None, ge=1, le=1000)
    auto_cut: bool | None = None
    cutoff: Cutoff | None = None
    budget_ms: float | None = Field(default=None, ge=0, le=3_600_000)
    where: dict[str, FilterValue | list[FilterValue]] | None = Field(default=None, max_length=100)
    groups: list[str] | None = Field(default=None, max_length=10_000)
    as_of: date | None = None
    trace: bool = False


class AskBody(SearchBody):
    """A search, and whether its answer comes as server-sent events."""

    stream: bool = False


class SearchReply(BaseModel):
    """The hits, best first. `trace` is there if the request asked for it."""

    request_id: str
    hits: list[Hit]
    notes: list[str]
    trace: dict[str, Any] | None = None


class AskReply(SearchReply):
    """The answer, and the hits that it was written from. `unknown_citations` are numbers that name no hit."""

    answer: str
    citations: list[Citation]
    unknown_citations: list[int]


@router.post("/search", response_model=SearchReply)
async def search(body: SearchBody, request: Request, services: SharedServices, caller: CurrentCaller) -> JsonReply:
    """Finds the best passages that the caller may see."""
    arguments = _search_arguments(body, caller)

    def work(pipeline: Pipeline, cancel: Event) -> JsonReply:
        result = pipeline.search(body.query, **arguments, cancel=cancel)
        return JsonReply({"hits": [asdict(hit) for hit in result.hits]} | _trace_fields(body, result.trace))

    return await services.run_search(request, work, body.top_k, body.pool)


@router.post("/ask", response_model=AskReply, responses={200: {"content": {"text/event-stream": {}}}})
async def ask(body: AskBody, request: Request, services: SharedServices, caller: CurrentCaller) -> Response:
    """Answers with citations. With `stream`, `text` events carry the pieces, and `done` or `error` ends them."""
    if not services.config.settings.llm_url:
        raise Refused(404, "This server has no LLM. Start it with --llm-url and --llm-model.")
    arguments = _search_arguments(body, caller)

    def work(pipeline: Pipeline, cancel: Event) -> Response:
        answer = pipeline.ask(body.query, **arguments, cancel=cancel)
        if body.stream and not cancel.is_set():
            first_piece = list(islice(answer, 1))  # so that an LLM that fails at once gets its status
            return StreamingResponse(_events(body, answer, first_piece), media_type="text/event-stream")
        pieces = iter(answer)
        while not cancel.is_set() and next(pieces, None) is not None:
            pass
        answer.close()
        return JsonReply(answer.to_dict() | _trace_fields(body, answer.trace))

    return await services.run_search(request, work, body.top_k, body.pool)


@router.get("/", include_in_schema=False)
async def page(services: SharedServices) -> HTMLResponse:
    """Gives the inspection page, which holds no document until its form is sent."""
    config = services.config
    html = inspection_page(config.settings.shown(), needs_key=bool(config.keys), searchable=bool(services.pipeline))
    return HTMLResponse(html, headers=_PAGE_HEADERS)


@router.post("/inspect", include_in_schema=False)
async def inspect(body: SearchBody, request: Request, services: SharedServices, caller: CurrentCaller) -> HTMLResponse:
    """Searches for the inspection page, and gives the part of it that shows the result."""
    arguments = _search_arguments(body, caller)

    def work(pipeline: Pipeline, cancel: Event) -> HTMLResponse:
        trace = pipeline.search(body.query, **arguments, cancel=cancel).trace
        return HTMLResponse(repair(inspection_result(trace)), headers=_PAGE_HEADERS)

    return await services.run_search(request, work, body.top_k, body.pool)


def _search_arguments(body: SearchBody, caller: Caller) -> dict[str, Any]:
    chosen = {"top_k": body.top_k, "pool": body.pool, "cutoff": body.cutoff, "budget_ms": body.budget_ms}
    chosen["auto_cut"] = body.auto_cut
    return chosen | caller.asker(body.groups, body.as_of, body.where)


def _trace_fields(body: SearchBody, trace: Trace) -> dict[str, Any]:
    fields: dict[str, Any] = {"request_id": trace.request_id, "notes": trace.notes}
    if body.trace:
        # The version counts all writes, also those to documents that the caller may not see.
        fields["trace"] = trace.to_dict() | {"index_version": None}
    return fields


def _events(body: AskBody, answer: Answer, first_piece: list[str]) -> Iterator[str]:
    try:
        for piece in chain(first_piece, answer):
            yield _event("text", {"text": piece})
        yield _event("done", answer.to_dict() | _trace_fields(body, answer.trace))
    except ChurimError as error:
        _, error_body = describe_error(error)
        yield _event("error", error_body)
    finally:
        answer.close()


def _event(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data, default=str)}\n\n"
