"""The routes that add and delete documents, for an administrator's key."""

from datetime import date
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from churim.core.errors import VersionTie, error_location
from churim.documents.records import from_record
from churim.server.bodies import MAX_DOCUMENTS, JsonReply, StrictBody
from churim.server.errors import Refused
from churim.server.services import CurrentCaller, SharedServices

if TYPE_CHECKING:
    from churim.index.store import Index

router = APIRouter(tags=["documents"])


async def _writable_index(services: SharedServices, caller: CurrentCaller) -> "Index":
    if not caller.admin:
        raise Refused(403, "Only an administrator's API key may write.")
    if services.index is None:
        raise Refused(404, "This server has no index. Start it with --index.")
    return services.index


# Not typed as `Index`, so that a server that only reranks never imports LanceDB.
_WritableIndex = Annotated[Any, Depends(_writable_index)]


class NewDocument(StrictBody):
    """Without `allow`, it takes the index's rule for its id, else its stored copy's groups, else it is public."""

    id: str = Field(min_length=1)
    text: str
    title: str = ""
    metadata: dict[str, Any] = Field(default_factory=dict)
    allow: list[str] | Literal["public"] | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    series: str | None = None


class AddBody(StrictBody):
    """The documents to add. One with a stored id replaces the stored document."""

    documents: list[NewDocument] = Field(max_length=MAX_DOCUMENTS)


class AddReply(BaseModel):
    """How many documents were added or replaced."""

    written: int


@router.post("/documents", response_model=AddReply)
async def add(body: AddBody, request: Request, services: SharedServices, index: _WritableIndex) -> JsonReply:
    """Adds or replaces the documents, all or none."""

    def work(_: Event) -> JsonReply:
        documents = []
        for position, sent in enumerate(body.documents):
            with error_location(f"documents.{position}"):
                documents.append(from_record(sent.model_dump(exclude_none=True), sent.id))
        try:
            index.add(documents)
        except VersionTie as error:  # its message names the other version, which the caller may not be allowed to see
            raise Refused(409, f"The series of {error.document_id!r} has another version of that valid_from.") from None
        return JsonReply({"written": len(documents)})

    tokens = services.queue.count_tokens(sent.text for sent in body.documents)
    return await services.queue.run(request, tokens, work)


@router.delete("/documents/{id:path}", status_code=204)
async def delete(id: str, request: Request, services: SharedServices, index: _WritableIndex) -> Response:
    """Deletes a document. The reply is the same whether or not it was there."""
    await services.queue.run(request, 0, lambda _: index.delete([id]))
    return Response(status_code=204)
