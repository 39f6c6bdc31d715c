"""The mean logit error of int8 against float32, on a seeded sample of real candidates.

python benchmarks/precision.py BEIR_FOLDER [--queries 20]
"""

import argparse
import random
import sys
from pathlib import Path

import numpy as np
from shared import L6, Collection, exit_status, joined, report

from churim import Reranker
from churim.core.settings import DEFAULT_RERANKER
from churim.evaluation import load_questions


def main() -> int:
    """Runs the benchmark, and returns 1 if it misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--queries", type=int, default=20)
    arguments = parser.parse_args()
    collection = Collection(arguments.folder)

    pairs = []
    for question in random.Random(0).sample(load_questions(arguments.folder), arguments.queries):
        every_seventh = collection.candidates(question, 50, retrieval="bm25")[::7]
        pairs += [(question.text, joined(document)) for document in every_seventh]

    targets_met = []
    for model in (L6, DEFAULT_RERANKER):
        errors = Reranker(model).predict(pairs) - Reranker(model, precision="float32").predict(pairs)
        targets_met.append(report(f"{model}, {len(pairs)} pairs", float(np.abs(errors).mean()), 0.06, most=True))
    return exit_status(targets_met)


if __name__ == "__main__":
    sys.exit(main())
