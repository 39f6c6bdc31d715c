"""What is checked before a request's body is read: where it comes from, its key and its size."""

import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from churim.server.config import ServerConfig, is_loopback
from churim.server.errors import Refused, failure
from churim.server.keys import Keyring
from churim.server.metrics import Metrics
from churim.server.wire import MAX_BODY_BYTES

OPEN_PATHS = ("/", "/health", "/metrics", "/openapi.json")  # none shows a document
_MOST_HELD_BYTES = 4 * MAX_BODY_BYTES


class Gate:
    def __init__(self, app: ASGIApp, config: ServerConfig, metrics: Metrics) -> None:
        self._app, self._config, self._metrics, self._keyring = app, config, metrics, Keyring(config.keys)
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status, size = time.perf_counter(), 500, 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += (more := len(message.get("body", b"")))
            self._held_bytes += more
            _check_size(size)
            if more and self._held_bytes > _MOST_HELD_BYTES:
                raise Refused(429, "The server is overloaded. Try again shortly.")
            return message

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._admit(scope, Headers(scope=scope))
            await self._app(scope, counted, watched)
        except Refused as error:
            await failure(error)(scope, receive, watched)
        finally:
            self._held_bytes -= size
            # The route's pattern, since a path may hold a document's id.
            self._metrics.finished(getattr(scope.get("route"), "path", "other"), status, time.perf_counter() - started)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        if not self._config.keys:
            # With no key to stop it, another site's page could call here, or point its own name at this address.
            host = headers.get("host", "localhost")
            if not self._config.anonymous and not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
                raise Refused(403, "Without --keys or --anonymous, this server answers only under the name localhost.")
            if headers.get("origin", f"//{host}").partition("//")[2] != host:
                raise Refused(403, "Pages of other sites may not call this server.")
        if scope["path"] not in OPEN_PATHS:
            scope.setdefault("state", {})["caller"] = self._keyring.caller(headers.get("authorization", ""))
        if (length := headers.get("content-length", "")).isdecimal():
            _check_size(int(length))


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refused(413, f"The body is larger than {MAX_BODY_BYTES >> 20} MB.")
