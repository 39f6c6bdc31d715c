"""Times every feature through Python, the command and HTTP, on text that nothing was tuned on. Use PYTHONPATH=tests.

python benchmarks/interfaces.py KOREAN_DOCUMENTS [starting] [formats] [reranking] [searching] [evaluating] [--small]

The English text is Python's own reference. The folder must hold a PDF and an HWP file, and a few hundred pages in all.
"""

import argparse
import csv
import html
import json
import os
import random
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from tempfile import TemporaryDirectory

import docx
import httpx
import office
import pptx
import pyarrow as pa
import pyarrow.parquet as pq
from servers import chatting, serving
from shared import timed

from churim import ChurimError, Document, Index, Pipeline, Reranker, Settings, sync
from churim.documents.readers import read_file
from churim.evaluation import evaluate, explain, tune

_Call = Callable[[], object] | None

_PARTS = ("starting", "formats", "reranking", "searching", "evaluating")
_WRITTEN_FORMATS = (".md", ".html", ".docx", ".pptx", ".hwpx", ".csv", ".xlsx", ".jsonl", ".parquet")
_COPIED_FORMATS = (".pdf", ".hwp")
_KEY = "secret"


class Timings:
    """The parts of the benchmark. Each prints its rows of one Markdown table.

    Args:
        korean: A folder of Korean documents.
        work: An empty folder for the files and indexes.
        small: Whether to run each feature at its smallest size only.
    """

    def __init__(self, korean: Path, work: Path, small: bool) -> None:
        self._korean = korean
        self._work = work
        self._small = small
        self._path_numbers = count()
        korean_texts = _pieces(_read_folder(korean), 200)[:1000]
        self._texts = list(dict.fromkeys(korean_texts + _pieces(topics.values(), 400)))
        random.Random(0).shuffle(self._texts)
        self._questions = [" ".join(text.split()[3:9]) for text in self._texts[:200]]
        self._reranker = Reranker()

    def starting(self) -> None:
        """Times the start of a process."""
        with ExitStack() as servers:
            _print_row(
                "Start, with the reranker",
                python=partial(subprocess.run, [sys.executable, "-c", "import churim; churim.Reranker()"], check=True),
                command=partial(_churim, "rerank", "q", os.devnull),
                http=lambda: servers.enter_context(serving()),
            )
        _print_row("`--help`", command=partial(_churim, "--help"), repeats=3)

    def formats(self) -> None:
        """Times indexing each format, without vectors."""
        for suffix in _WRITTEN_FORMATS + _COPIED_FORMATS:
            for files in self._sizes(1, 100):
                folder = self._new_path()
                folder.mkdir()
                for number in range(files):
                    if suffix in _COPIED_FORMATS:
                        shutil.copy(min(self._korean.glob(f"*{suffix}")), folder / f"{number}{suffix}")
                    else:
                        _write(folder / f"{number}{suffix}", self._texts[:50])
                _print_row(
                    f"Index `{suffix}`",
                    files,
                    python=partial(sync, Index(self._new_path(), embedder=None), folder),
                    command=partial(_churim, "index", folder, "--index", self._new_path(), "--no-vectors"),
                )

    def reranking(self) -> None:
        """Times reranking lists of several lengths."""
        query = self._questions[0]
        with serving() as server:
            for size in self._sizes(1, 10, 100, 1000):
                texts = self._texts[:size]
                file = self._new_path()
                file.write_text(json.dumps(texts))
                _print_row(
                    "Rerank",
                    size,
                    python=partial(self._reranker.rerank, query, texts),
                    command=partial(_churim, "rerank", query, file),
                    http=partial(_post, server.client, "/rerank", query=query, documents=texts),
                    repeats=3 if size < 100 else 1,
                )

    def searching(self) -> None:
        """Times indexing with vectors, and then each way of searching."""
        keys = self._work / "keys"
        keys.write_text(f"- {{key: {_KEY}, admin: true}}")
        for size in self._sizes(100, 1000):
            with (
                chatting(lambda _: ["word "] * 200) as llm,
                serving("--index", self._new_path(), "--keys", keys, *llm.arguments) as server,
            ):
                index = self._time_indexing(size, server.client)
                pipeline = Pipeline(index, self._reranker, settings=Settings(**llm.options))
                self._time_searches(size, pipeline, server.client, llm.arguments)

    def evaluating(self) -> None:
        """Times `eval`, its report and `tune`, with a pool of 10."""
        index = Index(self._new_path())
        sync(index, self._write_corpus(200))
        for size in self._sizes(10, 100):
            self._time_evaluation(size, index)

    def _time_indexing(self, size: int, client: httpx.Client) -> Index:
        corpus = self._write_corpus(size)
        documents = [{"id": str(number), "text": text} for number, text in enumerate(self._texts[:size])]
        index = Index(self._new_path())
        _ = index.embedder  # loading it is no part of the time
        _print_row(
            "Index with vectors",
            size,
            python=partial(sync, index, corpus),
            command=partial(_churim, "index", corpus, "--index", self._new_path()),
            http=partial(_post, client, "/documents", documents=documents),
        )
        return index

    def _time_searches(self, size: int, pipeline: Pipeline, client: httpx.Client, llm_options: list[str]) -> None:
        query = self._questions[1]
        index_option = ["--index", pipeline.index.location]
        print_row = partial(_print_row, size=size, repeats=3)
        print_row(
            "Search",
            python=lambda: pipeline.search(query),
            command=lambda: _churim("search", query, *index_option),
            http=lambda: _post(client, "/search", query=query),
        )
        print_row(
            "Ask, less the LLM's time",
            python=lambda: pipeline.ask(query).text,
            command=lambda: _churim("ask", query, *index_option, *llm_options),
            http=lambda: _post(client, "/ask", query=query),
        )
        print_row(
            "Explain; inspect",
            python=lambda: explain(pipeline, query, ["corpus-1"]),
            command=lambda: _churim("explain", query, "--expect", "corpus-1", *index_option),
            http=lambda: _post(client, "/inspect", query=query),
        )

    def _time_evaluation(self, size: int, index: Index) -> None:
        questions = self._work / "questions.csv"
        rows = [(question, f"corpus-{number}") for number, question in enumerate(self._questions[:size])]
        _write_csv(questions, [("question", "answer_ids"), *rows])
        options = [questions, "--index", index.location, "--fresh", "--pool", 10]
        results = []
        _print_row(
            "Eval",
            size,
            python=lambda: results.append(evaluate(questions, index, fresh=True, pool=10)),
            command=lambda: _churim("eval", *options),
        )
        _print_row("Its report", size, python=lambda: results[0].write_report(self._work / "report.html"))
        _print_row(
            "Tune",
            size,
            python=lambda: tune(questions, index, fresh=True, pools=[10], efforts=["auto"]),
            command=lambda: _churim("tune", *options, "--effort", "auto"),
        )

    def _write_corpus(self, size: int) -> Path:
        corpus = self._work / "corpus.jsonl"
        _write(corpus, self._texts[:size])
        return corpus

    def _new_path(self) -> Path:
        return self._work / str(next(self._path_numbers))

    def _sizes(self, *sizes: int) -> Sequence[int]:
        return sizes[:1] if self._small else sizes


