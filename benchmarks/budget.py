"""Does `budget_ms` return on time, and how much quality does half the time keep? Run it on an idle machine.

python benchmarks/budget.py BEIR_FOLDER [--queries 60]
"""

import argparse
import random
import sys
import time
from pathlib import Path
from statistics import fmean

from shared import Collection, exit_status, report

from churim import Pipeline
from churim.evaluation import Question, load_questions
from churim.evaluation.metrics import HEADLINE, collapse, measure, percentiles
from churim.evaluation.outcomes import final_order


def _search_all(
    pipeline: Pipeline, questions: list[Question], budget_ms: float | None = None
) -> tuple[float, list[float]]:
    """Returns the mean nDCG@10, and each search's milliseconds."""
    qualities = []
    times_ms = []
    for question in questions:
        started = time.perf_counter()
        trace = pipeline.search(question.text, budget_ms=budget_ms).trace
        times_ms.append((time.perf_counter() - started) * 1000)
        qualities.append(measure(question, collapse(question, final_order(trace)))[HEADLINE])
    return fmean(qualities), times_ms


def main() -> int:
    """Runs the benchmark, and returns 1 if it misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=60)
    arguments = parser.parse_args()
    index = Collection(arguments.folder).index
    questions = random.Random(0).sample(load_questions(arguments.folder), arguments.queries)
    pipeline = Pipeline(index)

    first_stage, _ = _search_all(Pipeline(index, None), questions)
    unlimited, unlimited_ms = _search_all(pipeline, questions)
    budget_ms = fmean(unlimited_ms) / 2
    limited, limited_ms = _search_all(pipeline, questions, budget_ms)

    print(f"nDCG@10: first stage {first_stage:.3f}, no budget {unlimited:.3f}, in {budget_ms:.0f} ms {limited:.3f}")
    targets_met = [report("p95 over the budget", percentiles(limited_ms)["p95"] / budget_ms, 1.1, most=True)]
    gain = unlimited - first_stage
    if gain > 0:
        targets_met.append(report("share of the gain kept", (limited - first_stage) / gain, 0.8))
    else:
        print("Reranking gains nothing on these questions, so there is no gain to keep.")
    return exit_status(targets_met)


if __name__ == "__main__":
    sys.exit(main())
