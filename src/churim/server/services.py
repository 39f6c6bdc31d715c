"""A server's configuration, and the long-lived objects that are built from it and shared by the routes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import ip_address
from threading import Event
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from churim.core.settings import Settings
from churim.documents.passages import PASSAGE_TOKENS
from churim.pipeline import Pipeline
from churim.protocols import Retriever
from churim.rerank.ordering import check_scorer
from churim.rerank.reranker import Reranker
from churim.server.errors import Refused
from churim.server.keys import Caller, Key
from churim.server.queue import Queue, Reply

if TYPE_CHECKING:
    from churim.index.store import Index


@dataclass(frozen=True)
class ServerConfig:
    """All that a server is made from. It can be pickled, so that each replica builds the same application.

    Attributes:
        settings: The settings of reranking, searching and answering.
        index: The location of the index to search.
        retrievers: Searched in addition to the index, or without one.
        keys: The API keys. Without any, callers see public documents only.
        anonymous: Whether a server without keys also answers under other names than localhost.
        log: A JSON Lines file, to which each search's trace is appended.
        queue_tokens: The most tokens of admitted work. Default: by the number of cores.
        client_timeout: The seconds for which a client may keep the server waiting.
    """

    settings: Settings = field(default_factory=Settings.load)
    index: str | None = None
    retrievers: tuple[Retriever, ...] = ()
    keys: tuple[Key, ...] = ()
    anonymous: bool = False
    log: str | None = None
    queue_tokens: int | None = None
    client_timeout: float = 20


def is_loopback(host: str) -> bool:
    """Tells whether only this machine can reach a host.

    Args:
        host: A name or an address, without a port.
    """
    try:
        return host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Services:
    """Loads everything at once, so that a mistake stops the start and not the first request.

    Args:
        config: What to load.

    Attributes:
        queue: Admits each request's work.
        index: `None` if the server has none.
        reranker: `None` if reranking is off.
        pipeline: `None` if there is nothing to search.
    """

    def __init__(self, config: ServerConfig) -> None:
        settings = config.settings
        self.config = config
        self.queue = Queue(config.queue_tokens)
        self.index = _open_index(config.index, config.keys) if config.index else None
        self.reranker = Reranker(settings=settings) if settings.rerank else None
        check_scorer(self.reranker, settings)
        self.pipeline = None
        if self.index or config.retrievers:
            self.pipeline = Pipeline(
                self.index, self.reranker, retrievers=config.retrievers, settings=settings, log=config.log
            )
            if settings.llm_url:
                _ = self.pipeline.chat

    async def run_search(
        self, request: Request, work: Callable[[Pipeline, Event], Reply], top_k: int | None, pool: int | None = None
    ) -> Reply:
        """Admits a search at the cost of its pool, and runs it.

        Args:
            request: Is watched for its client's leaving.
            work: Is given the pipeline, and an event that is set if the client leaves.
            top_k: The request's number of hits, if it names one.
            pool: The request's pool size, if it names one.
        """
        pipeline = self.pipeline
        if pipeline is None:
            raise Refused(404, "This server has nothing to search. Start it with --index.")
        pool_size = pipeline.settings.with_changes(top_k=top_k, pool=pool).pool_size
        return await self.queue.run(request, pool_size * PASSAGE_TOKENS, lambda cancel: work(pipeline, cancel))


def _open_index(location: str, keys: tuple[Key, ...]) -> "Index":
    from churim.index.store import Index

    index = Index(location)
    # A missing index is a mistyped path, unless somebody could fill it.
    if any(key.admin for key in keys) and not index.snapshot():
        index.add([])
    if index.existing().layout.embedder:
        _ = index.embedder
    return index


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


# FastAPI fills in a route's parameters of these types.
SharedServices = Annotated[Services, Depends(_services)]
CurrentCaller = Annotated[Caller, Depends(_caller)]
