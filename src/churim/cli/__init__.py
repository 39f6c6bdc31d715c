"""The `churim` command. Each subcommand parses its options, calls the library, and prints the result.

Subcommands import the library inside their functions, so that `--help` loads neither a model runtime nor the store.
"""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated

import typer

from churim import __version__
from churim.cli import evaluating, indexing, searching, serving, training
from churim.cli.terminal import say
from churim.core.errors import ChurimError

_ALLOCATIONS_A_COLLECTION = 100_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(searching.search)
app.command()(searching.rerank)
app.command()(searching.ask)
app.command()(indexing.index)
app.command()(indexing.show)
app.command()(indexing.delete)
app.command()(indexing.purge)
app.command()(indexing.info)
app.command()(evaluating.explain)
app.command("eval")(evaluating.evaluate)
app.command()(evaluating.tune)
app.command()(training.train)
app.command()(serving.serve)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"churim {__version__}")
        raise typer.Exit


@app.callback()
def _churim(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Reranker-centric retrieval for Korean and English documents."""


def main() -> None:
    """Runs the command. A mistake ends in a message and the status 2, without a traceback."""
    _set_up_process()
    try:
        app(prog_name="churim")
    except (ChurimError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"Cannot use {error.filename}: {error.strerror}."
        say(f"Error: {message}", "red")
        sys.exit(2)


def _set_up_process() -> None:
    """Makes the choices that the library leaves to whoever owns the process."""
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # the models' threads already keep every core busy
    # A short command is mostly imports and the interpreter's exit, in which the collector finds nothing to free.
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", "yellow")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a legacy console cannot show every character
