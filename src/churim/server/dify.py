"""Dify's External Knowledge API."""

from threading import Event
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from churim.core.errors import InputError
from churim.pipeline import Pipeline
from churim.server.keys import both
from churim.server.search import Value
from churim.server.services import Calling, Served
from churim.server.wire import Json, Query, rank_scores

router = APIRouter(tags=["dify"])


class Condition(BaseModel):
    name: str | list[str]
    comparison_operator: Literal["is", "=", "in"]
    value: Value | list[Value]


class Conditions(BaseModel):
    logical_operator: Literal["and", "or"] | None = "and"
    conditions: list[Condition] | None = Field(default=None, max_length=100)


class RetrievalSetting(BaseModel):
    top_k: int = Field(default=5, ge=0, le=1000)
    score_threshold: float | None = Field(default=0, ge=0, le=1)


class RetrievalBody(BaseModel):
    """A server has one index, so any `knowledge_id` means it. Dify checks a new connection with an empty body."""

    knowledge_id: str = ""
    query: Query = ""
    retrieval_setting: RetrievalSetting = RetrievalSetting()
    metadata_condition: Conditions | None = None


class Record(BaseModel):
    content: str
    score: float
    title: str
    metadata: dict[str, Any]


class RetrievalReply(BaseModel):
    records: list[Record]


@router.post("/retrieval", response_model=RetrievalReply)
async def retrieval(request: Request, services: Served, caller: Calling, body: RetrievalBody | None = None) -> Json:
    """Searches with the key's groups."""
    body = body or RetrievalBody()
    setting, asker = body.retrieval_setting, caller.asking(where=_where(body.metadata_condition))

    def work(pipeline: Pipeline, cancel: Event) -> Json:
        cutoff = pipeline.settings.cutoff.with_changes(min_score=setting.score_threshold or None)
        hits = pipeline.search(body.query, setting.top_k, **asker, cutoff=cutoff, cancel=cancel).hits
        records = [
            {"content": hit.text, "score": score, "title": hit.title or hit.id}
            | {"metadata": {**hit.metadata, "document_id": hit.id} | ({"page": hit.page} if hit.page else {})}
            for hit, score in zip(hits, rank_scores([hit.score for hit in hits]), strict=True)
        ]
        return Json({"records": records})

    return await services.searching(request, None, work)


def _where(given: Conditions | None) -> dict[str, Any]:
    """What cannot be expressed is refused, since passing it over would widen the search."""
    where: dict[str, Any] = {}
    for condition in (given.conditions or ()) if given else ():
        names, values = ([own] if not isinstance(own, list) else own for own in (condition.name, condition.value))
        if condition.comparison_operator == "in" and isinstance(condition.value, str):
            values = [part.strip() for part in condition.value.split(",")]
        either = given and given.logical_operator == "or"
        if len(names) != 1 or (either and set(where) - {names[0]}):
            raise InputError("metadata_condition: a condition takes one name, and `or` joins values of one name only")
        name = str(names[0])
        where = {name: [*where.get(name, ()), *values]} if either else both(where, {name: values})
    return where
