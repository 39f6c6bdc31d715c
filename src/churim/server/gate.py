"""What every request passes before its route: the checks of its origin and key, and the reading of its body."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from churim.server.bodies import MAX_BODY_BYTES, MAX_HELD_BYTES
from churim.server.errors import ClientGone, Overloaded, Refused, error_reply
from churim.server.keys import Keyring
from churim.server.services import ServerConfig, is_loopback
from churim.server.status import Metrics

OPEN_PATHS = ("/", "/health", "/metrics", "/openapi.json")  # these need no key, and none shows a document


class Gate:
    """ASGI middleware that identifies the caller before a byte of the body is read, and counts each request.

    Args:
        app: The routes.
        config: Holds the keys.
        metrics: Is told of each finished request.
    """

    def __init__(self, app: ASGIApp, config: ServerConfig, metrics: Metrics) -> None:
        self._app = app
        self._config = config
        self._metrics = metrics
        self._keyring = Keyring(config.keys)
        self._bodies = BodyReader(config.client_timeout)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answers one request, or refuses it.

        Args:
            scope: The request's method, path and headers.
            receive: Gives the next message from the client.
            send: Sends a message to the client.
        """
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._check_headers(scope)
            async with self._bodies.read(receive) as receive_body:
                await self._app(scope, receive_body, send_noting_status)
        except Refused as error:
            await error_reply(error)(scope, receive, send_noting_status)
        finally:
            # The route's pattern, since the path itself may hold a document's id.
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.count_request(route, status, time.perf_counter() - started)

    def _check_headers(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        if not self._config.keys:
            self._refuse_other_sites(headers)
        if scope["path"] not in OPEN_PATHS:
            scope.setdefault("state", {})["caller"] = self._keyring.caller(headers.get("authorization", ""))
        length = headers.get("content-length", "")
        if length.isdecimal():
            _check_size(int(length))

    def _refuse_other_sites(self, headers: Headers) -> None:
        """With no key to stop it, another site's page could call here, or point its own name at this address."""
        host = headers.get("host", "localhost")
        host_name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if not self._config.anonymous and not is_loopback(host_name):
            raise Refused(403, "Without --keys or --anonymous, this server answers only under the name localhost.")
        origin = headers.get("origin")
        if origin is not None and origin.partition("//")[2] != host:
            raise Refused(403, "Pages of other sites may not call this server.")


class BodyReader:
    """Reads the bodies of all requests within one bound on memory.

    When the bound is reached, the oldest unfinished upload is dropped. Stalled clients therefore never keep others out.

    Args:
        timeout: The seconds to wait for each next part of a body.
        capacity: The most bytes, of unfinished uploads and of the requests that are being answered.
    """

    def __init__(self, timeout: float, capacity: int = MAX_HELD_BYTES) -> None:
        self._timeout = timeout
        self._free_bytes = capacity
        self._unfinished: dict[object, bytearray] = {}  # oldest first

    @asynccontextmanager
    async def read(self, receive: Receive) -> AsyncIterator[Receive]:
        """Reads a whole body, which counts against the bound until the block ends.

        Args:
            receive: Gives the next message from the client.

        Yields:
            A function like `receive`, which gives the body as its first message.
        """
        unread = [await self._upload(receive)]
        size = len(unread[0])

        async def receive_body() -> Message:
            if unread:
                return {"type": "http.request", "body": unread.pop()}
            return await receive()

        try:
            yield receive_body
        finally:
            self._free_bytes += size

    async def _upload(self, receive: Receive) -> bytes:
        upload = object()
        self._unfinished[upload] = bytearray()
        try:
            more_body = True
            while more_body:
                message = await self._next_message(receive)
                self._append(upload, message.get("body", b""))
                more_body = message.get("more_body", False)
            return bytes(self._unfinished.pop(upload))
        finally:
            self._drop(upload)

    async def _next_message(self, receive: Receive) -> Message:
        try:
            async with asyncio.timeout(self._timeout):
                message = await receive()
        except TimeoutError:
            raise Refused(408, f"Nothing more of the body came for {self._timeout:g} seconds.") from None
        if message["type"] == "http.disconnect":
            raise ClientGone
        return message

    def _append(self, upload: object, part: bytes) -> None:
        while upload in self._unfinished and len(part) > self._free_bytes:
            self._drop(next(iter(self._unfinished)))
        if upload not in self._unfinished:  # dropped just now, or earlier by another upload
            raise Overloaded
        _check_size(len(self._unfinished[upload]) + len(part))
        self._unfinished[upload] += part
        self._free_bytes -= len(part)

    def _drop(self, upload: object) -> None:
        self._free_bytes += len(self._unfinished.pop(upload, b""))


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refused(413, f"The body is larger than {MAX_BODY_BYTES >> 20} MB.")
