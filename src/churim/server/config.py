"""All that a server is made from. It can be pickled, so each replica builds the same application."""

from dataclasses import dataclass, field
from ipaddress import ip_address

from churim.core.settings import Settings
from churim.protocols import Retriever
from churim.server.keys import Key


@dataclass(frozen=True)
class ServerConfig:
    settings: Settings = field(default_factory=Settings.load)
    index: str | None = None
    retrievers: tuple[Retriever, ...] = ()
    keys: tuple[Key, ...] = ()
    anonymous: bool = False  # with no keys, also serve callers that reach it by another name than localhost
    log: str | None = None
    queue_tokens: int | None = None


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
