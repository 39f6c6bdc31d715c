"""How often the right passage comes first, and is delivered, on folders of files.

    python benchmarks/folders.py FOLDER... [--split train] [--set prior_weight=0] [--passage-tokens 220] [--misses]

Each folder holds files/ and a questions.csv. A hit is right if it comes from the labelled document, holds the quote
in its title, section or text, and lies on the page, where those are given. "First" is the share of answerable
questions whose first hit is right, and "delivered" the share with a right hit in the context. "Characters" is the
mean length of that context. "Marked" is the share of right hits whose marked sentence holds the quote. The index and
the scores are kept in the cache, so a second run is quick.
"""

import argparse
import math
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import yaml
from shared import report

from churim import Index, Pipeline, Reranker, Settings, sync
from churim.core.cache import cache_folder, digest
from churim.core.records import Span
from churim.core.trace import Candidate, Trace
from churim.evaluation import Question, load_questions
from churim.evaluation.labels import squeezed
from churim.evaluation.score_cache import CachedScorer
from churim.rerank.marking import answer_sentences

# For default settings, on all of a folder's questions: a slice, a measure, and the least that it should be.
TARGETS = {
    "office-ko": [
        ("all", "first", 0.80),
        ("all", "delivered", 0.90),
        ("all", "marked", 0.85),
        ("offtopic", "empty", 0.90),
        ("nearmiss", "empty", 1 / 3),
    ],
    "filings-en": [("all", "first", 0.20), ("all", "delivered", 0.35), ("all", "right_file", 0.85)],
}
MOST_CHARACTERS = {"office-ko": 800}


class Outcome(NamedTuple):
    """What one question got.

    Attributes:
        first: Whether its first hit is right.
        delivered: Whether any hit is.
        in_pool: Whether a right passage reached the reranker.
        right_file: Whether its first hit comes from the right document.
        first_stage: Whether the first stage's best is right.
        logit_alone: Whether the pool's highest logit is right.
        uncut: Whether the ranking's best is right, before any cut.
        empty: Whether it got no hit.
        characters: The length of the hits' texts together.
        marked: Whether the sentence marked in the first right hit holds the quote. `None` without such a hit.
        in_sentence: The same, but `None` too if the quote is in none of its sentences, as when it is a heading.
    """

    first: bool
    delivered: bool
    in_pool: bool
    right_file: bool
    first_stage: bool
    logit_alone: bool
    uncut: bool
    empty: bool
    characters: int
    marked: bool | None
    in_sentence: bool | None


def ask(pipeline: Pipeline, reranker: Reranker | None, question: Question) -> Outcome:
    """Searches for one question."""
    trace = pipeline.search(question.text, groups=question.groups, as_of=question.as_of).trace

    def any_right(candidates: list[Candidate]) -> bool:
        return any(question.answered_by(candidate.passage) for candidate in candidates)

    scored = [candidate for candidate in trace.pool if candidate.logit is not None]
    marked, is_markable = check_mark(reranker, question, trace)
    return Outcome(
        first=any_right(trace.context[:1]),
        delivered=any_right(trace.context),
        in_pool=any_right(trace.pool),
        right_file=any(hit.passage.id == label.id for hit in trace.context[:1] for label in question.answers),
        first_stage=any_right(trace.pool[:1]),
        logit_alone=any_right(sorted(scored, key=lambda candidate: -candidate.logit)[:1]),
        uncut=any_right(trace.ranking[:1]),
        empty=not trace.context,
        characters=sum(len(candidate.passage.text) for candidate in trace.context),
        marked=marked,
        in_sentence=marked if is_markable else None,
    )


def check_mark(reranker: Reranker | None, question: Question, trace: Trace) -> tuple[bool | None, bool]:
    """Returns whether the mark in the first right hit holds the quote, and whether any of its sentences does."""
    quotes = [squeezed(label.quote) for label in question.answers if label.quote]
    right = [candidate.passage for candidate in trace.context if question.answered_by(candidate.passage)]
    if not (reranker and quotes and right):
        return None, False

    def holds_quote(span: Span) -> bool:
        return any(quote in squeezed(right[0].text[slice(*span)]) for quote in quotes)

    [mark] = reranker.mark(trace.search_query, right[:1])  # the cached scorer marks nothing
    return mark is not None and holds_quote(mark), any(map(holds_quote, answer_sentences(right[0])))


def mean(values: Iterable[float | None]) -> float:
    """Returns the mean of the values that are known."""
    return fmean([value for value in values if value is not None] or [math.nan])


def run(folder: Path, settings: Settings, given: argparse.Namespace) -> bool:
    """Indexes one folder, prints its figures by split and by tag, and returns whether it met its targets."""
    files = (folder / "files").resolve()
    place = cache_folder("indexes") / digest("folders", files, given.passage_tokens, given.no_vectors)
    index = Index(place, embedder=None if given.no_vectors else "default", passage_tokens=given.passage_tokens)
    sync(index, files)
    reranker = Reranker(settings=settings) if settings.rerank else None
    pipeline = Pipeline(index, CachedScorer(reranker) if reranker else None, settings=settings)
    slices = defaultdict(list)
    for question in load_questions(folder / "questions.csv", given.split):
        outcome = ask(pipeline, reranker, question)
        if question.answers:
            slices[0, "all"].append(outcome)
        if question.answers and question.split:
            slices[1, f"split {question.split}"].append(outcome)
        for tag in question.tags:
            slices[2, tag].append(outcome)
        if given.misses and not (outcome.first if question.answers else outcome.empty):
            print(f"missed: {question.text} {question.tags} {outcome}")

    print(f"\n{folder.name:<12}", *(f"{name:>11}" for name in ("questions", *Outcome._fields)))
    means = {}
    for (_, name), outcomes in sorted(slices.items()):
        means[name] = dict(zip(Outcome._fields, map(mean, zip(*outcomes, strict=True)), strict=True))
        print(f"{name:<12} {len(outcomes):>11}", *(f"{value:>11.3f}" for value in means[name].values()))
    if given.set or given.split:
        return True
    met = [
        report(f"{name}, {measure}", means[name][measure], least)
        for name, measure, least in TARGETS.get(folder.name, ())
    ]
    if folder.name in MOST_CHARACTERS:
        met.append(report("characters", means["all"]["characters"], MOST_CHARACTERS[folder.name], most=True))
    parts = max(means["all"]["first_stage"], means["all"]["logit_alone"])
    met.append(report("the ranking, less the better of its two stages", means["all"]["uncut"] - parts, -0.01))
    return all(met)


def main() -> int:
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
    met = [run(folder, Settings.load().with_changes(**changes), given) for folder in given.folders]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
