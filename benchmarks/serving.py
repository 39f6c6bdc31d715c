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
from functools import partial
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
import psutil
from engines import ray_cluster
from servers import answers, free_port, running, serving
from shared import L6, report, timed
from speed import workload

from churim import Reranker
from churim.runtime.files import find_model

CLIENTS = 8
Jobs = list[tuple[str, list[str]]]


def rate(url: str, jobs: Jobs, at_once: int = CLIENTS) -> float:
    """Requests a second."""
    with httpx.Client(timeout=600) as client, ThreadPoolExecutor(at_once) as clients:

        def send(job: tuple[str, list[str]]) -> None:
            client.post(f"{url}/rerank", json={"query": job[0], "documents": job[1]}).raise_for_status()

        list(clients.map(send, [(query, texts[:2]) for query, texts in jobs[:CLIENTS]]))
        return len(jobs) / timed(lambda: list(clients.map(send, jobs)))


def throughput(jobs: Jobs, given: argparse.Namespace) -> list[bool]:
    reranker = Reranker(L6)
    with serving("--model", L6) as server:
        seconds = [
            (timed(lambda: [reranker.rerank(*job) for job in jobs]), len(jobs) / rate(server.url, jobs))
            for _ in range(2)
        ]
        here, there = len(jobs) / np.mean(seconds, axis=0)
        met = [report(f"{there:.2f} requests a second, over {here:.2f} in process", there / here, 0.9)]
        if given.infinity:
            url, few = f"http://127.0.0.1:{(port := free_port())}", jobs[:16]
            command = [given.infinity, "v2", "--model-id", find_model(L6).folder, "--host", "127.0.0.1", "--port", port]
            with running(*command, "--no-bettertransformer", DO_NOT_TRACK="1", HF_HUB_OFFLINE="1") as peer:
                peer.wait_for(lambda: answers(f"{url}/health"), 600)
                theirs = rate(url, few)
            met.append(report(f"over Infinity's {theirs:.2f}", rate(server.url, few) / theirs, 4))
    return met


def soak(jobs: Jobs, given: argparse.Namespace) -> list[bool]:
    statuses, health, megabytes = Counter(), [], []

    async def overload(url: str, process: psutil.Process, gap: float) -> None:
        end = time.monotonic() + 60 * given.minutes
        async with httpx.AsyncClient(base_url=url, timeout=600) as client, asyncio.TaskGroup() as tasks:

            async def send(query: str, texts: list[str]) -> None:
                statuses[(await client.post("/rerank", json={"query": query, "documents": texts})).status_code] += 1

            async def watch() -> None:
                while time.monotonic() < end:
                    started = time.perf_counter()
                    statuses["unhealthy"] += not (await client.get("/health")).is_success
                    health.append(1000 * (time.perf_counter() - started))
                    megabytes.append(process.memory_info().rss >> 20)
                    await asyncio.sleep(0.2)

            tasks.create_task(watch())
            for job in cycle(jobs):
                if time.monotonic() > end:
                    break
                tasks.create_task(send(*job))
                await asyncio.sleep(gap)

    with serving("--model", L6) as server:
        capacity = rate(server.url, jobs[:16], CLIENTS // 2)
        asyncio.run(overload(server.url, psutil.Process(server.process.pid), 1 / (2 * capacity)))
    fifths = [round(own.mean()) for own in np.array_split(np.array(megabytes), 5)]
    return [
        report(f"failures in {dict(statuses)}", sum(n for s, n in statuses.items() if s not in (200, 429)), 0, True),
        report("p99 of /health, ms", np.percentile(health, 99), 50, most=True),
        report(f"megabytes by fifths {fifths}, the last over the second", fifths[4] / fifths[1], 1.05, most=True),
    ]


def replicas(jobs: Jobs, _: argparse.Namespace) -> list[bool]:
    rates = []
    with ray_cluster() as (address, environment):
        start = partial(serving, "--model", L6, "--ray", address, port=free_port(), **environment)
        for count in (1, 2):
            with start("--replicas", count, "--queue-tokens", 1_000_000) as server:
                rates.append(rate(server.url, jobs * count))
    return [report(f"two replicas over one's {rates[0]:.2f} requests a second", rates[1] / rates[0], 1.7)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["throughput", "soak"])
    parser.add_argument("--infinity")
    parser.add_argument("--minutes", type=float, default=10)
    given, parts = parser.parse_args(), {part.__name__: part for part in (throughput, soak, replicas)}
    jobs = workload(given.data / "scifact", 32)
    met = [result for part in given.parts for result in parts[part](jobs, given)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
