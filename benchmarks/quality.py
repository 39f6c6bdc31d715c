"""nDCG@10 of each stage of a default search, on collections in BEIR layout.

    python benchmarks/quality.py DATA_FOLDER... [--split train] [--keywords] [--limit 200] [--model M --embedder E]

Every column ranks the same candidates of the same questions. --keywords asks each question as people type into a search
box, without its question words and particles. Indexes and scores are kept in the cache, so a second run is quick.
"""

import argparse
import random
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from shared import Collection, exit_status, report

from churim import Index, Pipeline, Reranker, sync
from churim.core.cache import cache_folder, digest
from churim.core.trace import Candidate, Trace
from churim.evaluation import Question, load_questions
from churim.evaluation.metrics import HEADLINE, collapse, measure
from churim.evaluation.score_cache import CachedScorer

# What `search` must keep, within 0.01 each and on average, on all test questions with the default models.
BASELINES = {"autorag-ko": 0.957, "tydiqa-ko": 0.906, "tydiqa-en": 0.955, "scifact": 0.724, "xor-ko-q-en-d": 0.666}
TOLERANCE = 0.01

FUNCTION_WORD = re.compile(
    r"(?:무엇|뭐|언제|어디|누구|누가|몇|얼마|어떻|어떤|어느|무슨|왜).*|wh(?:at|en|ere|o|om|ich|y)|how|many|much"
    r"|is|are|was|were|be|do|does|did|has|have|had|can|the|an?|of|in|on|at|to|for|with|by|from|and|that",
    re.IGNORECASE,
)
PARTICLE = re.compile(r"(?<=[가-힣]{2})(?:에서|에게|으로|[은는이가을를의에와과])$")


def as_keywords(question: str) -> str:
    """Returns a question without its question words, function words and particles."""
    words = [word.strip("?.,") for word in question.split()]
    return " ".join(PARTICLE.sub("", word) for word in words if not FUNCTION_WORD.fullmatch(word)) or question


def rankings(trace: Trace, without_advice: Trace) -> dict[str, list[Candidate]]:
    """Returns the order that each stage gives one question's candidates."""
    by_retriever = {
        name: sorted((each for each in trace.candidates if name in each.ranks), key=lambda each: each.ranks[name])
        for name in ("bm25", "dense")
    }
    return {
        **by_retriever,
        "first stage": trace.pool,
        "reranker alone": without_advice.ranking,
        "search": trace.ranking,
    }


def mean_figures(pipeline: Pipeline, questions: list[Question], keywords: bool) -> dict[str, float]:
    """Returns each stage's mean nDCG@10, and the share of right first hits that the default cut takes away."""
    figures = defaultdict(list)
    settings = pipeline.settings.with_changes(top_k=10)
    eligibility = pipeline.eligibility(None, None)
    for question in questions:
        text = as_keywords(question.text) if keywords else question.text
        retrieved = pipeline.retrieve(text, eligibility, settings)
        trace = pipeline.run(text, eligibility, settings, retrieved=retrieved)
        alone = pipeline.run(text, eligibility, settings.with_changes(prior_weight=0), retrieved=retrieved)
        for name, ranking in rankings(trace, alone).items():
            documents = collapse(question, (candidate.passage for candidate in ranking))
            figures[name].append(measure(question, documents)[HEADLINE])
        if trace.ranking and question.answered_by(trace.ranking[0].passage):
            figures["wrongly empty"].append(not trace.context)
    return {name: fmean(values) for name, values in figures.items()}


def open_index(folder: Path, embedder: str | None) -> Index:
    """Returns a collection's index, with the default embedder or another."""
    if embedder is None:
        return Collection(folder).index
    index = Index(cache_folder("indexes") / digest(folder.resolve(), embedder), embedder=embedder)
    sync(index, folder / "corpus.jsonl")
    return index


def main() -> int:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--keywords", action="store_true")
    parser.add_argument("--limit", type=int, help="a seeded sample of this many questions")
    parser.add_argument("--model", help="another reranker")
    parser.add_argument("--embedder", help="another embedder")
    given = parser.parse_args()
    is_default = given.split == "test" and not (given.keywords or given.limit or given.model or given.embedder)

    scorer = CachedScorer(Reranker(given.model))
    gains = []
    met = []
    for folder in given.folders:
        questions = load_questions(folder, given.split)
        if given.limit and given.limit < len(questions):
            questions = random.Random(0).sample(questions, given.limit)
        figures = mean_figures(Pipeline(open_index(folder, given.embedder), scorer), questions, given.keywords)
        print(f"\n{folder.name}, {len(questions)} questions:", {name: round(mean, 4) for name, mean in figures.items()})
        better_stage = max(figures["first stage"], figures["reranker alone"])
        met.append(report("search, less the better of its two stages", figures["search"] - better_stage, -TOLERANCE))
        if is_default and folder.name in BASELINES:
            gains.append(figures["search"] - BASELINES[folder.name])
            met.append(report("search, less the baseline", gains[-1], -TOLERANCE))
    if len(gains) == len(BASELINES):
        met.append(report("\nmean of search, less the baselines'", fmean(gains), 0))
    return exit_status(met)


if __name__ == "__main__":
    sys.exit(main())
