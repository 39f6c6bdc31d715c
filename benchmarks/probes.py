"""Does a search see past shared words as well as the reranker does alone?

    python benchmarks/probes.py

Each probe runs short, and buried in filler so that excerpts matter.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from shared import exit_status, report

from churim import Document, Index, Pipeline, Reranker


def probes() -> Iterator[tuple[str, str, list[str]]]:
    """Yields each probe's kind, its question, and its texts with the right one first."""
    for language, kinds in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8")).items():
        filler = kinds.pop("filler")
        for kind, cases in kinds.items():
            for question, *texts in cases:
                yield f"{language} {kind}, short", question, [text.replace(" … ", " ") for text in texts]
                yield f"{language} {kind}, long", question, [buried(text, filler) for text in texts]


def buried(text: str, filler: str) -> str:
    """Returns a text with filler at its mark, or else around it."""
    if " … " in text:
        return text.replace(" … ", f" {filler} ")
    cut = filler.index(". ", len(filler) * 2 // 3) + 2
    return f"{filler[:cut]}{text.rstrip('.')}. {filler[cut:]}"


def main() -> int:
    """Runs the benchmark."""
    cases = list(probes())
    reranker = Reranker()
    right: dict[str, Counter[str]] = defaultdict(Counter)
    with TemporaryDirectory() as folder:
        index = Index(folder)
        index.add(
            Document(f"{number}-{position}", text, metadata={"probe": number})
            for number, (_, _, texts) in enumerate(cases)
            for position, text in enumerate(texts)
        )
        pipelines = {
            "first stage": Pipeline(index, None),
            "reranker alone": Pipeline(index, reranker, prior_weight=0),
            "search": Pipeline(index, reranker),
        }
        for number, (kind, question, _) in enumerate(cases):
            for name, pipeline in pipelines.items():
                best = pipeline.search(question, where={"probe": number}).trace.ranking[0]
                right[name][kind] += best.passage.id == f"{number}-0"

    print(f"{'':22}", *(f"{name:>15}" for name in right))
    for kind in right["search"]:
        print(f"{kind:22}", *(f"{counts[kind]:15}" for counts in right.values()))
    totals = {name: counts.total() for name, counts in right.items()}
    print(f"{f'all {len(cases)}':22}", *(f"{total:15}" for total in totals.values()))
    lead = totals["search"] - max(totals["first stage"], totals["reranker alone"])
    return exit_status([report("search, less the better of its two stages", lead / len(cases), -0.01)])


if __name__ == "__main__":
    sys.exit(main())
