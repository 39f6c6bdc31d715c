"""Indexing and retrieval at scale, on made-up text and clustered vectors, since embedding would take hours.

python benchmarks/scale.py WORK_FOLDER [build] [search] [refresh] [updates] [kills] [--passages 1000000]

`search` and `updates` use the indexes that `build` leaves in the folder.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import time
import warnings
import zlib
from functools import partial
from pathlib import Path
from statistics import median

import lancedb
import numpy as np
from shared import exit_status, report, timed, whole_process

from churim import ChurimWarning, Document, Eligibility, Index, Pipeline, sync
from churim.index import filters
from churim.runtime.embedder import LocalEmbedder
from churim.text.terms import terms

_VOCABULARY = 50_000
_THEMES = 40
_TOPICS = 2000
_DIMENSIONS = 384


class _MadeUpLanguage:
    """Korean-like and English-like words by Zipf's law, and vectors that cluster as a real embedder's do."""

    def __init__(self) -> None:
        generator = np.random.default_rng(0)
        syllables = [chr(code) for code in generator.choice(np.arange(0xAC00, 0xD7A4), 800, replace=False)]
        letters = list("abcdefghiklmnoprstu")
        words = [
            "".join(generator.choice(syllables, 3) if rank % 2 else generator.choice(letters, 6))
            for rank in range(_VOCABULARY)
        ]
        self._words = np.array(words)
        self._cumulative_frequency = np.cumsum(1 / (np.arange(_VOCABULARY) + 10))
        # Topics lie within themes, and the variance falls off over the dimensions.
        self._spread = np.arange(1, _DIMENSIONS + 1) ** -0.5
        self._rotation = np.linalg.qr(generator.normal(size=(_DIMENSIONS, _DIMENSIONS)))[0].astype("f4")
        themes = generator.normal(size=(_THEMES, _DIMENSIONS))
        self._topics = themes[np.arange(_TOPICS) % _THEMES] + generator.normal(size=(_TOPICS, _DIMENSIONS))

    def text(self, generator: np.random.Generator, words: int = 100) -> str:
        draws = generator.random(words) * self._cumulative_frequency[-1]
        return " ".join(self._words[np.searchsorted(self._cumulative_frequency, draws)])

    def questions(self, count: int) -> list[str]:
        return [self.text(np.random.default_rng(seed), 6) for seed in range(count)]

    def vectors(self, texts: list[str]) -> np.ndarray:
        points = np.array([self._point(text) for text in texts], "f4")
        return points @ self._rotation / np.linalg.norm(points, axis=1, keepdims=True)

    def _point(self, text: str) -> np.ndarray:
        generator = np.random.default_rng(zlib.crc32(text.encode()))
        topic = self._topics[generator.integers(_TOPICS)]
        return (topic + generator.normal(size=_DIMENSIONS)) * self._spread


_LANGUAGE = _MadeUpLanguage()


def _groups_of(number: int) -> list[str]:
    """`staff` sees half of the documents, `team7` a twentieth, and `few` a thousandth."""
    groups = [f"team{number % 20}"]
    if number // 20 % 2:
        groups.append("staff")
    if number % 1000 == 1:
        groups.append("few")
    return groups


def _write_corpus(folder: Path, size: int) -> None:
    folder.mkdir(parents=True)
    generator = np.random.default_rng(size)
    with (folder / "corpus.jsonl").open("w", encoding="utf-8") as file:
        for number in range(size):
            record = {"id": f"d{number}", "text": _LANGUAGE.text(generator), "allow": _groups_of(number)}
            if number % 7 == 0:  # a seventh have dates, and a third of those have expired
                record |= {"valid_from": "2020-01-01", "valid_until": f"{2021 + number % 3 * 50}-12-31"}
            print(json.dumps(record, ensure_ascii=False), file=file)


def _fill(work: Path, passages: int) -> list[bool]:
    """Is what `build` runs in a process of its own, to measure its memory."""
    sync(Index(work / f"index-{passages}"), work / f"corpus-{passages}")
    return []


def _build(work: Path, passages: int) -> list[bool]:
    targets_met = []
    seconds = {}
    for size in (passages // 10, passages):
        if not (work / f"corpus-{size}").exists():
            _write_corpus(work / f"corpus-{size}", size)
        shutil.rmtree(work / f"index-{size}", ignore_errors=True)
        seconds[size], megabytes = whole_process([sys.executable, __file__, str(work), "fill", f"--passages={size}"])
        name = f"{size:,} passages in {seconds[size]:.0f} s, gigabytes"
        targets_met.append(report(name, megabytes / 1024, 2, most=True))
    growth = seconds[passages] / seconds[passages // 10]
    return [*targets_met, report("time for ten times the passages", growth, 12, most=True)]


def _retrieval_ms(index: Index, group: str, questions: list[str]) -> list[float]:
    """Times both retrievers' lookups for each question, without embedding it."""
    eligibility = Pipeline(index, None).eligibility([group], None)

    def retrieve(question: str, vector: np.ndarray) -> None:
        snapshot = index.snapshot()
        snapshot.match(terms(question), eligibility, 100)
        snapshot.nearest(vector, eligibility, 100)

    pairs = zip(questions, _LANGUAGE.vectors(questions), strict=True)
    return [1000 * timed(partial(retrieve, question, vector)) for question, vector in pairs]


