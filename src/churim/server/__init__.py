"""The HTTP door."""

from churim.server.app import create_app
from churim.server.config import ServerConfig

__all__ = ["ServerConfig", "create_app"]
