"""Churim beside sentence-transformers and beside an earlier release, in one run and on the same model.

    python benchmarks/speed.py DATA_FOLDER [rerank] [quality] [process] [embed] [--baseline OLD/src] [--cpu-seconds]

rerank    The time to find the best 10 of 50 candidates, over the tuned peer's.
quality   nDCG@10 of those ten, less that of the baseline's `rerank`.
process   The time and memory of `churim rerank` as a whole process.
embed     Tokens embedded a second.

Run it on an idle machine. On a busy one, --cpu-seconds gives each side one thread and counts CPU time.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

from shared import L6, exit_status, joined, report, whole_process

from churim import Pipeline, Reranker
from churim.core.cache import cache_folder, digest
from churim.core.places import in_place
from churim.core.settings import DEFAULT_EMBEDDER, DEFAULT_RERANKER
from churim.documents.readers import read_file
from churim.evaluation import Question, load_questions
from churim.evaluation.metrics import measure
from churim.index.folder_cache import FolderCache
from churim.runtime.embedder import LocalEmbedder
from churim.runtime.files import find_model
from churim.runtime.model import onnxruntime

CANDIDATES = 50
BEST = 10
_PEER_PROCESS = """
import json, sys
from sentence_transformers import CrossEncoder
print(CrossEncoder(sys.argv[1]).rank(sys.argv[2], json.load(open(sys.argv[3]))))
"""


class Work(NamedTuple):
    """One row of the table.

    Attributes:
        collection: Its folder's name.
        model: The reranker on both sides.
        target: The least speed-up over the tuned peer.
        keywords: Whether each query is cut to its one, two or three longest words.
        retrieval: Where the candidates come from.
    """

    collection: str
    model: str
    target: float
    keywords: bool = False
    retrieval: str = "bm25"

    @property
    def name(self) -> str:
        """How the output and --only call it."""
        return f"{self.collection}-keywords" if self.keywords else self.collection


WORK = [
    Work("dl19", L6, 2.5),
    Work("office-ko", DEFAULT_RERANKER, 2.5),
    Work("tydiqa-ko", DEFAULT_RERANKER, 4.5),
    Work("tydiqa-en", DEFAULT_RERANKER, 4.5),
    Work("scifact", L6, 8),
    Work("scifact", L6, 8, keywords=True),
    Work("autorag-ko", DEFAULT_RERANKER, 8),
    Work("autorag-ko", DEFAULT_RERANKER, 8, keywords=True),
    Work("xor-ko-q-en-d", DEFAULT_RERANKER, 2.5, retrieval="dense"),
]


class Job(NamedTuple):
    """One query with its candidates.

    Attributes:
        query: What the rerankers are given.
        texts: The candidates, in the first stage's order.
        question: The question's labels.
        keys: What the labels call each candidate.
    """

    query: str
    texts: list[str]
    question: Question
    keys: list[str]

    def ndcg(self, order: list[int]) -> float:
        """Returns nDCG@10 of an order of the candidates' positions."""
        return measure(self.question, list(dict.fromkeys(self.keys[place] for place in order)))["nDCG@10"]


