"""One pool of threads for all local models, and how a request's tasks take turns on it."""

import heapq
import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import count
from pathlib import Path
from threading import Event

Task = Callable[[], Sequence["Task"]]  # does about one run of a model, and returns the tasks that follow from it

_CANCEL_POLL_SECONDS = 0.2
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # cgroup v2, then v1


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Counts the CPUs that this process may use: the lower of its affinity mask and its container's quota.

    Args:
        cgroup: Where the control group's files are.
    """
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        if (cgroup / names[0]).is_file():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota not in ("max", "-1"):
                return min(cpus, math.ceil(int(quota) / int(period)))
    return cpus


@cache
def thread_count() -> int:
    """Returns how many threads run models: `CHURIM_THREADS`, or else one for each usable CPU."""
    chosen = os.environ.get("CHURIM_THREADS", "")
    return int(chosen) if chosen.isdecimal() and int(chosen) else usable_cpus()


@cache
def executor() -> ThreadPoolExecutor:
    """Returns the process's pool of threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="churim")


if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=executor.cache_clear)


def should_stop(deadline: float | None, cancel: Event | None) -> bool:
    """Tells whether a request's time is up, or nobody waits for it any more.

    Args:
        deadline: When to stop, on the clock of `time.monotonic`.
        cancel: Is set to stop at once.
    """
    if cancel is not None and cancel.is_set():
        return True
    return deadline is not None and time.monotonic() >= deadline


def run_tasks(tasks: Sequence[Task], deadline: float | None = None, cancel: Event | None = None) -> None:
    """Runs one request's tasks on the pool, and returns when all are done or it has to stop.

    Few tasks are handed over at a time, so that requests which share the pool take turns.

    Args:
        tasks: The most urgent first. A task that follows from another is as urgent as that one.
        deadline: When to return with the rest undone, on the clock of `time.monotonic`.
        cancel: Is set to return at once.
    """
    arrival = count()
    waiting = [(priority, next(arrival), task) for priority, task in enumerate(tasks)]
    running: dict[Future[Sequence[Task]], int] = {}
    try:
        while (waiting or running) and not should_stop(deadline, cancel):
            while waiting and len(running) <= thread_count():  # one more than the threads, so that none idles
                priority, _, task = heapq.heappop(waiting)
                running[executor().submit(task)] = priority
            for future in wait(running, _longest_wait(deadline, cancel), FIRST_COMPLETED).done:
                priority = running.pop(future)
                for task in future.result():
                    heapq.heappush(waiting, (priority, next(arrival), task))
    finally:
        for future in running:
            future.cancel()


def _longest_wait(deadline: float | None, cancel: Event | None) -> float | None:
    limits = []
    if deadline is not None:
        limits.append(max(deadline - time.monotonic(), 0))
    if cancel is not None:
        limits.append(_CANCEL_POLL_SECONDS)
    return min(limits, default=None)
