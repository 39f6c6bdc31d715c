"""Does `budget_ms` return on time, and what does half the time keep? Run it on an idle machine.

python benchmarks/budget.py BEIR_FOLDER [--queries 60]
"""

import argparse
import random
import sys
import time
from pathlib import Path
from statistics import fmean

from shared import Collection, report

from churim import Pipeline
from churim.evaluation import Question, load_questions
from churim.evaluation.metrics import HEADLINE, collapse, measure, percentiles
from churim.evaluation.outcomes import final_order


def run(pipeline: Pipeline, questions: list[Question], budget_ms: float | None = None) -> tuple[float, list[float]]:
    quality, times = [], []
    for question in questions:
        started = time.perf_counter()
        trace = pipeline.search(question.text, budget_ms=budget_ms).trace
        times.append((time.perf_counter() - started) * 1000)
        quality.append(measure(question, collapse(question, final_order(trace)))[HEADLINE])
    return fmean(quality), times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=60)
    given = parser.parse_args()
    index = Collection(given.folder).index
    questions, pipeline = random.Random(0).sample(load_questions(given.folder), given.queries), Pipeline(index)
    first_stage, _ = run(Pipeline(index, None), questions)
    unhurried, times = run(pipeline, questions)
    budget_ms = fmean(times) / 2
    hurried, times = run(pipeline, questions, budget_ms)
    print(f"nDCG@10: first stage {first_stage:.3f}, unhurried {unhurried:.3f}, in {budget_ms:.0f} ms {hurried:.3f}")
    on_time = report("p95 over the budget", percentiles(times)["p95"] / budget_ms, 1.1, most=True)
    kept = report("share of the gain kept", (hurried - first_stage) / (unhurried - first_stage), 0.8)
    return int(not (on_time and kept))


if __name__ == "__main__":
    sys.exit(main())