def _search_ms(pipeline: Pipeline, questions: list[str]) -> float:
    return median(pipeline.search(question, groups=["staff"]).trace.ms for question in questions)


def _vector_recall(index: Index, eligibility: Eligibility, queries: np.ndarray) -> float:
    """The share of the 50 nearest passages, by a scan of every vector, that the vector index finds."""
    table = lancedb.connect(index.location).open_table("passages")
    eligible = filters.eligible(eligibility, superseded_ids=[], matches_any=lambda _: True, ids_matching=lambda _: [])
    scan = table.search().where(eligible).select(["id", "vector"])
    ids = []
    cosines = []
    for batch in scan.to_batches():
        ids += batch["id"].to_pylist()
        cosines.append(batch["vector"].flatten().to_numpy().reshape(-1, _DIMENSIONS) @ queries.T)
    nearest_ids = np.array(ids)[np.argsort(-np.concatenate(cosines), axis=0)[:50]].T
    recalls = []
    for query, expected in zip(queries, nearest_ids, strict=True):
        found = [passage.id for passage in index.snapshot().nearest(query, eligibility, 100)[:50]]
        recalls.append(np.isin(expected, found).mean())
    return float(np.mean(recalls))


def _search(work: Path, passages: int) -> list[bool]:
    index = Index(work / f"index-{passages}")
    pipeline = Pipeline(index)
    questions = _LANGUAGE.questions(1200)
    _retrieval_ms(index, "staff", questions[:300])  # a running server has its caches filled
    search_ms = _search_ms(pipeline, questions[:10])
    targets_met = []
    for start, group in ((300, "staff"), (600, "team7"), (900, "few")):
        times_ms = _retrieval_ms(index, group, questions[start : start + 200])
        median_ms = median(times_ms)
        recall = _vector_recall(index, pipeline.eligibility([group], None), _LANGUAGE.vectors(questions[:50]))
        targets_met += [
            report(f"{group}: p95 ms (median {median_ms:.0f})", np.percentile(times_ms, 95), 100, most=True),
            report(f"  median over a default search of {search_ms:.0f} ms", median_ms / search_ms, 0.1, most=True),
            report("  recall@50", recall, 0.95),
        ]
    return targets_met


