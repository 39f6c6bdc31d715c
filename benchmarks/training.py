"""What `churim train` gains and costs with its defaults. Each collection takes about half an hour.

python benchmarks/training.py DATA_FOLDER OUT_FOLDER [tydiqa-ko] [scifact] [--loss listwise]
"""

import argparse
import json
import sys
from pathlib import Path

from shared import Collection, exit_status, report, whole_process

from churim.evaluation import evaluate
from churim.evaluation.experiment import TRAINING_RECORD
from churim.evaluation.metrics import HEADLINE


def _train(folder: Path, out: Path, loss: str) -> list[bool]:
    Collection(folder)  # indexes it, which is no part of the training's time
    command = [sys.executable, "-m", "churim", "train", str(folder), "--out", str(out), "--overwrite", "--loss", loss]
    seconds, megabytes = whole_process(command)
    findings = json.loads((out / TRAINING_RECORD).read_text())
    print((out / "README.md").read_text(), flush=True)
    targets_met = [
        report(f"{folder.name}: gain of rerank", findings["results"]["rerank"]["gain"]["mean"], 0.02),
        report("minutes", seconds / 60, 30, most=True),
        report("gigabytes", megabytes / 1024, 8, most=True),
    ]
    if folder.name == "tydiqa-ko":  # training must not harm other Korean text
        before = _reranking_quality(folder.with_name("autorag-ko"), findings["base"])
        after = _reranking_quality(folder.with_name("autorag-ko"), str(out))
        targets_met.append(report(f"loss on autorag-ko, from {before:.3f}", before - after, 0.01, most=True))
    return targets_met


def _reranking_quality(folder: Path, model: str) -> float:
    return evaluate(folder, model=model, prior_weight=0).summary()["after"][HEADLINE]


def main() -> int:
    """Runs the benchmark, and returns 1 if it misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=["tydiqa-ko", "scifact"])
    parser.add_argument("--loss", default="bce")
    arguments = parser.parse_args()
    targets_met = []
    for name in arguments.names:
        targets_met += _train(arguments.data / name, arguments.out / name, arguments.loss)
    return exit_status(targets_met)


if __name__ == "__main__":
    sys.exit(main())
