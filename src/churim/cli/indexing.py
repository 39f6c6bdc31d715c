"""`churim index`, `show`, `delete`, `purge` and `info`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from churim.access.groups import parse_allow
from churim.access.rules import Rule
from churim.cli import options
from churim.cli.terminal import out, plain, print_json, progress_bars, say
from churim.core.errors import InputError, error_location

if TYPE_CHECKING:
    from churim.index.store import Index
    from churim.index.sync import SyncReport
    from churim.index.writer import Progress

_MOST_NAMES = 10  # in one message
_MOST_MESSAGES = 30
_SHOWN_FIELDS = ("id", "number", "start", "page", "title", "section", "header", "text")

_OCR_HELP = "Read scanned PDF pages with a locally installed Tesseract."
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
    data_field: Annotated[
        list[str] | None, _remembered("A field that looks like access, such as group, but is data.", metavar="NAME")
    ] = None,
    ocr: Annotated[bool, _remembered(_OCR_HELP, "--ocr")] = False,
    forget: Annotated[bool, _remembered("Drop what is remembered. Documents keep their groups.", "--forget")] = False,
    moved_from: Annotated[
        Path | None, _remembered("Where the folder was before. Its documents and rules are taken over.")
    ] = None,
) -> dict[str, Any]:
    """Turns the options about a folder into the keyword arguments of `sync`."""
    rules = []
    for assignment in allow or ():
        path, _, groups = assignment.rpartition("=")
        rules.append(Rule(path, parse_allow(groups)))
    return {
        "rules": rules,
        "manifest": manifest,
        "ignore": ignore or (),
        "columns": dict(options.assignments(column, "--column")),
        "data_fields": data_field or (),
        "ocr": ocr,
        "forget": forget,
        "moved_from": moved_from,
    }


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
    passage_tokens: Annotated[
        int | None, Option(help="The most tokens in a passage. Default: the index's, or 400. A change cuts anew.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Embed on the Ray cluster at this address.")] = None,
    as_json: options.Json = False,
) -> None:
    """Add or update documents. Exits with 1 if a file was skipped."""
    from churim.cluster.embedding import RayEmbedding
    from churim.index.store import Index
    from churim.index.sync import sync
    from churim.index.writer import embed_here

    if (embedder or ray) and not vectors:
        raise InputError(f"Give either {'--embedder' if embedder else '--ray'} or --no-vectors.")
    if policy["moved_from"] and len(paths) > 1:
        raise InputError("--moved-from goes with one folder.")
    opened = Index(
        location,
        embedder=(embedder or "default") if vectors else None,
        analyzer=analyzer,
        timezone=timezone,
        passage_tokens=passage_tokens,
        embedding=RayEmbedding(ray) if ray else embed_here,
    )

    reports = []
    mistakes = []
    for path in paths:
        try:
            reports.append(with_messages(opened, partial(sync, opened, path, prefix, **policy)))
        except InputError as error:  # it must not hold up another folder's withdrawals
            mistakes.append(str(error))
    if mistakes:
        raise InputError("\n".join(mistakes))

    counts = {name: sum(getattr(report, name) for report in reports) for name in ("written", "unchanged", "removed")}
    skipped = {name: cause for report in reports for name, cause in report.skipped.items()}
    hidden = {name: counts for report in reports for name, counts in report.hidden.items()}
    unlinked = [group for report in reports for group in report.unlinked]
    for group in unlinked[:_MOST_NAMES]:
        say(f"{_some(group)} look like versions. A series in a manifest would keep the older ones out of searches.")
    if as_json:
        notes = [note for report in reports for note in report.notes]
        print_json(
            opened.info() | counts | {"skipped": skipped, "hidden": hidden, "unlinked": unlinked, "notes": notes}
        )
    else:
        out.print(", ".join(f"{count} {name}" for name, count in counts.items()) + f", {len(skipped)} skipped.")
        if hidden:
            out.print(plain(_hidden_text(hidden)), soft_wrap=True)
        out.print(f"The index holds {_contents(opened.info())}.")
    if skipped:
        raise Exit(1)


def show(
    file: Annotated[Path, Argument(help="A file of any format that can be indexed.", exists=True, dir_okay=False)],
    passage_tokens: Annotated[int | None, Option(help="The most tokens in a passage. Default: 400.")] = None,
    column: options.Columns = None,
    ocr: Annotated[bool, Option("--ocr", help=_OCR_HELP)] = False,
    as_json: options.Json = False,
) -> None:
    """Print the passages that a file would give. Exits with 1 if a part of it would be skipped."""
    from churim.cli.views import show_passages
    from churim.documents.preview import preview

    columns = dict(options.assignments(column, "--column"))
    with error_location(file):
        found = preview(file, columns, ocr, passage_tokens)
    for name, cause in list(found.skipped.items())[:_MOST_MESSAGES]:
        say(f"Skipped {name}: {cause}.", "yellow")
    if as_json:
        passages = [{name: getattr(passage, name) for name in _SHOWN_FIELDS} for passage in found.passages]
        print_json({"passages": passages, "hidden": found.hidden, "skipped": found.skipped})
    else:
        show_passages(found.passages)
        if found.hidden:
            say(_hidden_text({file.name: found.hidden}))
    if found.skipped:
        raise Exit(1)


def delete(ids: list[str], location: options.IndexAt, as_json: options.Json = False) -> None:
    """Remove documents by id. Exits with 1 if one was not there."""
    from churim.index.store import Index

    opened = Index(location)
    opened.existing()
    asked = len(set(ids))
    deleted = opened.delete(ids)
    if as_json:
        print_json({"deleted": deleted, "not_found": asked - deleted})
    else:
        out.print(f"Deleted {deleted} of {asked} documents.")
    if deleted < asked:
        raise Exit(1)


def purge(location: options.IndexAt) -> None:
    """Take deleted, replaced and withheld text off the disk now."""
    from churim.index.store import Index

    Index(location).purge()


def info(location: options.IndexAt, as_json: options.Json = False) -> None:
    """Describe an index."""
    from churim.index.store import Index

    description = Index(location).info()
    if as_json:
        print_json(description)
        return
    for label, value in _info_lines(description):
        out.print(plain(f"{label:<9} {value}"), soft_wrap=True)


def with_messages(index: "Index", run: Callable[["Progress"], "SyncReport"]) -> "SyncReport":
    """Runs a sync under a progress bar, and says what it skipped and noted.

    Args:
        index: The index that it writes to.
        run: The sync, which is given the bar's callback.
    """
    with progress_bars() as advance:
        report = run(partial(advance, "Indexing"))
    by_cause = defaultdict(list)
    for name, cause in report.skipped.items():
        by_cause[cause].append(name)
    for cause, names in list(by_cause.items())[:_MOST_MESSAGES]:
        say(f"Skipped {_some(names)}: {cause}.", "yellow")
    for note in report.notes[:_MOST_MESSAGES]:
        say(note, "yellow")
    longest = max(map(len, by_cause.values()), default=0)
    if max(len(by_cause), len(report.notes)) > _MOST_MESSAGES or longest > _MOST_NAMES:
        say(f"`churim info --index {index.location}` lists them all.", "yellow")
    return report


def _some(names: list[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES])
    return f"{shown} and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else shown


def _hidden_text(hidden: Mapping[str, Mapping[str, int]]) -> str:
    total = sum(map(Counter, hidden.values()), Counter[str]())
    kinds = ", ".join(f"{kind}: {count}" for kind, count in total.items())
    return f"Left out what is hidden in {_some(list(hidden))} ({kinds})."


def _info_lines(description: dict[str, Any]) -> Iterator[tuple[str, object]]:
    yield "Location", description["location"]
    yield "Holds", _contents(description)
    yield "Embedder", description["embedder"] or "none"
    for name in ("analyzer", "timezone", "version", "format"):
        yield name.capitalize(), description[name]
    yield "Passages", f"up to {description['passage_tokens']} tokens"
    for policy in description["folders"].values():
        yield "Folder", policy["source"]
        if policy["ocr"]:
            yield "  OCR", "on"
        for rule in policy["rules"]:
            yield "  Rule", _rule_text(rule)
        for rule in policy["carried"]:
            yield "  Carried", _rule_text(rule)
        for field, column in policy["columns"].items():
            yield "  Column", f"{field}={column}"
        for field in policy["data_fields"]:
            yield "  Data", field
        for pattern in policy["ignore"]:
            yield "  Ignored", pattern
        if policy["manifest"]:
            yield "  Listed in", policy["manifest"]
    for name, cause in description["skipped"].items():
        yield "Skipped", f"{name}: {cause}"


def _rule_text(rule: dict[str, Any]) -> str:
    fields = [
        f"{name} {value if isinstance(value, str) else ', '.join(value)}"
        for name, value in rule.items()
        if name not in ("path", "problem")
    ]
    return f"{rule['path'] or '.'}: {'; '.join(fields)}"


def _contents(description: dict[str, Any]) -> str:
    summary = "{documents} documents ({public} public, {restricted} restricted) in {passages} passages"
    return summary.format(**description)
