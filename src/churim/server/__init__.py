"""The HTTP server: reranking, search, answers, documents and the inspection page."""

from churim.server.app import create_app
from churim.server.services import ServerConfig

__all__ = ["ServerConfig", "create_app"]