def _megabytes_on_disk(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*")) >> 20


def _updates(work: Path, passages: int) -> list[bool]:
    original = work / f"index-{passages // 10}"
    updated = work / "updated"
    shutil.rmtree(updated, ignore_errors=True)
    index = Index(shutil.copytree(original, updated))
    pipeline = Pipeline(index)
    questions = _LANGUAGE.questions(50)

    def retrieval_and_search_ms() -> tuple[float, float]:
        _retrieval_ms(index, "staff", questions)  # fills the caches
        return median(_retrieval_ms(index, "staff", questions)), _search_ms(pipeline, questions[:5])

    retrieval_before, search_before = retrieval_and_search_ms()
    generator = np.random.default_rng(1)
    update_seconds = []
    for number in generator.integers(passages // 10, size=min(1000, passages // 100)).tolist():
        document = Document(f"d{number}", _LANGUAGE.text(generator), allow=_groups_of(number))
        update_seconds.append(timed(partial(index.add, [document])))
    retrieval_after, search_after = retrieval_and_search_ms()

    print(f"{1000 * np.mean(update_seconds):.0f} ms an update")
    print(f"on disk: {_megabytes_on_disk(original)} MB before, {_megabytes_on_disk(updated)} MB after")
    print(f"retrieval alone: {retrieval_before:.0f} ms before, {retrieval_after:.0f} ms after")
    name = f"search after {len(update_seconds):,} updates, over {search_before:.0f} ms"
    return [report(name, search_after / search_before, 1.5, most=True)]


def _index_command(folder: Path, location: Path) -> list[str]:
    return [sys.executable, "-m", "churim", "index", str(folder), "--index", str(location), "--no-vectors"]


def _refresh(work: Path, passages: int) -> list[bool]:
    generator = np.random.default_rng(2)
    files = passages // 100
    for number in range(files):
        path = work / "files" / str(number // 100) / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_LANGUAGE.text(generator), encoding="utf-8")
    command = [*_index_command(work / "files", work / "of-files"), "--allow", "staff"]
    first_seconds, _ = whole_process(command)
    again_seconds = median(whole_process(command)[0] for _ in range(3))
    return [report(f"seconds to refresh {files:,} files, indexed in {first_seconds:.0f}", again_seconds, 2, most=True)]


def _edition(number: int) -> str:
    """Editions differ in length, so that passages left over from an earlier one would show."""
    return f"Edition {number} of this text. " * (300 + 200 * (number % 3))


def _kills(work: Path, kills: int) -> list[bool]:
    """Each run of `churim index` finds a new edition of every document, and is killed at a random moment."""
    folder = work / "editions"
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{number}.txt" for number in range(400)]
    command = _index_command(folder, work / "killed")

    def write_edition(number: int) -> None:
        for name in names:
            (folder / name).write_text(_edition(number))

    for edition in range(2):  # the second run replaces documents, as the killed ones will
        write_edition(edition)
        run_seconds, _ = whole_process(command)

    generator = random.Random(0)
    killed_in_time = 0
    broken = 0
    for edition in range(2, 2 + kills):
        write_edition(edition)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as writer:
            time.sleep(generator.uniform(0.3, 1) * run_seconds)
            if writer.poll() is None:
                killed_in_time += 1
            writer.kill()
        broken += len(names) - _count_whole_editions(Index(work / "killed"), names)
    name = f"documents lost or half-written in {kills} kills, {killed_in_time} of them in time"
    return [report(name, broken, 0, most=True)]


def _count_whole_editions(index: Index, names: list[str]) -> int:
    whole = 0
    for stored in index.snapshot().look_up(names).values():
        words = " ".join(passage.text for passage, _ in stored).split()
        if words == _edition(int(words[1])).split():
            whole += 1
    return whole


def main() -> int:
    """Runs the named parts of the benchmark, and returns 1 if one misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["build", "search", "refresh", "updates", "kills"])
    parser.add_argument("--passages", type=int, default=1_000_000, help="`refresh` writes a file for every 100.")
    parser.add_argument("--kills", type=int, default=50)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ChurimWarning)  # that the model cannot read the made-up words
    # Passages get made-up vectors, while questions are still embedded, as that is part of a search's time.
    LocalEmbedder.passages = lambda _, texts: _LANGUAGE.vectors(texts)

    parts = {"fill": _fill, "build": _build, "search": _search, "refresh": _refresh, "updates": _updates}
    targets_met = []
    for name in arguments.parts:
        if name == "kills":
            targets_met += _kills(arguments.work, arguments.kills)
        else:
            targets_met += parts[name](arguments.work, arguments.passages)
    return exit_status(targets_met)


if __name__ == "__main__":
    sys.exit(main())
