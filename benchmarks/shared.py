"""What the benchmarks have in common."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from churim import Document, Pipeline
from churim.documents.readers import read_file
from churim.evaluation import Question
from churim.index.folder_cache import FolderCache

L6 = "cross-encoder/ms-marco-MiniLM-L6-v2"


class Collection:
    """A BEIR folder, with the index that `churim eval` keeps for it."""

    def __init__(self, folder: Path) -> None:
        corpus = folder / "corpus.jsonl"
        self.folder, self.name = folder, folder.name
        self.documents = {document.id: document for document in read_file(corpus, "")}
        self.index = FolderCache(corpus)
        self.index.refresh()

    def candidates(self, question: Question, count: int, **first_stage: object) -> list[Document]:
        """Whole documents, in the order of their best passages."""
        trace = Pipeline(self.index, None, pool=max(100, 2 * count), **first_stage).search(question.text).trace
        ids = dict.fromkeys(candidate.passage.id for candidate in trace.candidates)
        return [self.documents[name] for name in list(ids)[:count]]


def joined(document: Document) -> str:
    return f"{document.title} {document.text}".strip()


def report(name: str, figure: float, target: float, most: bool = False) -> bool:
    met = figure <= target if most else figure >= target
    print(
        f"{name}: {figure:.3f} (target {'at most' if most else 'at least'} {target}){'' if met else ' MISSED'}",
        flush=True,
    )
    return met


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def whole_process(command: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes. A small parent starts it, since a child inherits its parent's peak."""
    measure = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "assert subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode in (0, 1);"
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", measure, *command]).split()
    return float(seconds), float(megabytes)