class Worker:
    """`peer.py` in a process of its own."""

    def __init__(self, python: str, cpu_seconds: bool, source: str | None = None) -> None:
        """Starts it with the peers' Python, or with this one and another release's `source` folder."""
        command = [python, str(Path(__file__).with_name("peer.py")), *(["--cpu-seconds"] if cpu_seconds else [])]
        environment = os.environ | {"PYTHONPATH": source or ""}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)

    def __call__(self, kind: str, model: str, texts: list[str], query: str = "", batch_size: int = 32) -> Any:
        """Has it do one job, and returns its reply."""
        scratch = str(cache_folder("peers") / digest(model))
        job = {"kind": kind, "model": str(find_model(model).folder), "scratch": scratch, "batch_size": batch_size}
        print(json.dumps(job | {"query": query, "texts": texts}), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        time.sleep(0.1)  # its threads spin on after a call, which would slow the next contestant
        return reply


def jobs(folder: Path, count: int, keywords: bool = False, retrieval: str = "bm25") -> list[Job]:
    """Returns seeded test queries, each with its first 50 candidates: whole documents, or a folder's passages."""
    is_folder = (folder / "files").is_dir()
    questions = [each for each in load_questions(folder / "questions.csv" if is_folder else folder) if each.answers]
    source = folder / ("files" if is_folder else "corpus.jsonl")
    texts = {} if is_folder else {document.id: joined(document) for document in read_file(source, "")}
    run = defaultdict(list)
    if (folder / "run.trec").is_file():
        for question_id, _, document_id, *_ in map(str.split, (folder / "run.trec").read_text().splitlines()):
            run[question_id].append(document_id)
    else:
        index = FolderCache(source, vectors=retrieval != "bm25")
        index.refresh()
        pipeline = Pipeline(index, None, retrieval=retrieval, pool=4 * CANDIDATES)

    chosen = []
    for number, question in enumerate(random.Random(0).sample(questions, len(questions))[:count]):
        query = _longest_words(question.text, 1 + number % 3) if keywords else question.text
        passages = [] if run else [candidate.passage for candidate in pipeline.search(query).trace.pool]
        if is_folder:
            passages = passages[:CANDIDATES]
            keys = [question.answers[0].key if question.answered_by(each) else str(each.key) for each in passages]
            chosen.append(Job(query, [in_place(passage) for passage in passages], question, keys))
            continue
        ids = run[question.id] if run else [passage.id for passage in passages]
        # A rare word finds few documents. Others fill the list, as a dense retriever's would.
        ids = list(dict.fromkeys(ids + random.Random(number).sample(list(texts), CANDIDATES)))[:CANDIDATES]
        chosen.append(Job(query, [texts[document_id] for document_id in ids], question, ids))
    return chosen


def workload(folder: Path, queries: int) -> list[tuple[str, list[str]]]:
    """Returns seeded queries with their BM25 candidates, for the other benchmarks."""
    return [(job.query, job.texts) for job in jobs(folder, queries)]


def _longest_words(query: str, count: int) -> str:
    words = list(dict.fromkeys(re.findall(r"\w+", query)))
    longest = sorted(words, key=len, reverse=True)[:count]
    return " ".join(word for word in words if word in longest)


class Benchmark:
    """The parts. Each prints its figures, and returns whether each target was met."""

    def __init__(self, given: argparse.Namespace) -> None:
        """Starts the other contestants."""
        self.given = given
        self.work = [work for work in WORK if not given.only or work.name in given.only]
        self.clock = time.process_time if given.cpu_seconds else time.perf_counter
        self.peer = Worker(given.peer_python, given.cpu_seconds)
        self.baseline = Worker(sys.executable, given.cpu_seconds, given.baseline) if given.baseline else None

    def rerank(self) -> list[bool]:
        """Times the best 10 of 50. The contestants take turns, so that drift touches all alike."""
        met = []
        for work in self.work:
            chosen = self._jobs(work, self.given.queries)
            reranker = Reranker(work.model)
            first = chosen[0]
            reranker.rerank(first.query, first.texts[:5], 1)
            sample = partial(self.peer, "tuned", work.model, first.texts[:8], first.query)
            batch_size = min((1, 2, 8), key=lambda size: sample(size)["seconds"])
            seconds = defaultdict(list)
            lock_shares = []
            for query, texts, *_ in chosen:
                seconds["tuned peer"].append(self.peer("tuned", work.model, texts, query, batch_size)["seconds"])
                with _python_share(reranker, lock_shares):
                    seconds["best 10"].append(self._timed(partial(reranker.rerank, query, texts, BEST)))
                seconds["all"].append(self._timed(partial(reranker.rerank, query, texts)))
                if self.baseline:
                    seconds["baseline"].append(self.baseline("churim", work.model, texts, query)["seconds"])
            ms = {who: round(1000 * fmean(spent)) for who, spent in seconds.items()}
            print(f"\n{work.name}, tuned batch {batch_size}, ms a query: {ms}")
            met.append(report("the best 10, over the tuned peer", ms["tuned peer"] / ms["best 10"], work.target))
            met.append(report("Python's share of its CPU time", fmean(lock_shares), 0.05, most=True))
            if self.baseline:
                met.append(report("all 50, over the baseline", ms["baseline"] / ms["all"], 1))
        return met

    def quality(self) -> list[bool]:
        """Compares nDCG@10 with the baseline's, on the same candidates."""
        if not self.baseline:
            sys.exit("quality needs --baseline.")
        met = []
        gains = []
        for work in self.work:
            reranker = Reranker(work.model)
            before = []
            after = []
            for job in self._jobs(work, self.given.quality_queries):
                before.append(job.ndcg(self.baseline("churim", work.model, job.texts, job.query)["order"]))
                after.append(job.ndcg([hit.index for hit in reranker.rerank(job.query, job.texts, BEST)]))
            gains.append(fmean(after) - fmean(before))
            name = f"{work.name}, {len(after)} queries, nDCG@10 over the baseline's {fmean(before):.3f}"
            met.append(report(name, gains[-1], -0.01))
        return [*met, report("the mean of those", fmean(gains), -0.005)]

    def process(self) -> list[bool]:
        """Compares whole processes that rerank 50 Korean paragraphs."""
        [(query, texts)] = workload(self.given.data / "tydiqa-ko", 1)
        model = str(find_model(DEFAULT_RERANKER).folder)
        with TemporaryDirectory() as folder:
            file = Path(folder, "candidates.json")
            file.write_text(json.dumps(texts))
            ours = [sys.executable, "-m", "churim", "rerank", query, str(file)]
            theirs = [self.given.peer_python, "-c", _PEER_PROCESS, model, query, str(file)]
            runs = [whole_process(ours) + whole_process(theirs) for _ in range(3)]
        seconds, memory, peer_seconds, peer_memory = map(median, zip(*runs, strict=True))
        print(f"\nwhole process: {seconds:.1f} s, {memory:.0f} MB against {peer_seconds:.1f} s, {peer_memory:.0f} MB")
        return [
            report("share of the peer's time", seconds / peer_seconds, 0.25, most=True),
            report("share of the peer's memory", memory / peer_memory, 0.5, most=True),
        ]

    def embed(self) -> list[bool]:
        """Each side is credited with the tokens that it reads: the peer stops at 128 a text."""
        names = ("scifact", "autorag-ko", "tydiqa-ko", "tydiqa-en")
        texts = [text for name in names for text in jobs(self.given.data / name, 1)[0].texts]
        embedder = LocalEmbedder(DEFAULT_EMBEDDER)
        embedder.passages(texts[:4])
        self.peer("embed", DEFAULT_EMBEDDER, texts[:4])
        reply = self.peer("embed", DEFAULT_EMBEDDER, texts)
        theirs = reply["tokens"] / reply["seconds"]
        tokens = sum(len(embedder.model.tokenizer.encode(text)) for text in texts)
        ours = tokens / self._timed(partial(embedder.passages, texts))
        print(f"\nembedding: {ours:.0f} tokens a second against {theirs:.0f}")
        return [report("tokens a second over the peer", ours / theirs, 2.5)]

    def close(self) -> None:
        """Lets the other contestants end."""
        for worker in filter(None, (self.peer, self.baseline)):
            worker.process.communicate()

    def _jobs(self, work: Work, count: int) -> list[Job]:
        return jobs(self.given.data / work.collection, count, work.keywords, work.retrieval)

    def _timed(self, call: Callable[[], object]) -> float:
        started = self.clock()
        call()
        return self.clock() - started


@contextmanager
def _python_share(reranker: Reranker, shares: list[float]) -> Iterator[None]:
    """Appends the share of CPU time outside ONNX Runtime and the tokenizer, which both release the interpreter lock."""
    native_seconds = []

    def counted(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            started = time.thread_time()
            result = function(*arguments, **keywords)
            native_seconds.append(time.thread_time() - started)
            return result

        return call

    tokenizer = reranker.scorer.model.tokenizer
    library = SimpleNamespace(encode_batch=counted(tokenizer._inner.encode_batch), decode=tokenizer._inner.decode)
    session = onnxruntime.InferenceSession
    with patch.object(session, "run", counted(session.run)), patch.object(tokenizer, "_inner", library):
        started = time.process_time()
        yield
        shares.append(1 - sum(native_seconds) / (time.process_time() - started))


def main() -> int:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["rerank", "process", "embed"])
    parser.add_argument("--peer-python", default=".venv-peers/bin/python")
    parser.add_argument("--baseline", help="the src folder of an earlier release")
    parser.add_argument("--only", nargs="+", help="these rows alone")
    parser.add_argument("--queries", type=int, default=20)
    parser.add_argument("--quality-queries", type=int, default=1000)
    parser.add_argument("--cpu-seconds", action="store_true")
    given = parser.parse_args()
    os.environ.setdefault("TQDM_DISABLE", "1")
    if given.cpu_seconds:
        os.environ.update(CHURIM_THREADS="1", OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    benchmark = Benchmark(given)
    met = [is_met for part in given.parts for is_met in getattr(benchmark, part)()]
    benchmark.close()
    return exit_status(met)


if __name__ == "__main__":
    sys.exit(main())
