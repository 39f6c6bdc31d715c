"""Churim beside sentence-transformers, in one run and on the same model. Run it on an idle machine.

python benchmarks/speed.py DATA_FOLDER [rerank] [process] [embed] [--peer-python .venv-peers/bin/python]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from shared import L6, Collection, joined, report, timed, whole_process

from churim import Reranker
from churim.core.cache import cache_folder, digest
from churim.core.settings import DEFAULT_EMBEDDER, DEFAULT_RERANKER
from churim.evaluation import load_questions
from churim.runtime.embedder import LocalEmbedder
from churim.runtime.files import find_model

# The collection, its model, and the targets against the default and the tuned peer.
WORK = [
    ("scifact", L6, 10, 5),
    ("autorag-ko", DEFAULT_RERANKER, 10, 5),
    ("tydiqa-ko", DEFAULT_RERANKER, 4, 2),
    ("tydiqa-en", DEFAULT_RERANKER, 4, 2),
]
CANDIDATES = 50
PEER_PROCESS = """
import json, sys
from sentence_transformers import CrossEncoder
print(CrossEncoder(sys.argv[1]).rank(sys.argv[2], json.load(open(sys.argv[3]))))
"""


class Peer:
    def __init__(self, python: str) -> None:
        command = [python, str(Path(__file__).with_name("peer.py"))]
        self.worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __call__(self, kind: str, model: str, texts: list[str], query: str = "", batch_size: int = 32) -> Any:
        scratch = str(cache_folder("peers") / digest(model))
        job = {"kind": kind, "model": str(find_model(model).folder), "scratch": scratch, "batch_size": batch_size}
        print(json.dumps(job | {"query": query, "texts": texts}), file=self.worker.stdin, flush=True)
        reply = json.loads(self.worker.stdout.readline())
        time.sleep(0.1)  # its threads spin on after a call, which would slow the next contestant
        return reply


def workload(folder: Path, queries: int) -> list[tuple[str, list[str]]]:
    collection = Collection(folder)
    questions = random.Random(0).sample(load_questions(folder), queries)
    return [(q.text, [joined(d) for d in collection.candidates(q, CANDIDATES, retrieval="bm25")]) for q in questions]


def rerank(data: Path, peer: Peer, queries: int) -> list[bool]:
    met = []
    for name, model, over_default, over_tuned in WORK:
        jobs, reranker = workload(data / name, queries), Reranker(model)
        query, texts = jobs[0]
        peer("default", model, texts[:2], query), peer("tuned", model, texts[:2], query), reranker.rerank(query, texts)
        best_batch = min((1, 2, 8), key=lambda size: peer("tuned", model, texts[:16], query, size)["seconds"])
        ms: dict[str, float] = defaultdict(float)
        for query, texts in jobs:  # taking turns, so that drift touches all alike
            seconds = {
                "default peer": peer("default", model, texts, query)["seconds"],
                "tuned peer": peer("tuned", model, texts, query, best_batch)["seconds"],
                "predict": timed(partial(reranker.predict, [(query, text) for text in texts])),
                "rerank": timed(partial(reranker.rerank, query, texts)),
            }
            for who, spent in seconds.items():
                ms[who] += spent * 1000 / len(jobs)
        print(f"\n{name}, tuned batch {best_batch}, ms a query:", {who: round(spent) for who, spent in ms.items()})
        met.append(report("rerank over the default peer", ms["default peer"] / ms["rerank"], over_default))
        met.append(report("rerank over the tuned peer", ms["tuned peer"] / ms["rerank"], over_tuned))
        like_for_like = (2.7, 1.3) if name == "scifact" else (1, 1)
        for who, target in zip(("default peer", "tuned peer"), like_for_like, strict=True):
            met.append(report(f"predict over the {who}", ms[who] / ms["predict"], target))
    return met


def process(data: Path, peer_python: str) -> list[bool]:
    [(query, texts)], model = workload(data / "tydiqa-ko", 1), str(find_model(DEFAULT_RERANKER).folder)
    with TemporaryDirectory() as folder:
        (file := Path(folder, "candidates.json")).write_text(json.dumps(texts))
        ours = [sys.executable, "-m", "churim", "rerank", query, str(file)]
        theirs = [peer_python, "-c", PEER_PROCESS, model, query, str(file)]
        runs = [whole_process(ours) + whole_process(theirs) for _ in range(3)]
    seconds, memory, peer_seconds, peer_memory = map(median, zip(*runs, strict=True))
    print(f"\nwhole process: {seconds:.1f} s and {memory:.0f} MB against {peer_seconds:.1f} s and {peer_memory:.0f} MB")
    return [
        report("share of the peer's time", seconds / peer_seconds, 0.25, most=True),
        report("share of the peer's memory", memory / peer_memory, 0.5, most=True),
    ]


def embed(data: Path, peer: Peer) -> list[bool]:
    """Each side is credited with the tokens that it reads: the peer stops at 128 a text."""
    texts = [text for name, *_ in WORK for _, own in workload(data / name, 1) for text in own]
    embedder = LocalEmbedder(DEFAULT_EMBEDDER)
    embedder.passages(texts[:4]), peer("embed", DEFAULT_EMBEDDER, texts[:4])
    theirs = peer("embed", DEFAULT_EMBEDDER, texts)
    ours = sum(len(embedder.model.tokenizer.encode(text)) for text in texts) / timed(lambda: embedder.passages(texts))
    print(f"\nembedding: {ours:.0f} tokens a second against {theirs['tokens'] / theirs['seconds']:.0f}")
    return [report("tokens a second over the peer", ours * theirs["seconds"] / theirs["tokens"], 2.5)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["rerank", "process", "embed"])
    parser.add_argument("--peer-python", default=".venv-peers/bin/python")
    parser.add_argument("--queries", type=int, default=20)
    given = parser.parse_args()
    os.environ.setdefault("TQDM_DISABLE", "1")
    peer = Peer(given.peer_python)
    parts = {
        "rerank": lambda: rerank(given.data, peer, given.queries),
        "process": lambda: process(given.data, given.peer_python),
        "embed": lambda: embed(given.data, peer),
    }
    met = [result for part in given.parts for result in parts[part]()]
    peer.worker.communicate()
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
