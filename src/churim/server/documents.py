"""Adding and deleting documents, for an administrator's key."""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from churim.core.errors import VersionTie, error_location
from churim.documents.records import from_record
from churim.server.errors import Refused
from churim.server.services import Calling, Served
from churim.server.wire import MAX_DOCUMENTS, Body, Json

if TYPE_CHECKING:
    from churim.index.store import Index


async def _writable(services: Served, caller: Calling) -> "Index":
    if not caller.admin:
        raise Refused(403, "Only an administrator's API key may write.")
    if services.index is None:
        raise Refused(404, "This server has no index. Start it with --index.")
    return services.index


router = APIRouter(tags=["documents"])
Writable = Annotated[Any, Depends(_writable)]


class NewDocument(Body):
    """Without `allow`, it takes the index's rule for its id, else its stored copy's groups, else it is public."""

    id: str = Field(min_length=1)
    text: str
    title: str = ""
    metadata: dict[str, Any] = Field(default_factory=dict)
    allow: list[str] | Literal["public"] | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    series: str | None = None


class AddBody(Body):
    documents: list[NewDocument] = Field(max_length=MAX_DOCUMENTS)


class AddReply(BaseModel):
    written: int


@router.post("/documents", response_model=AddReply)
async def add(body: AddBody, request: Request, services: Served, index: Writable) -> Json:
    """Adds or replaces the documents, all or none."""

    def work(_: object) -> Json:
        documents = []
        for place, own in enumerate(body.documents):
            with error_location(f"documents.{place}"):
                documents.append(from_record(own.model_dump(exclude_none=True), own.id))
        try:
            index.add(documents)
        except VersionTie as error:  # its message names the other version, which the caller may not be allowed to see
            raise Refused(409, f"The series of {error.document_id!r} has another version of that valid_from.") from None
        return Json({"written": len(documents)})

    return await services.queue.run(request, sum(len(own.text) for own in body.documents) // 2, work)


@router.delete("/documents/{id:path}", status_code=204)
async def delete(id: str, request: Request, services: Served, index: Writable) -> Response:
    """The reply is the same whether or not the document was there."""
    await services.queue.run(request, 0, lambda _: index.delete([id]))
    return Response(status_code=204)
