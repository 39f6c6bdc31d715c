"""Runs the application in one process, and cuts off the clients that keep it waiting."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from churim.core.errors import InputError
from churim.server.app import create_app
from churim.server.bodies import MAX_HELD_BYTES
from churim.server.services import ServerConfig, is_loopback

_LEAST_BYTES_A_SECOND = 4096
_CHECK_SECONDS = 0.5


def run(config: ServerConfig, host: str, port: int, ready: Callable[[int], None]) -> None:
    """Serves until SIGTERM or Ctrl-C. It then stops listening, and finishes the requests that it has.

    Args:
        config: What to serve, and to whom.
        host: The address to listen on.
        port: The port, or 0 for any free one.
        ready: Is called with the port, once the models are loaded.
    """
    check_exposure(config, host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms
        server = http_server(create_app(config), config.client_timeout)
        ready(listener.getsockname()[1])
        server.run([listener])


def check_exposure(config: ServerConfig, host: str) -> None:
    """Raises `InputError` if other machines could reach a server without keys, and nobody asked for that.

    Args:
        config: Holds the keys.
        host: The address to listen on.
    """
    if not (config.keys or config.anonymous or is_loopback(host)):
        raise InputError(f"On {host} others can reach the server. Give it --keys, or --anonymous to let anyone in.")


def http_server(app: FastAPI, client_timeout: float) -> uvicorn.Server:
    """Returns the server for an application, not yet running.

    Args:
        app: The application.
        client_timeout: The seconds for which a client may keep the server waiting.
    """

    class Connection(_TimedConnection):
        timeout = client_timeout

    # The access log is off because paths hold documents' ids.
    return uvicorn.Server(uvicorn.Config(app, http=Connection, ws="none", access_log=False, log_level="warning"))


class _TimedConnection(H11Protocol):
    """A connection that is cut when its client is too slow, since uvicorn alone would wait for ever.

    The client has an allowance of `timeout` seconds. It runs down while the server waits for a request, or for a reply
    to be read. Each byte that moves earns some of it back, so large transfers pass, and a trickle does not.
    """

    timeout: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._seconds_left = self.timeout
        self._unsent_bytes = 0
        self._is_stopping = False
        self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._earn(len(data) / _LEAST_BYTES_A_SECOND)
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._earn(self.timeout)
        super().on_response_complete()

    def shutdown(self) -> None:
        self._is_stopping = True
        super().shutdown()

    def pause_writing(self) -> None:
        """A large reply has begun to wait in memory. If too many do, the slowest readers are cut."""
        super().pause_writing()
        others = [other for other in self.connections if isinstance(other, _TimedConnection) and other is not self]
        held_bytes = self.transport.get_write_buffer_size()
        for other in sorted(others, key=lambda connection: connection._seconds_left, reverse=True):
            unsent_bytes = other.transport.get_write_buffer_size()
            if unsent_bytes and held_bytes + unsent_bytes > MAX_HELD_BYTES:
                other.transport.abort()
            else:
                held_bytes += unsent_bytes

    def _earn(self, seconds: float) -> None:
        if not self._is_stopping:  # or a slow transfer could put off the end for hours
            self._seconds_left = min(self.timeout, self._seconds_left + seconds)

    def _check(self) -> None:
        unsent_bytes = self.transport.get_write_buffer_size()
        self._earn(max(0, self._unsent_bytes - unsent_bytes) / _LEAST_BYTES_A_SECOND)
        self._unsent_bytes = unsent_bytes

        awaits_headers = self.cycle is None or self.cycle.response_complete
        if awaits_headers or self.cycle.more_body or unsent_bytes:
            self._seconds_left -= _CHECK_SECONDS
        else:  # the server is the one at work
            self._earn(self.timeout)

        # One check late, so that the gate can first answer a stalled upload with 408.
        if self._seconds_left < -_CHECK_SECONDS:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(_CHECK_SECONDS, self._check)
