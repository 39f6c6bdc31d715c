"""The mean logit error of int8 against float32, on a seeded sample of real candidates.

python benchmarks/precision.py BEIR_FOLDER
"""

import random
import sys
from pathlib import Path

import numpy as np
from shared import L6, Collection, joined, report

from churim import Reranker
from churim.core.settings import DEFAULT_RERANKER
from churim.evaluation import load_questions


def main(folder: Path) -> int:
    collection = Collection(folder)
    questions = random.Random(0).sample(load_questions(folder), 20)
    pairs = [(q.text, joined(d)) for q in questions for d in collection.candidates(q, 50, retrieval="bm25")[::7]]
    met = []
    for model in (L6, DEFAULT_RERANKER):
        errors = Reranker(model).predict(pairs) - Reranker(model, precision="float32").predict(pairs)
        met.append(report(f"{model}, {len(pairs)} pairs", float(np.abs(errors).mean()), 0.06, most=True))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
