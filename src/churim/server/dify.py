"""Dify's External Knowledge API."""

from threading import Event
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from churim.core.errors import InputError
from churim.core.places import in_place
from churim.core.records import Hit
from churim.pipeline import Pipeline
from churim.server.bodies import FilterValue, JsonReply, Query, scores_or_ranks
from churim.server.keys import intersect_filters
from churim.server.services import CurrentCaller, SharedServices

router = APIRouter(tags=["dify"])

_UNSUPPORTED = "metadata_condition: a condition takes one name, and `or` joins values of one name only"


class Condition(BaseModel):
    """A metadata field, and the value or values that it must have."""

    name: str | list[str]
    comparison_operator: Literal["is", "=", "in"]
    value: FilterValue | list[FilterValue]


class Conditions(BaseModel):
    """A metadata filter. One that a search cannot express is refused, since ignoring it would widen the search."""

    logical_operator: Literal["and", "or"] | None = "and"
    conditions: list[Condition] | None = Field(default=None, max_length=100)


class RetrievalSetting(BaseModel):
    """The most records, and their least score."""

    top_k: int = Field(default=5, ge=0, le=1000)
    score_threshold: float | None = Field(default=0, ge=0, le=1)


class RetrievalBody(BaseModel):
    """A server has one index, so any `knowledge_id` means it. Dify checks a new connection with an empty body."""

    knowledge_id: str = ""
    query: Query = ""
    retrieval_setting: RetrievalSetting = RetrievalSetting()
    metadata_condition: Conditions | None = None


class Record(BaseModel):
    """A hit, as Dify reads it."""

    content: str
    score: float
    title: str
    metadata: dict[str, Any]


class RetrievalReply(BaseModel):
    """The hits, best first."""

    records: list[Record]


@router.post("/retrieval", response_model=RetrievalReply)
async def retrieval(
    request: Request, services: SharedServices, caller: CurrentCaller, body: RetrievalBody | None = None
) -> JsonReply:
    """Searches with the key's groups."""
    body = body or RetrievalBody()
    setting = body.retrieval_setting
    asker = caller.asker(where=_filter(body.metadata_condition or Conditions()))

    def work(pipeline: Pipeline, cancel: Event) -> JsonReply:
        cutoff = pipeline.settings.cutoff.with_changes(min_score=setting.score_threshold or None)
        hits = pipeline.search(body.query, setting.top_k, **asker, cutoff=cutoff, cancel=cancel).hits
        scores = scores_or_ranks([hit.score for hit in hits])
        return JsonReply({"records": [_record(hit, score) for hit, score in zip(hits, scores, strict=True)]})

    return await services.run_search(request, work, setting.top_k)


def _record(hit: Hit, score: float) -> dict[str, Any]:
    metadata = {**hit.metadata, "document_id": hit.id}
    if hit.page:
        metadata["page"] = hit.page
    if hit.section:
        metadata["section"] = " > ".join(hit.section)
    # Dify shows its LLM the content alone, so that holds the passage's place too.
    return {"content": in_place(hit), "score": score, "title": hit.title or hit.id, "metadata": metadata}


def _filter(conditions: Conditions) -> dict[str, Any]:
    where: dict[str, Any] = {}
    for condition in conditions.conditions or ():
        name = _field_name(condition)
        if conditions.logical_operator != "or":
            where = intersect_filters(where, {name: _values(condition)})
        elif where and name not in where:
            raise InputError(_UNSUPPORTED)
        else:
            where.setdefault(name, []).extend(_values(condition))
    return where


def _field_name(condition: Condition) -> str:
    if isinstance(condition.name, str):
        return condition.name
    if len(condition.name) != 1:
        raise InputError(_UNSUPPORTED)
    return condition.name[0]


def _values(condition: Condition) -> list[FilterValue]:
    if isinstance(condition.value, list):
        return condition.value
    if condition.comparison_operator == "in" and isinstance(condition.value, str):
        return [part.strip() for part in condition.value.split(",")]
    return [condition.value]
