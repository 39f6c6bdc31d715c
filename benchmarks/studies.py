"""What evaluating and tuning cost beyond the pipeline, and how well the calibration holds.

python benchmarks/studies.py cost BEIR_FOLDER [--limit 40]     on an idle machine
python benchmarks/studies.py calibration BEIR_FOLDER
"""

import argparse
import sys
import time
from pathlib import Path

from shared import Collection, report

from churim import Pipeline, Reranker, Settings
from churim.evaluation import evaluate, tune
from churim.evaluation.tuning import POOLS


def cost(folder: Path, limit: int) -> list[bool]:
    options = {"index": Collection(folder).index, "reranker": Reranker(), "limit": limit, "fresh": True}
    Pipeline(options["index"], options["reranker"]).search("loading the models is not evaluating")
    started = time.perf_counter()
    result = evaluate(folder, pool=max(POOLS), **options)
    result.summary()
    evaluating = time.perf_counter() - started
    tune(folder, **options)
    tuning = time.perf_counter() - started - evaluating
    pipeline = sum(outcome.trace.ms for outcome in result.outcomes) / 1000
    return [
        report("evaluating, beyond the pipeline's time", evaluating / pipeline - 1, 0.1, most=True),
        report("tuning over one evaluation", tuning / evaluating, 3, most=True),
    ]


def calibration(folder: Path) -> list[bool]:
    findings = tune(folder, pools=[Settings().pool], efforts=["auto"]).findings
    print("chosen:", findings["chosen"], "held out:", findings["held_out"])
    if not (found := findings["calibration"]):
        return [False]
    return [
        report("calibration error", found["error"], 0.07, most=True),
        report("Brier score", found["brier"], round(found["base_rate_brier"], 3), most=True),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["cost", "calibration"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--limit", type=int, default=40)
    given = parser.parse_args()
    sys.exit(not all(cost(given.folder, given.limit) if given.part == "cost" else calibration(given.folder)))
