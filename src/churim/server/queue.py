"""Work off the event loop, admitted up to a bound in tokens. Admitted requests take turns window by window."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar, cast

from fastapi import Request

from churim.runtime.executor import thread_count
from churim.server.errors import Refused

Result = TypeVar("Result")

_TOKENS_A_THREAD = 150_000
_LEAST_COST = 1000  # which also bounds the threads that wait
_CLIENT_GONE = 499


class Queue:
    def __init__(self, tokens: int | None) -> None:
        self.capacity, self.load = tokens or _TOKENS_A_THREAD * thread_count(), 0
        self.most_requests = self.capacity // _LEAST_COST + 2
        self._threads = ThreadPoolExecutor(self.most_requests, thread_name_prefix="request")

    async def run(self, request: Request, tokens: int, work: Callable[[Event], Result]) -> Result:
        """`work` is given an event that is set when its client has gone."""
        # However large a request is, it can be admitted, and leaves room for small ones.
        cost = min(max(tokens, _LEAST_COST), -(-self.capacity * 2 // 5))
        if self.load + cost > self.capacity:
            raise Refused(429, "The server is overloaded. Try again shortly.")
        self.load += cost
        cancel = Event()
        done = asyncio.get_running_loop().run_in_executor(self._threads, work, cancel)
        done.add_done_callback(lambda _: self._release(cost, done))
        gone = asyncio.create_task(_disconnect(request))
        try:
            await asyncio.wait([done, cast("asyncio.Future[Result]", gone)], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            if not done.done():
                cancel.set()
        if cancel.is_set():
            raise Refused(_CLIENT_GONE, "The client has gone.")
        return done.result()

    def _release(self, cost: int, done: "asyncio.Future[Result]") -> None:
        self.load -= cost
        done.exception()  # marks it as seen, for when nobody is left to ask


async def _disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
