"""How often the right passage comes first, and is delivered, on folders of files.

    python benchmarks/folders.py FOLDER... [--split train] [--set prior_weight=0] [--passage-tokens 220] [--misses]

Each folder holds files/ and a questions.csv. A hit is right if it comes from the labelled document, holds the quote
in its title, section or text, and lies on the page, where those are given. "First" is the share of answerable
questions whose first hit is right, and "delivered" the share with a right hit in the context. "Characters" is the
mean length of that context. The index and the scores are kept in the cache, so a second run is quick.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import yaml

from churim import Index, Pipeline, Reranker, Settings, sync
from churim.core.cache import cache_folder, digest
from churim.evaluation import Question, load_questions
from churim.evaluation.score_cache import CachedScorer


class Outcome(NamedTuple):
    """What one question got.

    Attributes:
        first: Whether its first hit is right.
        delivered: Whether any hit is.
        pooled: Whether a right passage reached the reranker.
        characters: The length of the hits' texts together.
    """

    first: bool
    delivered: bool
    pooled: bool
    characters: int


def ask(pipeline: Pipeline, question: Question) -> Outcome:
    """Searches for one answerable question."""
    trace = pipeline.search(question.text, groups=question.groups, as_of=question.as_of).trace
    right = {each.passage.key for each in trace.pool if any(label.found_in(each.passage) for label in question.answers)}
    context = [candidate.passage for candidate in trace.context]
    is_right = [passage.key in right for passage in context]
    return Outcome(any(is_right[:1]), any(is_right), bool(right), sum(len(passage.text) for passage in context))


def run(folder: Path, settings: Settings, given: argparse.Namespace) -> None:
    """Indexes one folder, and prints its figures by split and by tag."""
    files = (folder / "files").resolve()
    place = cache_folder("indexes") / digest("folders", files, given.passage_tokens, given.no_vectors)
    index = Index(place, embedder=None if given.no_vectors else "default", passage_tokens=given.passage_tokens)
    sync(index, files)
    pipeline = Pipeline(
        index, CachedScorer(Reranker(settings=settings)) if settings.rerank else None, settings=settings
    )
    slices = defaultdict(list)
    for question in load_questions(folder / "questions.csv", given.split):
        if not question.answers:
            continue
        outcome = ask(pipeline, question)
        slices[0, "all"].append(outcome)
        if question.split:
            slices[1, f"split {question.split}"].append(outcome)
        for tag in question.tags:
            slices[2, tag].append(outcome)
        if given.misses and not outcome.first:
            print(f"missed: {question.text} {question.tags} {outcome}")
    print(f"\n{folder.name:<16}questions   first  delivered  in pool  characters")
    for (_, name), outcomes in sorted(slices.items()):
        first, delivered, pooled, characters = map(fmean, zip(*outcomes, strict=True))
        print(f"{name:<16}{len(outcomes):>9}{first:>8.3f}{delivered:>11.3f}{pooled:>9.3f}{characters:>12,.0f}")


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--split", help="only these questions")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="overrides a setting")
    parser.add_argument("--passage-tokens", type=int)
    parser.add_argument("--no-vectors", action="store_true", help="BM25 alone as the first stage")
    parser.add_argument("--misses", action="store_true", help="list the questions whose first hit is wrong")
    given = parser.parse_args()
    changes = {name: yaml.safe_load(value) for name, _, value in (each.partition("=") for each in given.set)}
    for folder in given.folders:
        run(folder, Settings.load().with_changes(**changes), given)


if __name__ == "__main__":
    main()
