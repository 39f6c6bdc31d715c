"""Indexing and retrieval at scale, on made-up text and clustered vectors, since embedding would take hours.

python benchmarks/scale.py WORK_FOLDER [build] [search] [refresh] [updates] [kills] [--passages 1000000]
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
from shared import report, timed, whole_process

from churim import ChurimWarning, Document, Index, Pipeline, sync
from churim.index import filters
from churim.runtime.embedder import LocalEmbedder
from churim.text.terms import terms

warnings.simplefilter("ignore", ChurimWarning)  # that the made-up words cannot be read

VOCABULARY, WORDS, CLUSTERS, WIDTH = 50_000, 100, 2000, 384
_chance = np.random.default_rng(0)
_SYLLABLES = [chr(code) for code in _chance.choice(np.arange(0xAC00, 0xD7A4), 800, replace=False)]
_WORDS = np.array(
    [
        "".join(_chance.choice(_SYLLABLES, 3) if rank % 2 else _chance.choice(list("abcdefghiklmnoprstu"), 6))
        for rank in range(VOCABULARY)
    ]
)
_ZIPF = np.cumsum(1 / (np.arange(VOCABULARY) + 10))
# Topics within themes, with variance that falls off over the dimensions, as a real embedder's does.
_SPECTRUM = np.arange(1, WIDTH + 1) ** -0.5
_TURN = np.linalg.qr(_chance.normal(size=(WIDTH, WIDTH)))[0].astype("f4")
_CENTRES = _chance.normal(size=(40, WIDTH))[np.arange(CLUSTERS) % 40] + _chance.normal(size=(CLUSTERS, WIDTH))


def text(chance: np.random.Generator, words: int = WORDS) -> str:
    return " ".join(_WORDS[np.searchsorted(_ZIPF, chance.random(words) * _ZIPF[-1])])


def vectors(texts: list[str]) -> np.ndarray:
    chances = [np.random.default_rng(zlib.crc32(own.encode())) for own in texts]
    points = np.array([(_CENTRES[c.integers(CLUSTERS)] + c.normal(size=WIDTH)) * _SPECTRUM for c in chances], "f4")
    return points @ _TURN / np.linalg.norm(points, axis=1, keepdims=True)


def groups_of(number: int) -> list[str]:
    """Everyone is in `staff` for half of the index; `team7` sees a twentieth, and `few` a thousandth."""
    return [f"team{number % 20}", *["staff"] * (number // 20 % 2), *["few"] * (number % 1000 == 1)]


def fill(work: Path, passages: int) -> list[bool]:
    LocalEmbedder.passages = lambda _, texts: vectors(texts)
    sync(Index(work / f"index-{passages}"), work / f"corpus-{passages}")
    return []


def build(work: Path, passages: int) -> list[bool]:
    met, seconds = [], {}
    for size in (passages // 10, passages):
        if not (folder := work / f"corpus-{size}").exists():
            folder.mkdir(parents=True)
            chance = np.random.default_rng(size)
            with (folder / "corpus.jsonl").open("w", encoding="utf-8") as file:
                for number in range(size):
                    record = {"id": f"d{number}", "text": text(chance), "allow": groups_of(number)}
                    if number % 7 == 0:  # a seventh have dates, and a third of those have expired
                        record |= {"valid_from": "2020-01-01", "valid_until": f"{2021 + number % 3 * 50}-12-31"}
                    print(json.dumps(record, ensure_ascii=False), file=file)
        shutil.rmtree(work / f"index-{size}", ignore_errors=True)
        seconds[size], megabytes = whole_process([sys.executable, __file__, str(work), "fill", f"--passages={size}"])
        met.append(report(f"{size:,} passages in {seconds[size]:.0f} s, gigabytes", megabytes / 1024, 2, most=True))
    return [*met, report("time for ten times the passages", seconds[passages] / seconds[passages // 10], 12, most=True)]


def questions(count: int) -> list[str]:
    return [text(np.random.default_rng(seed), 6) for seed in range(count)]


def retrieval_ms(index: Index, group: str, asked: list[str]) -> list[float]:
    """Both retrievers' lookups, without embedding the question."""
    eligibility = Pipeline(index, None).eligibility([group], None)

    def retrieve(question: str, vector: np.ndarray) -> None:
        (snapshot := index.snapshot()).match(terms(question), eligibility, 100)
        snapshot.nearest(vector, eligibility, 100)

    return [1000 * timed(partial(retrieve, *pair)) for pair in zip(asked, vectors(asked), strict=True)]


