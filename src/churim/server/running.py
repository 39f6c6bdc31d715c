"""One process that serves until it is told to stop."""

import socket
from collections.abc import Callable

import uvicorn

from churim.core.errors import InputError
from churim.server.app import create_app
from churim.server.config import ServerConfig, is_loopback


def check_exposure(config: ServerConfig, host: str) -> None:
    if not (config.keys or config.anonymous or is_loopback(host)):
        raise InputError(f"On {host} others can reach the server. Give it --keys, or --anonymous to let anyone in.")


def run(config: ServerConfig, host: str, port: int, ready: Callable[[int], None]) -> None:
    """On SIGTERM it stops listening, and finishes the requests that it has."""
    check_exposure(config, host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms
        # An access log would hold the ids in paths.
        server = uvicorn.Server(uvicorn.Config(create_app(config), access_log=False, log_level="warning"))
        ready(listener.getsockname()[1])
        server.run([listener])
