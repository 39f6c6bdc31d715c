"""What evaluating and tuning cost beyond the pipeline, and how well the calibration holds.

python benchmarks/studies.py cost BEIR_FOLDER [--limit 40]     on an idle machine
python benchmarks/studies.py calibration BEIR_FOLDER
"""

import argparse
import sys
import time
from pathlib import Path

from shared import Collection, exit_status, report, timed

from churim import Pipeline, Reranker, Settings
from churim.evaluation import evaluate, tune
from churim.evaluation.tuning import POOLS


def _cost(folder: Path, limit: int) -> list[bool]:
    index = Collection(folder).index
    reranker = Reranker()
    Pipeline(index, reranker).search("loading the models is not evaluating")

    started = time.perf_counter()
    result = evaluate(folder, index, reranker=reranker, limit=limit, fresh=True, pool=max(POOLS))
    result.summary()
    evaluation_seconds = time.perf_counter() - started
    pipeline_seconds = sum(outcome.trace.ms for outcome in result.outcomes) / 1000
    tuning_seconds = timed(lambda: tune(folder, index, reranker=reranker, limit=limit, fresh=True))
    return [
        report("evaluating, beyond the pipeline's time", evaluation_seconds / pipeline_seconds - 1, 0.1, most=True),
        report("tuning over one evaluation", tuning_seconds / evaluation_seconds, 3, most=True),
    ]


def _calibration(folder: Path) -> list[bool]:
    findings = tune(folder, pools=[Settings().pool_size], efforts=["auto"]).findings
    print("chosen:", findings["chosen"], "held out:", findings["held_out"])
    calibration = findings["calibration"]
    if not calibration:
        print("No calibration could be fitted: MISSED")
        return [False]
    return [
        report("calibration error", calibration["error"], 0.07, most=True),
        report("Brier score", calibration["brier"], round(calibration["base_rate_brier"], 3), most=True),
    ]


def main() -> int:
    """Runs one part of the benchmark, and returns 1 if it misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["cost", "calibration"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=int, default=40)
    arguments = parser.parse_args()
    if arguments.part == "cost":
        return exit_status(_cost(arguments.folder, arguments.limit))
    return exit_status(_calibration(arguments.folder))


if __name__ == "__main__":
    sys.exit(main())
