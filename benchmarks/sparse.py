"""How much quicker SPLADE reranks documents that it has seen before than a cross-encoder does.

python benchmarks/sparse.py DATA_FOLDER [MODEL]
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import fmean

from shared import L6, exit_status, report, timed
from speed import workload

from churim import Reranker


def _mean_ms(reranker: Reranker, jobs: list[tuple[str, list[str]]]) -> float:
    return 1000 * fmean(timed(partial(reranker.rerank, query, texts)) for query, texts in jobs)


def main() -> int:
    """Runs the benchmark, and returns 1 if it misses a target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="google-bert/bert-base-uncased")
    arguments = parser.parse_args()
    jobs = workload(arguments.data / "scifact", 4)
    splade = Reranker(f"splade:{arguments.model}")

    # Another query fills the cache of documents, so that the timed queries are still new.
    new_ms = _mean_ms(splade, [("warm", texts) for _, texts in jobs])
    known_ms = _mean_ms(splade, jobs)
    print(f"{new_ms:.0f} ms for new documents, and {known_ms:.0f} ms for known ones")

    targets_met = []
    for cross_encoder in (Reranker(), Reranker(L6)):
        targets_met.append(report(f"over {cross_encoder.name}", _mean_ms(cross_encoder, jobs) / known_ms, 10))
    return exit_status(targets_met)


if __name__ == "__main__":
    sys.exit(main())
