"""`churim train` with its defaults, as a whole process. Each collection takes about half an hour.

python benchmarks/training.py DATA_FOLDER OUT_FOLDER [tydiqa-ko] [scifact] [--loss listwise]
"""

import argparse
import json
import sys
from pathlib import Path

from shared import Collection, report, whole_process

from churim.evaluation import evaluate
from churim.evaluation.experiment import TRAINING_RECORD
from churim.evaluation.metrics import HEADLINE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=["tydiqa-ko", "scifact"])
    parser.add_argument("--loss", default="bce")
    given, met = parser.parse_args(), []
    for name in given.names:
        folder, model = Collection(given.data / name).folder, given.out / name
        command = [sys.executable, "-m", "churim", "train", str(folder), "--out", str(model), "--overwrite"]
        seconds, megabytes = whole_process([*command, "--loss", given.loss])
        findings = json.loads((model / TRAINING_RECORD).read_text())
        print((model / "README.md").read_text(), flush=True)
        met.append(report(f"{name}: gain of rerank", findings["results"]["rerank"]["gain"]["mean"], 0.02))
        met.append(report("minutes", seconds / 60, 30, most=True))
        met.append(report("gigabytes", megabytes / 1024, 8, most=True))
        if name == "tydiqa-ko":
            before, after = (
                evaluate(given.data / "autorag-ko", model=own, prior_weight=0).summary()["after"][HEADLINE]
                for own in (findings["base"], str(model))
            )
            met.append(report(f"loss on autorag-ko, from {before:.3f}", before - after, 0.01, most=True))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
