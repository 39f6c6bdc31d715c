"""Admits requests up to a bound in tokens, and does their work off the event loop."""

import asyncio
import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

from fastapi import Request

from churim.runtime.executor import thread_count
from churim.server.errors import ClientGone, Overloaded
from churim.text.sentences import estimate_tokens

Reply = TypeVar("Reply")

_TOKENS_A_CORE = 150_000
_LEAST_DEFAULT_CAPACITY = 400_000  # an ordinary burst is no smaller on a small machine
_LEAST_COST = 1000  # which also bounds the number of threads
_MOST_SHARE = 0.4  # so that a request of any size can be admitted, and leaves room for small ones
_MOST_CHARACTERS_A_TOKEN = 10


class Queue:
    """The admitted requests. Each has a thread, and they take turns on the models' threads window by window.

    Args:
        capacity: The most tokens of admitted work. Default: by the number of cores.

    Attributes:
        load: The tokens of the requests that are admitted now.
        most_requests: How many requests can be admitted at once.
    """

    def __init__(self, capacity: int | None) -> None:
        self.capacity = capacity or max(_TOKENS_A_CORE * thread_count(), _LEAST_DEFAULT_CAPACITY)
        self.load = 0
        self.most_requests = self.capacity // _LEAST_COST + 2
        self._most_cost = math.ceil(self.capacity * _MOST_SHARE)
        self._threads = ThreadPoolExecutor(self.most_requests, thread_name_prefix="request")

    def count_tokens(self, texts: Iterable[str]) -> int:
        """Estimates a request's tokens. It stops at the most that one can cost, as it runs on the event loop.

        Args:
            texts: What a model will read.
        """
        characters_left = self._most_cost * _MOST_CHARACTERS_A_TOKEN
        counted = []
        for text in texts:
            counted.append(text[:characters_left])
            characters_left -= len(counted[-1])
        return estimate_tokens("\n".join(counted))

    async def run(self, request: Request, tokens: int, work: Callable[[Event], Reply]) -> Reply:
        """Does a request's work in a thread, or raises `Overloaded` if there is no room for it.

        Args:
            request: Is watched for its client's leaving.
            tokens: About how many tokens the work reads.
            work: Is given an event, which is set if the client leaves.
        """
        cost = min(max(tokens, _LEAST_COST), self._most_cost)
        if self.load + cost > self.capacity:
            raise Overloaded
        self.load += cost

        cancel = Event()
        working = asyncio.get_running_loop().run_in_executor(self._threads, work, cancel)
        working.add_done_callback(lambda _: self._release(cost, working))
        leaving: asyncio.Future[Any] = asyncio.create_task(_wait_for_disconnect(request))
        try:
            await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            if not working.done():
                cancel.set()
        if cancel.is_set():
            raise ClientGone
        return working.result()

    def _release(self, cost: int, working: asyncio.Future[Any]) -> None:
        self.load -= cost
        working.exception()  # marks a failure as seen, in case the client has left


async def _wait_for_disconnect(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
