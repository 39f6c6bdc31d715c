"""`churim index`, `delete` and `info`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from churim.cli import options
from churim.cli.terminal import out, plain, print_json, progress_bars, say
from churim.core.errors import InputError

if TYPE_CHECKING:
    from churim.index.store import Index
    from churim.index.sync import SyncReport

_NAMED = 10


def index(
    paths: Annotated[list[Path], Argument(help="Folders or files: text, Markdown and JSON Lines.")],
    location: options.IndexAt,
    prefix: Annotated[str, Option(help="Put before the path in each file's id.")] = "",
    embedder: Annotated[str | None, Option(help="For a new index: an embedder's hub id or folder.")] = None,
    vectors: options.Vectors = True,
    analyzer: options.Terms = None,
    timezone: Annotated[str | None, Option(help="For a new index: where its days begin. Default: here.")] = None,
    as_json: options.Json = False,
) -> None:
    """Add or update documents. Exits with 1 if a file was skipped."""
    from churim.index.store import Index

    if embedder and not vectors:
        raise InputError("Give either --embedder or --no-vectors.")
    opened = Index(
        location, embedder=(embedder or "default") if vectors else None, analyzer=analyzer, timezone=timezone
    )
    reports = [refresh(opened, path, prefix) for path in paths]
    counts = {name: sum(getattr(report, name) for report in reports) for name in ("written", "unchanged", "removed")}
    skipped, held = {name: why for report in reports for name, why in report.skipped.items()}, opened.info()
    if as_json:
        print_json(held | counts | {"skipped": skipped})
    else:
        out.print(", ".join(f"{count} {name}" for name, count in counts.items()) + f", {len(skipped)} skipped.")
        out.print(f"The index holds {_contents(held)}.")
    if skipped:
        raise Exit(1)


def delete(ids: list[str], location: options.IndexAt, as_json: options.Json = False) -> None:
    """Remove documents by id. Exits with 1 if one was not there."""
    from churim.index.store import Index

    (opened := Index(location)).existing()
    deleted, asked = opened.delete(ids), len(set(ids))
    if as_json:
        print_json({"deleted": deleted, "not_found": asked - deleted})
    else:
        out.print(f"Deleted {deleted} of {asked} documents.")
    if deleted < asked:
        raise Exit(1)


def info(location: options.IndexAt, as_json: options.Json = False) -> None:
    """Describe an index."""
    from churim.index.store import Index

    held = Index(location).info()
    if as_json:
        print_json(held)
        return
    lines = {"Location": held["location"], "Holds": _contents(held), "Embedder": held["embedder"] or "none"}
    lines |= {name.capitalize(): held[name] for name in ("analyzer", "timezone", "version", "format")}
    for name, value in [*lines.items(), *(("Skipped", f"{name}: {why}") for name, why in held["skipped"].items())]:
        out.print(plain(f"{name:<9} {value}"), soft_wrap=True)


def refresh(index: "Index", path: Path, prefix: str = "") -> "SyncReport":
    from churim.index.sync import sync

    with progress_bars() as advance:
        report = sync(index, path, prefix, lambda done, total: advance("Indexing", done, total))
    by_cause = defaultdict(list)
    for name, why in report.skipped.items():
        by_cause[why].append(name)
    for why, names in by_cause.items():
        more = f" and {len(names) - _NAMED} more (`churim info --index {index.location}`)" * (len(names) > _NAMED)
        say(f"Skipped {', '.join(names[:_NAMED])}{more}: {why}.", "yellow")
    return report


def _contents(held: dict[str, Any]) -> str:
    return "{documents} documents ({public} public, {restricted} restricted) in {passages} passages".format(**held)
