"""`churim search`, `ask` and `rerank`. A command's docstring is its help, and each option carries its own."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from churim.cli import options
from churim.cli.sources import Source, source_options
from churim.cli.terminal import print_json, say
from churim.cli.unused import warn_of_unused
from churim.core.errors import InputError, error_location
from churim.core.settings import Settings
from churim.core.trace import Trace

_Question = Annotated[str, Argument(help="The question, as a person would type it.")]


@options.shared(source=source_options, settings=options.search_settings, asker=options.asker)
def search(
    context: Context,
    query: _Question,
    source: Source,
    settings: Settings,
    asker: options.Asker,
    log: options.Log = None,
    as_json: options.Json = False,
) -> None:
    """Search a folder or an index."""
    from churim.cli.views import show_hits

    warn_of_unused(context, settings)
    result = source.pipeline(settings, log).search(query, **vars(asker))
    if as_json:
        print_json({"hits": [asdict(hit) for hit in result.hits], "trace": result.trace.to_dict()})
    else:
        show_hits(
            result.trace.search_query, result.hits, [candidate.pool_rank or 0 for candidate in result.trace.context]
        )
    _say_notes_and_costs(result.trace)


@options.shared(source=source_options, settings=options.search_settings, asker=options.asker)
def ask(
    context: Context,
    question: _Question,
    source: Source,
    settings: Settings,
    asker: options.Asker,
    log: options.Log = None,
    as_json: options.Json = False,
) -> None:
    """Search, then answer with citations."""
    from churim.cli.views import show_answer
    from churim.llm import Chat

    warn_of_unused(context, settings, answers=True)
    Chat(settings)  # so that a missing LLM is reported before a folder is indexed
    answer = source.pipeline(settings, log).ask(question, **vars(asker))
    if as_json:
        print_json(answer.to_dict() | {"trace": answer.trace.to_dict()})
    else:
        show_answer(answer)
    _say_notes_and_costs(answer.trace)


@options.shared(settings=options.rerank_settings)
def rerank(
    context: Context,
    query: _Question,
    settings: Settings,
    file: Annotated[Path | None, Argument(help="One text a line, JSON, a table or a document. Default: stdin.")] = None,
    column: options.Columns = None,
    as_json: options.Json = False,
) -> None:
    """Order the candidates in a file or on standard input."""
    from churim.cli.views import show_hits
    from churim.documents.candidates import read_candidates
    from churim.rerank.reranker import Reranker

    # This command always reranks, whatever a settings file says.
    warn_of_unused(context, settings.with_changes(rerank=True))
    if file is None and sys.stdin.isatty():
        raise InputError("Name a file of candidates, or pipe them in.")
    source = file if file and str(file) != "-" else sys.stdin.buffer.read()
    with error_location(source if isinstance(source, Path) else "standard input"):
        candidates = read_candidates(source, dict(options.assignments(column, "--column")))

    hits = Reranker(settings=settings).rerank(query, candidates, settings.top_k)
    if as_json:
        costs = {"calls": hits.calls, "tokens": hits.tokens}
        print_json({"hits": [asdict(hit) for hit in hits], "notes": hits.notes} | costs)
    else:
        show_hits(query, hits, [(hit.index or 0) + 1 for hit in hits])
    unread = sum(not hit.read for hit in hits)
    if settings.budget_ms is not None and unread:
        say(f"{unread} candidates were not read in time, and keep their first order.", "yellow")
    _say_cost("rerank", hits.calls, hits.tokens)


def _say_notes_and_costs(trace: Trace) -> None:
    for note in trace.notes:
        say(note, "yellow")
    for name, stage in trace.stages.items():
        if stage.tokens:
            _say_cost(name, stage.calls, stage.tokens)


def _say_cost(stage: str, calls: int, tokens: int) -> None:
    """Only calls to another service cost anything."""
    if not calls:
        return
    cost = "1 call" if calls == 1 else f"{calls} calls"
    if tokens:
        cost += f", {tokens:,} tokens"
    say(f"{stage}: {cost}.", "dim")
