"""One pool of threads for all local models, sized to the CPUs that this process may really use."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The lower of the affinity mask and the container's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, then v1
        if (cgroup / names[0]).is_file():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota not in ("max", "-1"):
                return min(cpus, math.ceil(int(quota) / int(period)))
    return cpus


@cache
def thread_count() -> int:
    chosen = os.environ.get("CHURIM_THREADS", "")
    return int(chosen) if chosen.isdecimal() and int(chosen) else usable_cpus()


@cache
def executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="churim")


if hasattr(os, "register_at_fork"):  # a forked child has none of the pool's threads
    os.register_at_fork(after_in_child=executor.cache_clear)
