"""What the benchmarks have in common."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Unpack

from churim import Document, Pipeline
from churim.core.overrides import SearchOverrides
from churim.documents.readers import read_file
from churim.evaluation import Question
from churim.index.folder_cache import FolderCache

L6 = "cross-encoder/ms-marco-MiniLM-L6-v2"

_MEASURING_PARENT = """
import resource, subprocess, sys, time
started = time.perf_counter()
assert subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode in (0, 1)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Collection:
    """A collection in BEIR layout, indexed in the cache as `churim eval` does it.

    Args:
        folder: Holds corpus.jsonl.

    Attributes:
        name: The folder's name.
        documents: The whole documents, by id.
        index: Their index.
    """

    def __init__(self, folder: Path) -> None:
        corpus = folder / "corpus.jsonl"
        self.folder = folder
        self.name = folder.name
        self.documents = {document.id: document for document in read_file(corpus, "")}
        self.index = FolderCache(corpus)
        self.index.refresh()

    def candidates(self, question: Question, count: int, **first_stage: Unpack[SearchOverrides]) -> list[Document]:
        """Returns the first stage's best documents, whole, in the order of their best passages.

        Args:
            question: What to search for.
            count: How many documents.
            first_stage: Settings such as `retrieval` and `merge`.
        """
        trace = Pipeline(self.index, None, pool=max(100, 2 * count), **first_stage).search(question.text).trace
        ranked_ids = list(dict.fromkeys(candidate.passage.id for candidate in trace.candidates))
        return [self.documents[document_id] for document_id in ranked_ids[:count]]


def joined(document: Document) -> str:
    """Returns a document as one string, as other rerankers are given it.

    Args:
        document: Its title goes before its text.
    """
    return f"{document.title} {document.text}".strip()


def report(name: str, figure: float, target: float, most: bool = False) -> bool:
    """Prints a figure beside its target, and returns whether the target is met.

    Args:
        name: What was measured.
        figure: The measurement.
        target: The least that it should be.
        most: Makes the target the most that it should be.
    """
    is_met = figure <= target if most else figure >= target
    bound = "at most" if most else "at least"
    remark = "" if is_met else " MISSED"
    print(f"{name}: {figure:.3f} (target {bound} {target}){remark}", flush=True)
    return is_met


def exit_status(targets_met: Sequence[bool]) -> int:
    """Returns 0 if every target was met, and otherwise 1.

    Args:
        targets_met: What each call of `report` returned.
    """
    return 0 if all(targets_met) else 1


def timed(call: Callable[[], object]) -> float:
    """Returns the seconds that a call takes.

    Args:
        call: Is called once.
    """
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def whole_process(command: list[str]) -> tuple[float, float]:
    """Runs a command, and returns its seconds and its peak memory in megabytes.

    A small parent process starts it, since a child inherits its parent's peak.

    Args:
        command: The program and its arguments.
    """
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", _MEASURING_PARENT, *command]).split()
    return float(seconds), float(megabytes)
