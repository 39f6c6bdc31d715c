"""Every feature through Python, the command and HTTP, on text that nothing was tuned on. Use PYTHONPATH=tests.

python benchmarks/doors.py KOREAN_DOCUMENTS_FOLDER [starting] [formats] [reranking] [searching] [studying]

The English text is Python's own reference. The folder must hold an HWP file, and a few hundred pages in all.
"""

import csv
import html
import json
import os
import random
import shutil
import subprocess
import sys
import textwrap
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from tempfile import TemporaryDirectory

import docx
import office
import pptx
import pyarrow as pa
import pyarrow.parquet as pq
from servers import chatting, serving
from shared import timed

from churim import ChurimError, Document, Index, Pipeline, Reranker, Settings, sync
from churim.documents.readers import read_file
from churim.evaluation import evaluate, explain, tune


def command(*arguments: object) -> None:
    done = subprocess.run([sys.executable, "-m", "churim", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def row(feature: str, size: str, *calls: object, repeats: int = 1) -> None:
    cells = [f"{median(timed(call) for _ in range(repeats)):.3f}" if call else "" for call in calls]
    print("|", " | ".join([feature, size, *cells, *[""] * (3 - len(cells))]), "|", flush=True)


def write(path: Path, texts: list[str]) -> None:
    records = [{"id": f"{path.stem}-{number}", "text": text} for number, text in enumerate(texts)]
    match path.suffix:
        case ".md":
            path.write_text("\n\n".join(texts), "utf-8")
        case ".html":
            path.write_text("".join(f"<p>{html.escape(text)}</p>" for text in texts), "utf-8")
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, records)))
        case ".csv":
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([records[0], *(record.values() for record in records)])
        case ".parquet":
            pq.write_table(pa.Table.from_pylist(records), path)
        case ".xlsx":
            path.write_bytes(office.workbook(Sheet=[["id", "text"], *([r["id"], f" {r['text']}"] for r in records)]))
        case ".hwpx":
            path.write_bytes(office.hwpx("".join(office.hwpx_paragraph(html.escape(text)) for text in texts)))
        case ".docx":
            document = docx.Document()
            for text in texts:
                document.add_paragraph(text)
            document.save(path)
        case ".pptx":
            deck = pptx.Presentation()
            for text in texts:
                deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = text
            deck.save(path)


