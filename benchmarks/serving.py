"""The server under load, on SciFact's candidates. Run it on an idle machine, with PYTHONPATH=tests:tests/cluster.

python benchmarks/serving.py DATA_FOLDER [throughput] [soak] [--infinity PATH_OF_infinity_emb]
tests/cluster/isolated python benchmarks/serving.py DATA_FOLDER replicas
"""

import argparse
import asyncio
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from statistics import fmean

import httpx
import numpy as np
import psutil
from engines import ray_cluster
from servers import answers, free_port, running, serving
from shared import L6, exit_status, report, timed
from speed import workload

from churim import Reranker
from churim.runtime.files import find_model

Job = tuple[str, list[str]]  # a query and its candidates

_CLIENTS = 8
_FEW_JOBS = 16


def _requests_a_second(url: str, jobs: list[Job], clients: int = _CLIENTS) -> float:
    with httpx.Client(timeout=600) as client, ThreadPoolExecutor(clients) as threads:

        def send(job: Job) -> None:
            query, texts = job
            client.post(f"{url}/rerank", json={"query": query, "documents": texts}).raise_for_status()

        warm_up = [(query, texts[:2]) for query, texts in jobs[:_CLIENTS]]
        list(threads.map(send, warm_up))
        return len(jobs) / timed(lambda: list(threads.map(send, jobs)))


def _throughput(jobs: list[Job], infinity: str | None) -> list[bool]:
    reranker = Reranker(L6)
    local_seconds = []
    served_seconds = []
    with serving("--model", L6) as server:
        for _ in range(2):  # in turns, so that a drift in the machine's speed meets both
            local_seconds.append(timed(lambda: [reranker.rerank(query, texts) for query, texts in jobs]))
            served_seconds.append(len(jobs) / _requests_a_second(server.url, jobs))
        local = len(jobs) / fmean(local_seconds)
        served = len(jobs) / fmean(served_seconds)
        targets_met = [report(f"{served:.2f} requests a second, over {local:.2f} in process", served / local, 0.9)]
        if infinity:
            theirs = _infinity_rate(infinity, jobs[:_FEW_JOBS])
            ours = _requests_a_second(server.url, jobs[:_FEW_JOBS])
            targets_met.append(report(f"over Infinity's {theirs:.2f}", ours / theirs, 4))
    return targets_met


def _infinity_rate(program: str, jobs: list[Job]) -> float:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [program, "v2", "--model-id", find_model(L6).folder, "--host", "127.0.0.1", "--port", port]
    with running(*command, "--no-bettertransformer", DO_NOT_TRACK="1", HF_HUB_OFFLINE="1") as peer:
        peer.wait_for(lambda: answers(f"{url}/health"), 600)
        return _requests_a_second(url, jobs)


class _Overload:
    """Sends requests at a fixed rate, whether or not they are answered, and watches the server meanwhile."""

    def __init__(self, url: str, process_id: int) -> None:
        self._client = httpx.AsyncClient(base_url=url, timeout=600)
        self._process = psutil.Process(process_id)
        self.statuses: Counter[int | str] = Counter()
        self.health_ms: list[float] = []
        self.megabytes: list[int] = []

    async def run(self, jobs: list[Job], requests_a_second: float, minutes: float) -> None:
        end = time.monotonic() + 60 * minutes
        async with self._client, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch(end))
            for query, texts in cycle(jobs):
                if time.monotonic() > end:
                    break
                tasks.create_task(self._send(query, texts))
                await asyncio.sleep(1 / requests_a_second)

    async def _send(self, query: str, texts: list[str]) -> None:
        reply = await self._client.post("/rerank", json={"query": query, "documents": texts})
        self.statuses[reply.status_code] += 1

    async def _watch(self, end: float) -> None:
        while time.monotonic() < end:
            started = time.perf_counter()
            reply = await self._client.get("/health")
            self.health_ms.append(1000 * (time.perf_counter() - started))
            if not reply.is_success:
                self.statuses["unhealthy"] += 1
            self.megabytes.append(self._process.memory_info().rss >> 20)
            await asyncio.sleep(0.2)


def _soak(jobs: list[Job], minutes: float) -> list[bool]:
    with serving("--model", L6) as server:
        capacity = _requests_a_second(server.url, jobs[:_FEW_JOBS], _CLIENTS // 2)
        overload = _Overload(server.url, server.process.pid)
        asyncio.run(overload.run(jobs, 2 * capacity, minutes))
    failures = sum(count for status, count in overload.statuses.items() if status not in (200, 429))
    fifths = [round(fifth.mean()) for fifth in np.array_split(np.array(overload.megabytes), 5)]
    return [
        report(f"failures in {dict(overload.statuses)}", failures, 0, most=True),
        report("p99 of /health, ms", np.percentile(overload.health_ms, 99), 50, most=True),
        report(f"megabytes by fifths {fifths}, the last over the second", fifths[4] / fifths[1], 1.05, most=True),
    ]


def _replicas(jobs: list[Job]) -> list[bool]:
    rates = {}
    with ray_cluster() as (address, environment):
        for replicas in (1, 2):
            options = ["--model", L6, "--ray", address, "--replicas", replicas, "--queue-tokens", 1_000_000]
            with serving(*options, port=free_port(), **environment) as server:
                rates[replicas] = _requests_a_second(server.url, jobs * replicas)
    return [report(f"two replicas over one's {rates[1]:.2f} requests a second", rates[2] / rates[1], 1.7)]


def main() -> int:
    """Runs the named parts of the benchmark, and returns 1 if one misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["throughput", "soak"])
    parser.add_argument("--infinity")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--queries", type=int, default=32)
    arguments = parser.parse_args()
    jobs = workload(arguments.data / "scifact", arguments.queries)
    parts = {
        "throughput": lambda: _throughput(jobs, arguments.infinity),
        "soak": lambda: _soak(jobs, arguments.minutes),
        "replicas": lambda: _replicas(jobs),
    }
    return exit_status([is_met for name in arguments.parts for is_met in parts[name]()])


if __name__ == "__main__":
    sys.exit(main())
