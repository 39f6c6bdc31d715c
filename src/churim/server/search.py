"""The pipeline's routes: search and ask."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import date
from itertools import chain, islice
from threading import Event
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from churim.answer.answering import Answer, Citation
from churim.core.cutoff import Cutoff
from churim.core.errors import ChurimError
from churim.core.records import Hit
from churim.core.trace import Trace
from churim.pipeline import Pipeline
from churim.server.errors import Refused, failure_body
from churim.server.keys import Caller
from churim.server.services import Calling, Served
from churim.server.wire import Body, Json, Query

router = APIRouter(tags=["pipeline"])

Value = str | int | float | bool


class SearchBody(Body):
    """Only a gateway's key may give `groups` and `as_of`. What is left out is as the server was started."""

    query: Query
    top_k: int | None = Field(default=None, ge=0, le=1000)
    pool: int | None = Field(default=None, ge=1, le=1000)
    cutoff: Cutoff | None = None
    budget_ms: float | None = Field(default=None, ge=0, le=3_600_000)
    where: dict[str, Value | list[Value]] | None = Field(default=None, max_length=100)
    groups: list[str] | None = Field(default=None, max_length=10_000)
    as_of: date | None = None
    trace: bool = False

    def arguments(self, caller: Caller) -> dict[str, Any]:
        chosen = {name: getattr(self, name) for name in ("top_k", "pool", "cutoff", "budget_ms")}
        return chosen | caller.asking(self.groups, self.as_of, self.where)

    def about(self, trace: Trace) -> dict[str, Any]:
        # The version counts writes, to documents that the caller may not see too.
        shown = {"trace": trace.to_dict() | {"index_version": None}} if self.trace else {}
        return {"request_id": trace.request_id, "notes": trace.notes, **shown}


class AskBody(SearchBody):
    stream: bool = False


class SearchReply(BaseModel):
    request_id: str
    hits: list[Hit]
    notes: list[str]
    trace: dict[str, Any] | None = None


class AskReply(SearchReply):
    answer: str
    citations: list[Citation]
    unknown_citations: list[int]


@router.post("/search", response_model=SearchReply)
async def search(body: SearchBody, request: Request, services: Served, caller: Calling) -> Json:
    """The best passages that the caller may see."""
    arguments = body.arguments(caller)

    def work(pipeline: Pipeline, cancel: Event) -> Json:
        result = pipeline.search(body.query, **arguments, cancel=cancel)
        return Json({"hits": list(map(asdict, result.hits)), **body.about(result.trace)})

    return await services.searching(request, body.pool, work)


@router.post("/ask", response_model=AskReply, responses={200: {"content": {"text/event-stream": {}}}})
async def ask(body: AskBody, request: Request, services: Served, caller: Calling) -> Response:
    """An answer with citations. With `stream`, `text` events carry its pieces, and `done` or `error` ends them."""
    if not services.config.settings.llm_url:
        raise Refused(404, "This server has no LLM. Start it with --llm-url and --llm-model.")
    arguments = body.arguments(caller)

    def work(pipeline: Pipeline, cancel: Event) -> Response:
        answer = pipeline.ask(body.query, **arguments, cancel=cancel)
        if body.stream and not cancel.is_set():
            first = list(islice(answer, 1))  # so that an LLM that fails at once gets its status
            return StreamingResponse(_events(body, answer, first), media_type="text/event-stream")
        pieces = iter(answer)
        while not cancel.is_set() and next(pieces, None) is not None:
            pass
        answer.close()
        return Json(answer.to_dict() | body.about(answer.trace))

    return await services.searching(request, body.pool, work)


def _events(body: AskBody, answer: Answer, first: list[str]) -> Iterator[str]:
    def event(name: str, data: object) -> str:
        return f"event: {name}\ndata: {json.dumps(data, default=str)}\n\n"

    try:
        for piece in chain(first, answer):
            yield event("text", {"text": piece})
        yield event("done", answer.to_dict() | body.about(answer.trace))
    except ChurimError as error:
        yield event("error", failure_body(error)[1])
    finally:
        answer.close()
