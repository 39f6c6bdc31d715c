"""Does the default see past shared words as well as a full reading with no prior?

    python benchmarks/probes.py

Each probe runs short, and buried in filler so that excerpts matter. Target: 95% as many right.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from churim import Document, Index, Pipeline, Reranker

TARGET = 0.95


def probes() -> Iterator[tuple[str, str, list[str]]]:
    for language, kinds in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8")).items():
        filler = kinds.pop("filler")
        for kind, cases in kinds.items():
            for question, *texts in cases:
                yield f"{language} {kind}, short", question, [text.replace(" … ", " ") for text in texts]
                yield f"{language} {kind}, long", question, [buried(text, filler) for text in texts]


def buried(text: str, filler: str) -> str:
    if " … " in text:
        return text.replace(" … ", f" {filler} ")
    cut = filler.index(". ", len(filler) * 2 // 3) + 2
    return f"{filler[:cut]}{text.rstrip('.')}. {filler[cut:]}"


def main() -> int:
    cases = list(probes())
    auto, full = Reranker(), Reranker(effort="full")
    right: dict[str, Counter[str]] = {"full, no prior": Counter(), "rerank": Counter(), "search": Counter()}
    with TemporaryDirectory() as folder:
        index = Index(folder)
        index.add(
            Document(f"{number}-{place}", text, metadata={"probe": number})
            for number, (_, _, texts) in enumerate(cases)
            for place, text in enumerate(texts)
        )
        pipeline = Pipeline(index, auto)
        for number, (kind, question, texts) in enumerate(cases):
            right["full, no prior"][kind] += full.rerank(question, texts)[0].index == 0
            right["rerank"][kind] += auto.rerank(question, texts)[0].index == 0
            right["search"][kind] += pipeline.search(question, where={"probe": number}).hits[0].id == f"{number}-0"
    print(f"{'':22}", *(f"{name:>15}" for name in right))
    for kind in right["rerank"]:
        print(f"{kind:22}", *(f"{own[kind]:15}" for own in right.values()))
    totals = [own.total() for own in right.values()]
    print(f"{f'all {len(cases)}':22}", *(f"{f'{total} ({total / totals[0]:.0%})':>15}" for total in totals))
    return int(min(totals) < TARGET * totals[0])


if __name__ == "__main__":
    sys.exit(main())
