"""Bringing an index in step with a folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from churim.core.cache import cache_folder, digest
from churim.core.errors import InputError
from churim.core.records import UNREAD_PAGES
from churim.core.unicode import repair
from churim.documents.folder import SourceFile, ignoring, list_files
from churim.documents.records import check_columns
from churim.documents.rules import Rule, lineage, read_rules
from churim.index import filters
from churim.index.ingestion import Intake, Job
from churim.index.policy import Policy
from churim.index.snapshot import Snapshot
from churim.index.store import Index
from churim.index.writer import Progress
from churim.text.language import VERSION_MARK
from churim.text.terms import Analyzer


@dataclass
class SyncReport:
    """`skipped` gives a reason for each id. `unlinked` groups files that look like versions but share no series."""

    written: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    unlinked: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def sync(
    index: Index,
    path: str | Path,
    prefix: str = "",
    progress: Progress | None = None,
    *,
    rules: Iterable[Rule] = (),
    manifest: str | Path | None = None,
    ignore: Iterable[str] = (),
    columns: Mapping[str, str] | None = None,
    forget: bool = False,
) -> SyncReport:
    """Indexes what is new or changed under `path`, and removes what has gone from it.

    The keyword arguments join those that the index remembers for this folder, unless it is told to `forget` them.
    """
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{path} does not exist.")
    root = root.parent.resolve() / root.name if root.is_file() else root.resolve()
    folder, report = root.parent if root.is_file() else root, SyncReport()
    rules = [replace(rule, path=root.name) if root.is_file() and not rule.path else rule for rule in rules]
    given = Policy(repair(str(folder)), prefix, rules, str(Path(manifest).resolve()) if manifest else None)
    given = replace(given, ignore=[ignore] if isinstance(ignore, str) else list(ignore), columns=dict(columns or {}))
    check_columns(given.columns)
    # Two runs take turns, or the slower might put back what the quicker had withdrawn.
    with index.storage(), FileLock(index.folder / "sync.lock") if index.folder else nullcontext():
        policies = dict(snapshot.policies) if (snapshot := index.snapshot()) else {}
        known = policies.get(given.source, Policy(given.source, prefix))
        policy = _with_manifest(given if forget else _joined(known, given), report, must_exist=bool(manifest))
        ignored = ignoring(folder, policy.ignore)
        if not (files := list_files(root, ignored, [Path(own) for own in (index.folder, policy.manifest) if own])):
            # An unmounted share looks like an empty folder.
            raise InputError(f"{path} holds no files, so the index was left as it is.")
        _check_rules(given.rules, files, folder)
        if policy.to_json() != known.to_json():
            index.writer().remember(policy)  # first, so that it also binds a run that carries on after a kill
        policies[policy.source] = policy
        own_rows = filters.among("source", [policy.source])
        if root.is_file():
            own_rows += f" AND {filters.among('file', [prefix + files[0].name])}"
        _update(index, own_rows, [Job.of(file, policy, policies.values()) for file in files], policy, report, progress)
        for name, problem in index.existing().problems(own_rows).items():
            if not (name.endswith(UNREAD_PAGES) and ignored(name.removeprefix(prefix))):
                report.skipped[name] = problem
        report.unlinked = _unlinked([prefix + file.name for file in files], index.existing())
    return report


def cached_index(path: str | Path, vectors: bool = True, analyzer: Analyzer | None = None) -> Index:
    """The index that the user's cache keeps for a folder or file."""
    place = cache_folder("indexes") / digest(Path(path).expanduser().resolve(), vectors, analyzer or "bigram")
    return Index(place, embedder="default" if vectors else None, analyzer=analyzer)


def _update(
    index: Index, own_rows: str, jobs: list[Job], policy: Policy, report: SyncReport, progress: Progress | None
) -> None:
    writer = index.writer()
    stored = index.existing().fingerprints(own_rows)
    changed = [job for job in jobs if not job.is_done(stored.get(job.file_id, {}))]
    open_files = set(stored) - ({job.file_id for job in jobs} - {job.file_id for job in changed})
    if changed or open_files:
        report.written, report.removed = Intake(writer, policy, changed, open_files, progress).run()
    writer.maintain()  # also after a run that was killed before it
    report.unchanged = index.existing().count(f"number = 0 AND problem IS NULL AND {own_rows}") - report.written


def _joined(known: Policy, given: Policy) -> Policy:
    return replace(
        known,
        prefix=given.prefix,
        rules=list({rule.path.casefold(): rule for rule in [*known.rules, *given.rules]}.values()),
        manifest=given.manifest or known.manifest,
        ignore=[pattern for pattern in known.ignore if pattern not in given.ignore] + list(given.ignore),
        columns={**known.columns, **given.columns},
    )


def _with_manifest(policy: Policy, report: SyncReport, must_exist: bool) -> Policy:
    if not policy.manifest:
        return policy
    if must_exist or Path(policy.manifest).exists():
        return replace(policy, listed=read_rules(policy.manifest, Path(policy.source)))
    report.notes.append(f"The manifest {policy.manifest} is gone, so the index used its own copy.")
    return policy


def _check_rules(rules: Sequence[Rule], files: list[SourceFile], folder: Path) -> None:
    """A mistyped path would leave its folder public."""
    covered = {path for file in files for path in lineage(file.name)} if rules else set()
    for rule in rules:
        if rule.path.casefold() not in covered and (".." in rule.path.split("/") or not (folder / rule.path).exists()):
            raise InputError(f"The rule for {rule.path!r} names no file or folder below {folder}.")


def _unlinked(names: list[str], snapshot: Snapshot) -> list[list[str]]:
    alike, series = defaultdict(list), {version.id: version.series for version in snapshot.versions}
    for name in names:
        above, _, own = name.rpartition(".")[0].casefold().rpartition("/")
        if (stem := VERSION_MARK.sub("", own)) != own and any(map(str.isalpha, stem)):
            alike[above, stem].append(name)
    return [
        group
        for group in alike.values()
        if len({name.rpartition(".")[0] for name in group}) > 1 and not all(map(series.get, group))
    ]
