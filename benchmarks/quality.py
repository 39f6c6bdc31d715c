"""nDCG@10 of the defaults beside the textbook recipe, on BEIR folders.

    python benchmarks/quality.py DATA_FOLDER/* [--split train] [--plot docs/quality.svg]

The textbook recipe cuts each pair at 512 tokens and sorts by the logit, here in int8 and over the documents that RRF
ranks first. Scores are kept in the cache, so a second run is quick. --plot also takes times, on an idle machine.
"""

import argparse
import random
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from shared import Collection, joined, report, timed

from churim import Document, Judgement, Pipeline, Reranker
from churim.evaluation import evaluate, load_questions
from churim.evaluation.labels import has_split
from churim.evaluation.metrics import HEADLINE, measure
from churim.evaluation.score_cache import CachedScorer
from churim.report import plots

TIMED_QUERIES = 6
FLOORS = {"autorag-ko": 0.965, "tydiqa-ko": 0.92, "scifact": 0.72, "xor-ko-q-en-d": 0.62}


class Textbook:
    name, order_only = "textbook", False

    def __init__(self, reranker: Reranker) -> None:
        self._reranker, self.identity = reranker, f"textbook {reranker.name}"

    def score(self, query: str, candidates: Sequence[Document], *_: object) -> list[Judgement]:
        return [Judgement(float(s)) for s in self._reranker.predict([(query, joined(c)) for c in candidates])]


def figures(folder: Path, split: str, depth: int, reranker: Reranker) -> dict[str, list[float]]:
    """Each question's nDCG@10 under each method."""
    collection, found = Collection(folder), defaultdict(list)
    scorers = {"textbook": CachedScorer(Textbook(reranker)), "rerank": CachedScorer(reranker)}
    for question in load_questions(folder, split):
        documents = collection.candidates(question, depth, merge="rrf")
        found["rrf"].append(measure(question, [document.id for document in documents])[HEADLINE])
        for name, scorer in scorers.items():
            judged = zip(documents, scorer.score(question.text, documents), strict=True)
            ranking = [document.id for document, _ in sorted(judged, key=lambda pair: -pair[1].logit)]
            found[name].append(measure(question, ranking)[HEADLINE])
    columns = {"bm25": "retriever:bm25", "dense": "retriever:dense", "weighted": "before", "search": "after"}
    for outcome in evaluate(folder, split=split, reranker=reranker).outcomes:
        for name, source in columns.items():
            found[name].append(outcome.metrics.get(source, {}).get(HEADLINE, 0))
    return found


def times(folder: Path, split: str, depth: int, reranker: Reranker) -> dict[str, float]:
    """Mean milliseconds on a seeded sample, measured afresh."""
    collection, found = Collection(folder), defaultdict(list)
    plain, default = Pipeline(collection.index, None), Pipeline(collection.index, reranker)
    for question in random.Random(0).sample(load_questions(folder, split), TIMED_QUERIES):
        query, documents = question.text, collection.candidates(question, depth, merge="rrf")
        calls = {
            "first stage": partial(plain.search, query),
            "textbook": partial(Textbook(reranker).score, query, documents),
            "rerank": partial(reranker.rerank, query, documents),
            "search": partial(default.search, query),
        }
        for name, call in calls.items():
            found[f"{name} ms"].append(timed(call) * 1000)
    return {name: fmean(values) for name, values in found.items()}


def draw(means: dict[str, float], depth: int, path: Path) -> None:
    first_stage = means["first stage ms"]
    points = {
        "weighted fusion, no reranker": (first_stage, means["weighted"], "plain"),
        "RRF, no reranker": (first_stage, means["rrf"], "plain"),
        f"RRF + textbook, {depth}": (first_stage + means["textbook ms"], means["textbook"], "bad"),
        f"RRF + rerank, {depth}": (first_stage + means["rerank ms"], means["rerank"], "accent"),
        "search, defaults": (means["search ms"], means["search"], "good"),
    }
    spent, quality, _ = zip(*points.values(), strict=True)
    axes = plots.linear_axis("ms a query", 0, max(spent)), plots.linear_axis("mean nDCG@10", min(quality), max(quality))
    plot = plots.Plot("Quality against time", *axes)
    for name, (ms, ndcg, style) in points.items():
        plot.dot(ms, ndcg, style, name, 5)
        plot.label(ms, ndcg, name)
    style = (Path(plots.__file__).parent / "templates" / "plot.css").read_text()
    path.write_text(str(plot.svg()).replace(">", f"><style>svg {{ background: #fff; }}\n{style}</style>", 1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--depth", type=int, default=20, help="documents given to the textbook recipe and to rerank")
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    reranker, each, met = Reranker(), [], []
    for folder in (folder for folder in given.folders if has_split(folder, given.split)):
        found = figures(folder, given.split, given.depth, reranker)
        each.append(own := {name: fmean(values) for name, values in found.items()})
        if given.plot:
            own |= times(folder, given.split, given.depth, reranker)
        print(f"\n{folder.name}:", {name: round(value, 3) for name, value in own.items()}, flush=True)
        if not has_split(folder, "train"):
            print("questions not tuned on:", {n: round(fmean(v[1::2]), 3) for n, v in found.items()})
        met.append(report("rerank minus textbook", own["rerank"] - own["textbook"], -0.01))
        met.append(report("search minus the best retriever", own["search"] - max(own["bm25"], own["dense"]), 0))
        met.append(report("search", own["search"], FLOORS.get(folder.name, 0)))
    means = {name: fmean(own[name] for own in each) for name in each[0]}
    print("\nmean:", {name: round(value, 3) for name, value in means.items()})
    met.append(report("rerank minus textbook", means["rerank"] - means["textbook"], 0))
    met.append(report("search minus textbook", means["search"] - means["textbook"], 0.03))
    if given.plot:
        draw(means, given.depth, given.plot)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
