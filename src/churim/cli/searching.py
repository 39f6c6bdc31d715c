"""`churim search` and `churim rerank`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from churim.cli import options
from churim.cli.indexing import refresh
from churim.cli.terminal import print_json, say
from churim.core.errors import InputError, blaming
from churim.core.settings import Settings
from churim.text.terms import Analyzer

if TYPE_CHECKING:
    from churim.index.store import Index

Folder = Annotated[Path | None, Argument(help="A folder of documents; its index is kept in your cache.")]


@options.shared(settings=options.search_settings, asker=options.asker)
def search(
    query: str,
    settings: Settings,
    asker: options.Asker,
    folder: Folder = None,
    index: options.OptionalIndex = None,
    vectors: options.Vectors = True,
    analyzer: options.Terms = None,
    log: Annotated[Path | None, Option(help="Append the trace to this JSON Lines file.")] = None,
    as_json: options.Json = False,
) -> None:
    """Search a folder or an index."""
    from churim.cli.views import show_hits
    from churim.pipeline import Pipeline

    pipeline = Pipeline(open_source(folder, index, vectors, analyzer), settings=settings, log=log)
    result = pipeline.search(query, **vars(asker))
    if as_json:
        print_json({"hits": [asdict(hit) for hit in result.hits], "trace": result.trace.to_dict()})
    else:
        show_hits(query, result.hits, [candidate.pool_rank or 0 for candidate in result.trace.context])
    for note in result.trace.notes:
        say(note, "yellow")


@options.shared(settings=options.rerank_settings)
def rerank(
    query: str,
    settings: Settings,
    file: Annotated[Path | None, Argument(help="One text a line, JSON, a table or a document. Default: stdin.")] = None,
    column: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Order the candidates in a file or on standard input."""
    from churim.cli.views import show_hits
    from churim.documents.candidates import read_candidates
    from churim.rerank.reranker import Reranker

    if file is None and sys.stdin.isatty():
        raise InputError("Name a file of candidates, or pipe them in.")
    source = file if file and str(file) != "-" else sys.stdin.buffer.read()
    with blaming(source if isinstance(source, Path) else "standard input"):
        candidates = read_candidates(source, dict(options.assignments(column, "--column")))
    top_k = settings.top_k if "top_k" in settings.model_fields_set else None
    hits = Reranker(settings=settings).rerank(query, candidates, top_k)
    if as_json:
        print_json({"hits": [asdict(hit) for hit in hits]})
    else:
        show_hits(query, hits, [(hit.index or 0) + 1 for hit in hits])
    if unread := sum(hit.logit is None for hit in hits):
        say(f"{unread} candidates were not read in time, and keep their first order.", "yellow")


def open_source(folder: Path | None, location: str | None, vectors: bool, analyzer: Analyzer | None) -> "Index":
    if (folder is None) == (location is None):
        raise InputError("Give either a folder of documents or --index LOCATION.")
    from churim.index.store import Index
    from churim.index.sync import cached_index

    if folder is None:
        (index := Index(str(location))).existing()
    else:
        refresh(index := cached_index(folder, vectors, analyzer), folder)
    return index
