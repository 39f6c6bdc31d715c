"""Worker processes for native readers, which may crash, hang or run out of memory, and reading ahead on all cores."""

import atexit
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from pathlib import Path
from queue import LifoQueue
from typing import Any, TypeVar

from churim.core.errors import InputError
from churim.documents import limits
from churim.runtime.executor import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_IDLE_SECONDS = 20
_AHEAD_PER_CORE = 4  # so that one long file does not leave the other cores idle


def isolated(function: Callable[..., Result], path: Path, *args: object) -> Result:
    """Calls `function(path, *args)` in a worker process, within the readers' limits on memory and time.

    Any thread may call this. There is a worker for each usable core, and each reads one file at a time, so a file
    that crashes or hangs fails alone. The wait for a free worker does not count against the time limit.

    Args:
        function: The reader. What it returns or raises comes back to the caller.
        path: The file to read.
        *args: Further arguments for the reader.

    Raises:
        InputError: The reader crashed or passed a limit.
    """
    worker = _idle.get()
    try:
        worker = worker or _start_worker()
        future: Future[Result] = worker.submit(function, path.absolute(), *args)
        # Not `result(timeout)`: the `TimeoutError` of a slow disk must reach the caller as it is.
        wait([future], limits.MAX_READER_SECONDS)
        if not future.done() or isinstance(future.exception(), BrokenExecutor):
            worker.shutdown(kill_workers=True)
            worker = None
            bounds = f"{limits.MAX_READER_MEMORY >> 30} GB or {limits.MAX_READER_SECONDS} s"
            raise InputError(f"its reader crashed, or needed more than {bounds}")
        return future.result()
    finally:
        _idle.put(worker)


def read_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Future[Result]]]:
    """Yields each item, in order, with the future of `function(item)`, while threads work on the next few.

    An item's error is raised by its `future.result()`, and does not stop the others.

    Args:
        function: Runs in a thread. It gets a core of its own for what it does in `isolated` or in native code.
        items: Consumed in the caller's thread, a few for each core ahead of what was yielded.
    """
    threads = ThreadPoolExecutor(thread_count(), thread_name_prefix="churim-reader")
    pending: deque[tuple[Item, Future[Result]]] = deque()
    try:
        for item in items:
            pending.append((item, threads.submit(function, item)))
            if len(pending) >= _AHEAD_PER_CORE * thread_count():
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        for _, future in pending:
            future.cancel()
        threads.shutdown(wait=False)


def _start_worker() -> Any:
    from loky import ProcessPoolExecutor  # unlike multiprocessing, it does not run the user's script again

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_bound_memory, env={"OPENBLAS_NUM_THREADS": "1"})


def _bound_memory() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_READER_MEMORY,) * 2)


def _forget_workers() -> None:
    # `None` is a worker that has not been started. Last in, first out: one caller at a time only ever starts one.
    global _idle
    _idle = LifoQueue()
    for _ in range(thread_count()):
        _idle.put(None)


_idle: LifoQueue[Any]
_forget_workers()
atexit.register(_forget_workers)  # they cannot be collected once the interpreter is half gone
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
