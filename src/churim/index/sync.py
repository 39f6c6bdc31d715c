"""Bringing an index in step with a folder."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from churim.core.cache import cache_folder, digest
from churim.core.errors import InputError
from churim.core.records import Document
from churim.core.unicode import canonical, repair
from churim.documents.folder import SourceFile, list_files
from churim.index.rows import EMPTY, Entry
from churim.index.schema import ACCESS_COLUMNS, Row, to_passage
from churim.index.store import Index, Progress, refuse_ties
from churim.text.terms import Analyzer

_COMMIT_CHARACTERS = 2_000_000  # a few minutes of embedding: the most that an interruption can cost


@dataclass
class SyncReport:
    written: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: dict[str, str] = field(default_factory=dict)


def sync(index: Index, path: str | Path, prefix: str = "", progress: Progress | None = None) -> SyncReport:
    """Indexes what is new or changed under `path`, and removes what has gone from it."""
    root = Path(path).expanduser()
    if not root.exists():
        raise InputError(f"{path} does not exist.")
    root = root.parent.resolve() / root.name if root.is_file() else root.resolve()
    source = repair(str(root.parent if root.is_file() else root))
    if not (files := list(list_files(root, prefix, index.folder))):
        # An unmounted share looks like an empty folder.
        raise InputError(f"{path} holds no files, so the index was left as it is.")
    snapshot = index.snapshot()
    rows = (
        snapshot.rows("number = 0", [*ACCESS_COLUMNS, "source", "file", "fingerprint", "problem"]) if snapshot else []
    )
    stored: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row["source"] == source and (root.is_dir() or row["file"] == files[0].name):
            stored[row["file"]].append(row)

    report, changed = SyncReport(), []
    for file in files:
        if _unchanged(file, stored[file.name]):
            report.unchanged += len(stored.pop(file.name))
        else:
            changed.append(file)
    open_ids = {row["id"] for own in stored.values() for row in own}
    holders = {row["id"]: row for row in rows if row["id"] not in open_ids}
    entries = _read(changed, source, holders, stored)
    report.skipped = {
        str(entry.file) if entry.problem else entry.id: why for entry in entries if (why := entry.absence)
    }
    gone = open_ids - {entry.id for entry in entries}
    known = {(row["id"], row["fingerprint"], row["problem"]) for row in rows if row["problem"]}
    entries = [entry for entry in entries if (entry.id, entry.fingerprint, entry.absence) not in known]
    report.written, report.removed = sum(not entry.absence for entry in entries), len(gone)
    if entries or gone:
        _commit(index, entries, gone, progress)
    return report


def _unchanged(file: SourceFile, rows: list[Row]) -> bool:
    """Skipped files are always tried again, since the cause may have passed."""
    fingerprint = _fingerprint(file, len(rows))
    return any(not row["problem"] for row in rows) and all(row["fingerprint"] == fingerprint for row in rows)


def _fingerprint(file: SourceFile, documents: int) -> str:
    # The count shows when a run stopped halfway through a file of many documents.
    return f"{file.fingerprint}:{documents}"


def _read(files: list[SourceFile], source: str, holders: dict[str, Row], stored: dict[str, list[Row]]) -> list[Entry]:
    owners = {name: row["file"] for name, row in holders.items() if row["source"] == source}
    versions: list[Document] = [to_passage(row) for row in holders.values() if row["series"]]
    entries: list[Entry] = []
    for file in files:
        problem = None
        try:
            documents = _documents(file, owners)
            if any(document.series for document in documents):
                refuse_ties(versions, documents)
        except InputError as error:
            # The stored copies lose their text but keep their access and dates, so nothing older comes back.
            problem = repair(str(error)).rstrip(".")
            documents = [to_passage(row) for row in stored[file.name]] or [Document(file.name, "")]
            documents = [document for document in documents if document.id not in owners]
            documents = documents or [Document(f"{file.name}#{len(entries)}", "")]
        versions += [document for document in documents if document.series]
        for document in documents:
            entries.append(Entry(document, source, file.name, _fingerprint(file, len(documents)), problem))
            owners[name := entries[-1].id] = file.name
            if name in holders:
                origin = holders[name]["source"] or "a direct add"
                raise InputError(f"The id {name!r} is already in the index, from {origin}. Use --prefix to keep both.")
    return entries


def _documents(file: SourceFile, owners: dict[str, str]) -> list[Document]:
    documents = file.read()
    for name, count in Counter(canonical(document.id) for document in documents).items():
        if count > 1 or name in owners:
            raise InputError(f"the id {name!r} is used twice, also in {owners.get(name, 'this file')}")
    if not documents:
        raise InputError(EMPTY)
    return documents


def _commit(index: Index, entries: list[Entry], gone: set[str], progress: Progress | None) -> None:
    total, done = sum(len(entry.document.text) for entry in entries), 0
    for batch, size in _batches(entries):

        def advance(embedded: int, of: int, done: int = done, size: int = size) -> None:
            if progress:
                progress(done + size * embedded // of, total)

        index.write(batch, gone, advance)
        gone, done = set(), done + size


def _batches(entries: list[Entry]) -> Iterator[tuple[list[Entry], int]]:
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        if size >= _COMMIT_CHARACTERS:
            yield batch, size
            batch, size = [], 0
        batch.append(entry)
        size += len(entry.document.text)
    yield batch, size


def cached_index(path: str | Path, vectors: bool = True, analyzer: Analyzer | None = None) -> Index:
    """The index that the user's cache keeps for a folder or file."""
    place = cache_folder("indexes") / digest(Path(path).expanduser().resolve(), vectors, analyzer or "bigram")
    return Index(place, embedder="default" if vectors else None, analyzer=analyzer)