def _print_row(
    feature: str,
    size: int | None = None,
    *,
    python: _Call = None,
    command: _Call = None,
    http: _Call = None,
    repeats: int = 1,
) -> None:
    """Times each interface's call, and prints the median seconds."""
    cells = [feature, f"{size:,}" if size else ""]
    for call in (python, command, http):
        cells.append(f"{median(timed(call) for _ in range(repeats)):.3f}" if call else "")
    print("|", " | ".join(cells), "|", flush=True)


def _churim(*arguments: object) -> None:
    done = subprocess.run([sys.executable, "-m", "churim", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def _post(client: httpx.Client, path: str, **body: object) -> None:
    client.post(path, json=body, headers={"authorization": _KEY}).raise_for_status()


def _read_folder(folder: Path) -> list[str]:
    texts = []
    for path in sorted(folder.iterdir()):
        with suppress(ChurimError):
            texts += [document.text for document in read_file(path, path.name, {}) if isinstance(document, Document)]
    return texts


def _pieces(texts: Iterable[str], characters: int) -> list[str]:
    words = " ".join(texts).split()
    return textwrap.wrap(" ".join(words), characters)


def _write(path: Path, texts: list[str]) -> None:
    """Writes a paragraph, slide or row for each text, in the format that the file's name ends in."""
    records = [{"id": f"{path.stem}-{number}", "text": text} for number, text in enumerate(texts)]
    match path.suffix:
        case ".md":
            path.write_text("\n\n".join(texts), "utf-8")
        case ".html":
            path.write_text("".join(f"<p>{html.escape(text)}</p>" for text in texts), "utf-8")
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, records)))
        case ".csv":
            _write_csv(path, [("id", "text"), *(record.values() for record in records)])
        case ".parquet":
            pq.write_table(pa.Table.from_pylist(records), path)
        case ".xlsx":
            # The space keeps a text that begins with "=" from being a formula.
            rows = [[record["id"], f" {record['text']}"] for record in records]
            path.write_bytes(office.workbook(Sheet=[["id", "text"], *rows]))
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


def _write_csv(path: Path, rows: Iterable[Iterable[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def main() -> None:
    """Runs the named parts of the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("korean", type=Path)
    parser.add_argument("parts", nargs="*", default=_PARTS)
    parser.add_argument("--small", action="store_true", help="Run each feature at its smallest size only.")
    arguments = parser.parse_args()
    print("| Feature | Size | Python | Command | HTTP |\n|---|---|---|---|---|")
    with TemporaryDirectory() as work:
        timings = Timings(arguments.korean, Path(work), arguments.small)
        for part in arguments.parts:
            getattr(timings, part)()


if __name__ == "__main__":
    main()