class Timings:
    def __init__(self, korean: Path, work: Path) -> None:
        self.korean, self.work, self.fresh, texts = korean, work, (work / str(n) for n in count()), []
        for path in sorted(korean.iterdir()):
            with suppress(ChurimError):
                texts += [own.text for own in read_file(path, "", {}) if isinstance(own, Document)]
        pieces = [
            textwrap.wrap(" ".join(" ".join(own).split()), size) for own, size in ((texts, 200), (topics.values(), 400))
        ]
        self.texts = list(dict.fromkeys(pieces[0][:1000] + pieces[1]))
        random.Random(0).shuffle(self.texts)
        self.questions = [" ".join(text.split()[3:9]) for text in self.texts[:200]]
        self.reranker = Reranker()

    def starting(self) -> None:
        python = partial(subprocess.run, [sys.executable, "-c", "import churim; churim.Reranker()"], check=True)
        with_server = serving()
        row("Start, with the reranker", "", python, partial(command, "rerank", "q", os.devnull), with_server.__enter__)
        with_server.__exit__(None, None, None)
        row("`--help`", "", None, partial(command, "--help"), repeats=3)

    def formats(self) -> None:
        for ending in (
            ".md",
            ".html",
            ".docx",
            ".pptx",
            ".hwpx",
            ".csv",
            ".xlsx",
            ".jsonl",
            ".parquet",
            ".pdf",
            ".hwp",
        ):
            real = min(self.korean.glob(f"*{ending}"), default=None)
            for files in (1, 100):
                (folder := next(self.fresh)).mkdir()
                for number in range(files):
                    if ending in (".pdf", ".hwp"):
                        shutil.copy(real, folder / f"{number}{ending}")
                    else:
                        write(folder / f"{number}{ending}", self.texts[:50])
                python = partial(sync, Index(next(self.fresh), embedder=None), folder)
                row(
                    f"Index `{ending}`",
                    str(files),
                    python,
                    partial(command, "index", folder, "--index", next(self.fresh), "--no-vectors"),
                )

    def reranking(self) -> None:
        query = self.questions[0]
        with serving() as server:
            for size in (1, 10, 100, 1000):
                (file := next(self.fresh)).write_text(json.dumps(texts := self.texts[:size]))
                post = partial(posted, server, "/rerank", query=query, documents=texts)
                calls = partial(self.reranker.rerank, query, texts), partial(command, "rerank", query, file), post
                row("Rerank", f"{size:,}", *calls, repeats=3 if size < 100 else 1)

    def searching(self) -> None:
        (keys := self.work / "keys").write_text("- {key: k, admin: true}")
        for size in (100, 1000):
            write(file := self.work / "corpus.jsonl", self.texts[:size])
            documents = [{"id": str(number), "text": text} for number, text in enumerate(self.texts[:size])]
            (index := Index(next(self.fresh))).embedder  # noqa: B018
            with chatting(lambda _: ["word "] * 200) as llm:
                served, query = next(self.fresh), self.questions[1]
                with serving("--index", served, "--keys", keys, *llm.arguments) as server:
                    post, at = partial(posted, server), ["--index", index.location]
                    adding = partial(command, "index", file, "--index", next(self.fresh))
                    row(
                        "Index with vectors",
                        f"{size:,}",
                        partial(sync, index, file),
                        adding,
                        partial(post, "/documents", documents=documents),
                    )
                    pipeline = Pipeline(index, self.reranker, settings=Settings(**llm.options))
                    calls = {
                        "Search": (
                            partial(pipeline.search, query),
                            partial(command, "search", query, *at),
                            partial(post, "/search", query=query),
                        ),
                        "Ask, less the LLM's time": (
                            lambda p=pipeline, q=query: p.ask(q).text,
                            partial(command, "ask", query, *at, *llm.arguments),
                            partial(post, "/ask", query=query),
                        ),
                        "Explain; inspect": (
                            partial(explain, pipeline, query, ["corpus-1"]),
                            partial(command, "explain", query, "--expect", "corpus-1", *at),
                            partial(post, "/inspect", query=query),
                        ),
                    }
                    for feature, own in calls.items():
                        row(feature, f"{size:,}", *own, repeats=3)

    def studying(self) -> None:
        write(file := self.work / "corpus.jsonl", self.texts[:200])
        sync(index := Index(next(self.fresh)), file)
        for size in (10, 100):
            with (labels := self.work / "questions.csv").open("w", encoding="utf-8", newline="") as table:
                rows = ((question, f"corpus-{number}") for number, question in enumerate(self.questions[:size]))
                csv.writer(table).writerows([("question", "answer_ids"), *rows])
            at, results = [labels, "--index", index.location, "--fresh", "--pool", 10], []
            python = partial(evaluate, labels, index, fresh=True, pool=10)
            row("Eval", str(size), lambda r=results, p=python: r.append(p()), partial(command, "eval", *at))
            row("Its report", str(size), partial(results[0].write_report, self.work / "report.html"))
            python = partial(tune, labels, index, fresh=True, pools=[10], efforts=["auto"])
            row("Tune", str(size), python, partial(command, "tune", *at, "--effort", "auto"))


def posted(server: object, path: str, **body: object) -> None:
    server.client.post(path, json=body, headers={"authorization": "k"}).raise_for_status()


def main(korean: str, *parts: str) -> None:
    print("| Feature | Size | Python | Command | HTTP |\n|---|---|---|---|---|")
    with TemporaryDirectory() as work:
        timings = Timings(Path(korean), Path(work))
        for part in parts or ("starting", "formats", "reranking", "searching", "studying"):
            getattr(timings, part)()


if __name__ == "__main__":
    main(*sys.argv[1:])
