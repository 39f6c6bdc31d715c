"""The long-lived objects that routes share."""

from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from churim.documents.passages import MAX_TOKENS
from churim.pipeline import Pipeline
from churim.rerank.ordering import check_scorer
from churim.rerank.reranker import Reranker
from churim.server.config import ServerConfig
from churim.server.errors import Refused
from churim.server.keys import Caller
from churim.server.queue import Queue, Result

if TYPE_CHECKING:
    from churim.index.store import Index


class Services:
    """Loads everything at once, so that a mistake stops the start and not the first request."""

    def __init__(self, config: ServerConfig) -> None:
        self.config, self.queue, settings = config, Queue(config.queue_tokens), config.settings
        self.index = _opened(config) if config.index else None
        self.reranker = Reranker(settings=settings) if settings.rerank else None
        check_scorer(self.reranker, settings)
        self.pipeline = None
        if self.index or config.retrievers:
            self.pipeline = Pipeline(
                self.index, self.reranker, retrievers=config.retrievers, settings=settings, log=config.log
            )
            if settings.llm_url:
                self.pipeline.chat  # noqa: B018

    async def searching(self, request: Request, pool: int | None, work: Callable[[Pipeline, Event], Result]) -> Result:
        if (pipeline := self.pipeline) is None:
            raise Refused(404, "This server has nothing to search. Start it with --index.")
        tokens = (pool or pipeline.settings.pool_size) * MAX_TOKENS
        return await self.queue.run(request, tokens, lambda cancel: work(pipeline, cancel))


def _opened(config: ServerConfig) -> "Index":
    from churim.index.store import Index

    index = Index(str(config.index))
    # A missing index is a mistyped path, unless somebody could fill it.
    if any(key.admin for key in config.keys) and not index.snapshot():
        index.add([])
    if index.existing().layout.embedder:
        index.embedder  # noqa: B018
    return index


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Served = Annotated[Services, Depends(_services)]
Calling = Annotated[Caller, Depends(_caller)]