def search(work: Path, passages: int) -> list[bool]:
    index, met, asked = Index(work / f"index-{passages}"), [], questions(1200)
    table, pipeline = lancedb.connect(index.location).open_table("passages"), Pipeline(index)
    retrieval_ms(index, "staff", asked[:300])  # a running server has its caches filled
    whole = median(pipeline.search(question, groups=["staff"]).trace.ms for question in asked[:10])
    for place, group in enumerate(("staff", "team7", "few"), 1):
        times = retrieval_ms(index, group, asked[300 * place : 300 * place + 200])
        met.append(report(f"{group}: p95 ms (median {median(times):.0f})", np.percentile(times, 95), 100, most=True))
        met.append(report(f"  median over a default search of {whole:.0f} ms", median(times) / whole, 0.1, most=True))
        eligibility, queries = pipeline.eligibility([group], None), vectors(asked[:50])
        ids, scores = [], []
        for batch in (
            table.search().where(filters.eligible(eligibility, [], bool)).select(["id", "vector"]).to_batches()
        ):
            ids += batch["id"].to_pylist()
            scores.append(batch["vector"].flatten().to_numpy().reshape(-1, WIDTH) @ queries.T)
        exact = np.array(ids)[np.argsort(-np.concatenate(scores), axis=0)[:50]].T
        found = ([hit.id for hit in index.snapshot().nearest(query, eligibility, 100)[:50]] for query in queries)
        met.append(report("  recall@50", np.mean([np.isin(*pair) for pair in zip(exact, found, strict=True)]), 0.95))
    return met


def updates(work: Path, passages: int) -> list[bool]:
    LocalEmbedder.passages = lambda _, texts: vectors(texts)
    shutil.rmtree(work / "updated", ignore_errors=True)
    index, chance = Index(shutil.copytree(work / f"index-{passages // 10}", work / "updated")), np.random.default_rng(1)
    pipeline = Pipeline(index)

    def search_ms() -> tuple[float, float]:
        alone = [median(retrieval_ms(index, "staff", questions(50))) for _ in range(2)][1]
        return alone, median(pipeline.search(question, groups=["staff"]).trace.ms for question in questions(5))

    before = search_ms()
    numbers = chance.integers(passages // 10, size=1000).tolist()
    spent = sum(timed(partial(index.add, [Document(f"d{n}", text(chance), allow=groups_of(n))])) for n in numbers)
    after = search_ms()
    sizes = (
        sum(f.stat().st_size for f in own.rglob("*")) >> 20 for own in (work / f"index-{passages // 10}", index.folder)
    )
    print(f"{spent:.0f} ms an update; megabytes on disk before and after:", *sizes)
    print(f"retrieval alone: {before[0]:.0f} ms before, {after[0]:.0f} ms after")
    return [report(f"search after 1,000 updates, over {before[1]:.0f} ms", after[1] / before[1], 1.5, most=True)]


def refresh(work: Path, _: int) -> list[bool]:
    chance = np.random.default_rng(2)
    for number in range(10_000):
        (file := work / "files" / str(number // 100) / f"{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text(chance), encoding="utf-8")
    command = [sys.executable, "-m", "churim", "index", str(work / "files"), "--index", str(work / "of-files")]
    first, *again = (whole_process([*command, "--no-vectors", "--allow", "staff"])[0] for _ in range(4))
    return [report(f"seconds to refresh 10,000 files, indexed in {first:.0f}", median(again), 2, most=True)]


def kills(work: Path, _: int) -> list[bool]:
    """Every run finds a new edition of each document, of another length, and is killed at a random moment."""
    (folder := work / "editions").mkdir(exist_ok=True)
    names, chance, broken, cut_short = [f"{number}.txt" for number in range(400)], random.Random(0), 0, 0
    command = [sys.executable, "-m", "churim", "index", str(folder), "--index", str(work / "killed"), "--no-vectors"]
    for edition in range(52):
        for name in names:
            (folder / name).write_text(f"Edition {edition} of this text. " * (300 + 200 * (edition % 3)))
        if edition < 2:
            whole = whole_process(command)[0]
            continue
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as writer:
            time.sleep(chance.uniform(0.3, 1) * whole)
            cut_short += writer.poll() is None
            writer.kill()
        stored = Index(work / "killed").snapshot().look_up(names).values()
        texts = [" ".join(passage.text for passage, _ in own).split() for own in stored]
        broken += len(names) - sum(words == words[:5] * (300 + 200 * (int(words[1]) % 3)) for words in texts)
    return [report(f"documents lost or half-written in 50 kills, {cut_short} of them in time", broken, 0, most=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["build", "search", "refresh", "updates", "kills"])
    parser.add_argument("--passages", type=int, default=1_000_000)
    given = parser.parse_args()
    parts = {part.__name__: part for part in (fill, build, search, refresh, updates, kills)}
    met = [result for part in given.parts for result in parts[part](given.work, given.passages)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
