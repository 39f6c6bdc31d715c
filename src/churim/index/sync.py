"""Bringing an index in step with a folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from filelock import FileLock

from churim.access.eligibility import Eligibility
from churim.access.groups import narrowest
from churim.access.moves import all_paths
from churim.access.rules import Policy, Rule, RuleBook, covers, place_of
from churim.core.errors import InputError
from churim.core.records import PUBLIC, UNREAD_PAGES
from churim.core.unicode import repair
from churim.documents.folder import Listing, list_files
from churim.documents.manifest import read_manifest
from churim.documents.ocr import check_tesseract
from churim.documents.records import check_columns
from churim.index import filters
from churim.index.ingestion import Ingestion
from churim.index.migration import migrate
from churim.index.restrictions import land_restrictions, unavailable_problem
from churim.index.schema import ACCESS_COLUMNS, policy_row, to_passage
from churim.index.snapshot import Snapshot
from churim.index.store import Index
from churim.index.survey import Survey, known_files
from churim.index.writer import Progress, Writer
from churim.text.language import VERSION_MARK


@dataclass
class SyncReport:
    """What one run of `sync` did.

    Attributes:
        written: How many documents were added or replaced.
        unchanged: How many were left as they were.
        removed: How many were removed, as their files have gone.
        skipped: The files, records and subfolders that cannot be searched, each with the reason.
        unlinked: Groups of files that look like versions, but share no series.
        hidden: For each file that was read and hides anything, how much was left out, such as `{"sheets": 1}`.
        notes: What else the user should know, such as a rule that followed a moved file.
    """

    written: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    unlinked: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hidden: dict[str, dict[str, int]] = field(default_factory=dict)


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
    data_fields: Iterable[str] = (),
    ocr: bool = False,
    forget: bool = False,
    moved_from: str | Path | None = None,
) -> SyncReport:
    """Indexes what is new or changed under a path, and removes what has gone from it.

    The index remembers `rules`, `manifest`, `ignore`, `columns`, `data_fields` and `ocr` for the folder, and later
    ones join them. Restrictions and withdrawals land first, so they hold even if the run then fails.

    Args:
        index: The index, which is created if need be.
        path: A folder or a file.
        prefix: Is put before the path in each file's id.
        progress: Is told how many bytes of the changed files are stored, and of how many.
        rules: Who may see which path, and when.
        manifest: A table of such rules, which must cover every file. It is read again on each run.
        ignore: Files to pass over, written as for git.
        columns: For a field such as "text" or "allow", the column that holds it.
        data_fields: Fields that look like access, such as "group", but are plain data.
        ocr: Read scanned PDF pages with a locally installed Tesseract.
        forget: Drop what the index remembers for the folder first. Documents keep their groups.
        moved_from: Where the folder was when it was last indexed. Its documents and rules are taken over.
    """
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{path} does not exist.")
    is_one_file = root.is_file()
    root = root.parent.resolve() / root.name if is_one_file else root.resolve()
    given = Policy(
        source=repair(str(root.parent if is_one_file else root)),
        prefix=prefix,
        rules=tuple(replace(rule, path=root.name) if is_one_file and not rule.path else rule for rule in rules),
        manifest=str(Path(manifest).resolve()) if manifest else None,
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        columns=dict(columns or {}),
        data_fields=(data_fields,) if isinstance(data_fields, str) else tuple(data_fields),
        ocr=ocr,
    )
    check_columns(given.columns)
    if ocr:
        check_tesseract()

    if index.folder:
        index.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Two runs take turns, or the slower might put back what the quicker had withdrawn.
    with index.storage(), FileLock(index.folder / "sync.lock") if index.folder else nullcontext():
        if moved_from:
            index.existing()
            _take_over(index.writer(), Path(moved_from).expanduser().resolve(), given)
        return _Run(index, root, given, forget).finish(progress)


class _Run:
    """One run of `sync`. A mistake in its rules or manifest is raised only once the restrictions have landed."""

    def __init__(self, index: Index, root: Path, given: Policy, forget: bool) -> None:
        self._index = index
        self._root = root
        self._given = given
        self._report = SyncReport()
        self._mistake: InputError | None = None

        snapshot = index.snapshot()
        book = snapshot.rule_book if snapshot else RuleBook([])
        self._remembered = book.policies.get(given.source, Policy(given.source))
        self._policy = given if forget else self._remembered.joined(given)
        own_files = [Path(path).resolve() for path in (index.folder, self._policy.manifest) if path]
        self._listing = list_files(root, self._policy.ignore, own_files)
        if not self._listing.files and not self._listing.unavailable and not any(root.glob("*")):
            # An unmounted share looks like an empty folder.
            raise InputError(f"{root} holds no files, so the index was left as it is.")
        self._check_rules(book)
        self._read_manifest()
        if not self._listing.files and not snapshot:
            raise InputError(f"{root} holds no files.")
        if self._mistake and not snapshot:
            raise self._mistake  # nothing is stored that could be restricted

    def finish(self, progress: Progress | None) -> SyncReport:
        writer = self._index.writer()
        survey = Survey(writer.latest(), self._listing, self._policy, self._given.rules, self._root.is_file())
        self._report.notes += land_restrictions(writer, survey)
        if self._mistake:
            raise self._mistake

        report = self._report
        if survey.jobs or survey.gone:
            ingestion = Ingestion(writer, survey, progress)
            ingestion.run()
            report.written = ingestion.written
            report.removed = ingestion.removed
            report.hidden = ingestion.hidden
            if ingestion.cut_anew:
                report.notes.append(
                    f"Cut {ingestion.cut_anew} files anew, as the splitter or the passage size has changed. "
                    "Every access rule is kept."
                )
        report.notes += migrate(writer)
        writer.maintain()  # also after a run that was killed before it

        snapshot = writer.latest()
        report.unchanged = snapshot.count(f"number = 0 AND problem IS NULL AND {survey.scope}") - report.written
        report.skipped = _skipped(snapshot, survey, self._listing)
        report.unlinked = _unlinked([self._policy.prefix + file.name for file in self._listing.files], snapshot)
        report.notes += survey.notes + _series_across_folders(self._index, snapshot, self._policy.source)
        return report

    def _read_manifest(self) -> None:
        manifest = self._policy.manifest
        if manifest and not self._given.manifest and not Path(manifest).exists():
            self._report.notes.append(f"The manifest {manifest} is gone, so the index used its own copy.")
        elif manifest:
            try:
                self._policy = replace(self._policy, listed=read_manifest(Path(manifest), Path(self._policy.source)))
            except InputError as error:
                self._mistake = error
                self._policy = self._remembered.joined(replace(self._given, manifest=None))

    def _check_rules(self, book: RuleBook) -> None:
        """A mistyped path would leave its folder public."""
        if not self._given.rules:
            return
        folder = Path(self._policy.source)
        paths = all_paths([*(file.name for file in self._listing.files), *self._listing.folders])
        paths |= {rule.path.casefold() for rule in self._remembered.rules}
        mistyped = [
            rule
            for rule in self._given.rules
            if rule.path.casefold() not in paths and (".." in rule.path.split("/") or not (folder / rule.path).exists())
        ]
        if not mistyped:
            return
        advice = " Mend it, and give all of these rules again." if len(self._given.rules) > 1 else ""
        self._mistake = InputError(f"The rule for {mistyped[0].path!r} names no file or folder below {folder}.{advice}")
        # The other rules were meant to go with it, so they land only as far as they narrow.
        narrowing = []
        for rule in self._given.rules:
            so_far = book.for_file(self._policy.root + rule.path).access.get("allow", PUBLIC)
            if rule.allow is not None and rule.restricts and rule not in mistyped:
                narrowing.append(replace(rule, allow=narrowest([so_far, rule.allow])))
        prefix = self._given.prefix
        self._given = Policy(
            self._given.source, prefix, tuple(narrowing), self._given.manifest, ignore=self._given.ignore
        )
        self._policy = self._remembered.joined(self._given)


def _take_over(writer: Writer, old_folder: Path, given: Policy) -> None:
    """Each step can be repeated, and the old rules go last, so a run that is killed in between widens nothing."""
    old = repair(str(old_folder))
    snapshot = writer.latest()
    policies = snapshot.rule_book.policies
    records = known_files(snapshot, filters.among("source", [old])).values()
    if old == given.source or not (records or old in policies):
        if given.source in policies and old != given.source:
            return  # it has been taken over already
        raise InputError(f"--moved-from must name another folder that this index holds, and {old} is not one.")

    def rebased(path: str) -> str:
        inside = covers(place_of(old), place_of(path))
        return place_of(given.source) + place_of(path)[len(place_of(old)) :] if inside else path

    policy = policies.get(old, Policy(old))
    moved = replace(
        policy,
        source=given.source,
        manifest=policy.manifest and rebased(policy.manifest),
        carried=tuple(replace(rule, origin=rebased(str(rule.origin))) for rule in policy.carried),
    )
    writer.remember(
        moved.joined(policies.get(given.source, Policy(given.source, policy.prefix))),
        [replace(record, source=given.source) for record in records],
    )
    writer.move_source(old, given.source)
    writer.remove([*(record.key for record in records), policy_row(policy)["key"]], "key")


def _skipped(snapshot: Snapshot, survey: Survey, listing: Listing) -> dict[str, str]:
    prefix = survey.policy.prefix
    skipped = {}
    for folder, state in listing.unavailable.items():
        if folder in survey.unavailable:
            count = len(survey.unavailable[folder])
            skipped[prefix + folder] = (
                f"it {state}, as a lost mount is, so its {count} indexed files are withheld until they return. "
                "If they are meant to go, remove or --ignore the folder"
            )
        elif state != "is empty":
            skipped[prefix + folder] = f"it {state}"
    reported_by_folder = set(map(unavailable_problem, survey.unavailable))
    for name, problem in snapshot.problems(survey.scope).items():
        is_accepted = name.endswith(UNREAD_PAGES) and listing.ignores(name.removeprefix(prefix))
        if not is_accepted and problem not in reported_by_folder:
            skipped[name] = problem
    return skipped


def _unlinked(file_ids: list[str], snapshot: Snapshot) -> list[list[str]]:
    """Groups the files whose names differ only in a year or a version number, unless they are in a series."""
    in_a_series = {version.id for version in snapshot.versions}
    alike = defaultdict(list)
    for file_id in file_ids:
        folder, _, stem = file_id.rpartition(".")[0].casefold().rpartition("/")
        unversioned = VERSION_MARK.sub("", stem)
        if unversioned != stem and any(map(str.isalpha, unversioned)):
            alike[folder, unversioned].append(file_id)
    return [
        group
        for group in alike.values()
        if len({file_id.rpartition(".")[0] for file_id in group}) > 1 and not in_a_series.issuperset(group)
    ]


def _series_across_folders(index: Index, snapshot: Snapshot, source: str) -> list[str]:
    """A series spans the index, so two folders that happen to use one name hide each other's documents."""
    members = defaultdict(list)
    for row in snapshot.rows("series IS NOT NULL AND number = 0", [*ACCESS_COLUMNS, "source"]):
        members[row["series"]].append(row)
    today = Eligibility(frozenset(), index.today()).knowing(snapshot.versions)
    notes = []
    for series, rows in members.items():
        sources = {row["source"] for row in rows}
        if source not in sources or len(sources) == 1:
            continue
        current = next((row for row in rows if (row["valid_from"] or date.min) == today.current.get(series)), None)
        hidden = [
            row["id"]
            for row in rows
            if current and row["source"] != current["source"] and today.superseded(to_passage(row))
        ]
        if current and hidden:
            origin = current["source"] or "a direct add"
            notes.append(
                f"{', '.join(hidden[:10])} cannot be found: {current['id']}, from {origin}, "
                f"is a later version in the series {series!r}. If they are unrelated, rename one series."
            )
    return notes
