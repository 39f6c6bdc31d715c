"""`churim index`, `delete` and `info`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from churim.cli import options
from churim.cli.terminal import out, plain, print_json, progress_bars, say
from churim.core.errors import InputError
from churim.text.cells import parse_allow

if TYPE_CHECKING:
    from churim.index.store import Index
    from churim.index.sync import SyncReport

_NAMED = 10
_remembered = options.in_panel("Remembered for the folder")


def folder_policy(
    allow: Annotated[
        list[str] | None,
        _remembered(
            'Who may see a path, such as "hr/=hr,legal"; without a path, the whole folder.', metavar="PATH=GROUPS"
        ),
    ] = None,
    manifest: Annotated[Path | None, _remembered("A table of path, groups, dates and series for every file.")] = None,
    ignore: Annotated[list[str] | None, _remembered("Files to pass over, as in .gitignore.", metavar="PATTERN")] = None,
    column: options.Columns = None,
    forget: Annotated[bool, _remembered("Drop what is remembered. Documents keep their groups.", "--forget")] = False,
) -> dict[str, Any]:
    from churim.documents.rules import Rule

    rules = [Rule(path, parse_allow(groups)) for path, _, groups in (own.rpartition("=") for own in allow or ())]
    columns = dict(options.assignments(column, "--column"))
    return {"rules": rules, "manifest": manifest, "ignore": ignore or (), "columns": columns, "forget": forget}


@options.shared(policy=folder_policy)
def index(
    policy: dict[str, Any],
    paths: Annotated[list[Path], Argument(help="Folders or files.")],
    location: options.IndexAt,
    prefix: Annotated[str, Option(help="Put before the path in each file's id.")] = "",
    embedder: Annotated[str | None, Option(help="For a new index: an embedder's hub id or folder.")] = None,
    vectors: options.Vectors = True,
    analyzer: options.Terms = None,
    timezone: Annotated[str | None, Option(help="For a new index: where its days begin. Default: here.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Embed on the Ray cluster at this address.")] = None,
    as_json: options.Json = False,
) -> None:
    """Add or update documents. Exits with 1 if a file was skipped."""
    from churim.cluster.embedding import RayEmbedding
    from churim.index.store import Index
    from churim.index.writer import embed_here

    if embedder and not vectors:
        raise InputError("Give either --embedder or --no-vectors.")
    embedder, embedding = (embedder or "default") if vectors else None, RayEmbedding(ray) if ray else embed_here
    opened = Index(location, embedder=embedder, analyzer=analyzer, timezone=timezone, embedding=embedding)
    reports = [refresh(opened, path, prefix, **policy) for path in paths]
    counts = {name: sum(getattr(report, name) for report in reports) for name in ("written", "unchanged", "removed")}
    skipped, held = {name: why for report in reports for name, why in report.skipped.items()}, opened.info()
    unlinked = [group for report in reports for group in report.unlinked]
    for group in unlinked[:_NAMED]:
        say(f"{_some(group)} look like versions. A series in a manifest would keep the older ones out of searches.")
    if as_json:
        print_json(held | counts | {"skipped": skipped, "unlinked": unlinked})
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


def purge(location: options.IndexAt) -> None:
    """Take deleted and replaced text off the disk now."""
    from churim.index.store import Index

    Index(location).purge()


def info(location: options.IndexAt, as_json: options.Json = False) -> None:
    """Describe an index."""
    from churim.index.store import Index

    held = Index(location).info()
    if as_json:
        print_json(held)
        return
    lines = {"Location": held["location"], "Holds": _contents(held), "Embedder": held["embedder"] or "none"}
    lines |= {name.capitalize(): held[name] for name in ("analyzer", "timezone", "version", "format")}
    skipped = [("Skipped", f"{name}: {why}") for name, why in held["skipped"].items()]
    for name, value in [*lines.items(), *(line for own in held["folders"].values() for line in _policy(own)), *skipped]:
        out.print(plain(f"{name:<9} {value}"), soft_wrap=True)


def refresh(index: "Index", path: Path, prefix: str = "", **policy: Any) -> "SyncReport":
    from churim.index.sync import sync

    with progress_bars() as advance:
        report = sync(index, path, prefix, lambda done, total: advance("Indexing", done, total), **policy)
    by_cause = defaultdict(list)
    for name, why in report.skipped.items():
        by_cause[why].append(name)
    for why, names in list(by_cause.items())[: 3 * _NAMED]:
        say(f"Skipped {_some(names)}: {why}.", "yellow")
    if len(by_cause) > 3 * _NAMED or any(len(names) > _NAMED for names in by_cause.values()):
        say(f"`churim info --index {index.location}` lists all {len(report.skipped)}.", "yellow")
    for note in report.notes:
        say(note, "yellow")
    return report


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _policy(policy: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [("Folder", policy["source"])]
    for rule in policy["rules"]:
        said = (
            f"{name} {own if isinstance(own, str) else ', '.join(own)}" for name, own in rule.items() if name != "path"
        )
        lines.append(("  Rule", f"{rule['path'] or '.'}: {'; '.join(said)}"))
    lines += [("  Column", f"{field}={column}") for field, column in policy["columns"].items()]
    return (
        lines
        + [("  Ignored", own) for own in policy["ignore"]]
        + [("  Listed in", policy["manifest"])] * bool(policy["manifest"])
    )


def _contents(held: dict[str, Any]) -> str:
    return "{documents} documents ({public} public, {restricted} restricted) in {passages} passages".format(**held)
