"""Running one request's windows on the shared executor, the most urgent first."""

import heapq
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import count
from threading import Event

from churim.runtime.executor import executor, thread_count

Task = Callable[[], Sequence["Task"]]  # does a window's worth of work, and returns what should follow

_CANCEL_POLL = 0.2


def run_tasks(tasks: Sequence[Task], deadline: float | None = None, cancel: Event | None = None) -> None:
    """Earlier tasks, and all that follow from them, go first. Returns at `deadline` with the rest undone.

    Few tasks are handed over at a time, so requests that share the executor take turns window by window.
    """
    serial = count()
    waiting = [(priority, next(serial), task) for priority, task in enumerate(tasks)]
    running: dict[Future[Sequence[Task]], int] = {}
    try:
        while (waiting or running) and not (cancel and cancel.is_set()):
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                return
            while waiting and len(running) <= thread_count():  # one more than the threads, so that none idles
                priority, _, task = heapq.heappop(waiting)
                running[executor().submit(task)] = priority
            timeout = min(left or _CANCEL_POLL, _CANCEL_POLL) if cancel else left
            for future in wait(running, timeout, FIRST_COMPLETED).done:
                priority = running.pop(future)
                for task in future.result():
                    heapq.heappush(waiting, (priority, next(serial), task))
    finally:
        for future in running:
            future.cancel()
