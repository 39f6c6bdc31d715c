"""The `churim` command: parse, call, print."""

import io
import sys
import warnings

import typer

from churim.cli import evaluating, indexing, searching, serving, training
from churim.cli.startup import quicken
from churim.cli.terminal import say
from churim.core.errors import ChurimError

app = typer.Typer(
    help="Reranker-centric retrieval for Korean and English documents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(searching.search)
app.command()(searching.rerank)
app.command()(searching.ask)
app.command()(indexing.index)
app.command()(indexing.delete)
app.command()(indexing.purge)
app.command()(indexing.info)
app.command()(evaluating.explain)
app.command("eval")(evaluating.evaluate)
app.command()(evaluating.tune)
app.command()(training.train)
app.command()(serving.serve)


def main() -> None:
    quicken()
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", "yellow")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a legacy console cannot show every character
    try:
        app(prog_name="churim")
    except (ChurimError, OSError) as error:
        of_a_file = isinstance(error, OSError) and error.filename and f"Cannot use {error.filename}: {error.strerror}."
        say(f"Error: {of_a_file or error}", "red")
        sys.exit(2)
