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
    jobs, sparse, cross = workload(Path(data, "scifact"), 4), Reranker(f"splade:{model}"), Reranker(L6)
    # Another question fills the cache, so the timed one is new.
    first = sum(timed(partial(sparse.rerank, "warm", texts)) for _, texts in jobs)
    known, crossed = (sum(timed(partial(own.rerank, *job)) for job in jobs) for own in (sparse, cross))
    ms = [round(1000 * seconds / len(jobs)) for seconds in (first, known, crossed)]
    return int(not report(f"ms for new, known and cross-encoded documents {ms}; speed-up", crossed / known, 10))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
