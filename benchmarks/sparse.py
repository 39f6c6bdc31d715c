"""SPLADE on known documents beside the cross-encoder.

python benchmarks/sparse.py DATA_FOLDER [MODEL]
"""

import sys
from functools import partial
from pathlib import Path

from shared import L6, report, timed
from speed import workload

from churim import Reranker


def main(data: str, model: str = "google-bert/bert-base-uncased") -> int:
    jobs, sparse, met = workload(Path(data, "scifact"), 4), Reranker(f"splade:{model}"), []

    def ms(reranker: Reranker, question: str = "") -> float:
        return (
            1000 * sum(timed(partial(reranker.rerank, question or query, texts)) for query, texts in jobs) / len(jobs)
        )

    # Another question fills the cache, so the timed one is new.
    first, known = ms(sparse, "warm"), ms(sparse)
    print(f"{first:.0f} ms for new documents, and {known:.0f} ms for known ones")
    for cross in (Reranker(), Reranker(L6)):
        met.append(report(f"over {cross.name}", ms(cross) / known, 10))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
