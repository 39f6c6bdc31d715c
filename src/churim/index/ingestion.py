"""Streaming changed files into an index, a bounded batch at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from churim.core.cache import digest
from churim.core.errors import InputError
from churim.core.records import Document
from churim.core.unicode import canonical, repair
from churim.documents.datasets import Found
from churim.documents.folder import SourceFile
from churim.documents.readers import READERS_VERSION
from churim.documents.records import Refusal
from churim.documents.rules import governed
from churim.index.policy import Policy, file_access
from churim.index.rows import EMPTY, Entry
from churim.index.writer import Progress, Writer, series_place, tie

_COMMIT_CHARACTERS = 2_000_000  # a few minutes of embedding: the most that an interruption can cost
_ROW_CHARACTERS = 400  # what a document costs besides its text
_IDS_A_STATEMENT = 20_000


@dataclass(frozen=True)
class Job:
    """A file with what the rules say of it. Its fingerprint changes whenever its rows should."""

    file: SourceFile
    file_id: str
    access: Mapping[str, Any]
    problem: str | None
    fingerprint: str

    @classmethod
    def of(cls, file: SourceFile, policy: Policy, policies: Iterable[Policy]) -> Self:
        try:
            access, problem = file_access(policies, policy.source, file.name), None
        except InputError as error:
            access, problem = {}, str(error)
        fingerprint = digest(READERS_VERSION, file.fingerprint, access, problem, policy.columns)[:16]
        return cls(file, canonical(policy.prefix) + file.name, access, problem, fingerprint)

    def is_done(self, stored: Mapping[str, int]) -> bool:
        """The last document of a file carries their number, which shows up a run that stopped halfway."""
        last = f"{self.fingerprint}:{sum(stored.values())}"
        return last in stored and set(stored) <= {last, self.fingerprint}


class _Held(NamedTuple):
    source: str | None
    file: str | None
    fingerprint: str | None
    problem: str | None


class Intake:
    """`open_files` are stored files that have changed or gone. Any job may claim their ids."""

    def __init__(
        self, writer: Writer, policy: Policy, jobs: list[Job], open_files: set[str], progress: Progress | None
    ) -> None:
        self._writer, self._policy, self._jobs, self._progress = writer, policy, jobs, progress
        snapshot, shared = writer.latest(), dict[_Held, _Held]()
        self._held: dict[str, _Held] = {}
        self._unclaimed: dict[str | None, set[str]] = defaultdict(set)
        for row in snapshot.stream("number = 0", ["id", *_Held._fields]):
            name, held = row.pop("id"), _Held(**row)
            self._held[name] = shared.setdefault(held, held)
            if held.source == policy.source and held.file in open_files:
                self._unclaimed[held.file].add(name)
        self._first_run = all(held.source != policy.source for held in shared)
        self._places = {series_place(v): v.id for v in snapshot.versions if not self._is_open(v.id)}
        self._batch: dict[str, Entry] = {}
        self._batch_size = self._written = self._bytes_read = self._bytes_stored = 0
        self._bytes_in_all = sum(job.file.size for job in jobs)
        self._settled = True

    def run(self) -> tuple[int, int]:
        """How many documents were written, and how many removed."""
        present = {job.file_id for job in self._jobs}
        gone = [name for file, names in self._unclaimed.items() if file not in present for name in names]
        for names in _chunks(gone if self._jobs else []):
            self._writer.hide(names)
        for job in self._jobs:
            self._take(job)
        self._commit()
        left = [name for names in self._unclaimed.values() for name in names]
        for names in _chunks(left):
            self._writer.remove(names)
        return self._written, sum(not self._held[name].problem for name in left)

    def _take(self, job: Job) -> None:
        self._settled = True  # until something turns up that may pass without the file changing
        ours, end = _Held(self._policy.source, job.file_id, None, None), self._bytes_read + job.file.size
        count, last, stored = 0, None, False
        for found in self._read(job):
            if last and not stored:
                self._add(last)
            last = self._entry(job, found, ours)
            earlier = self._held.get(last.id)
            stored = earlier == ours._replace(fingerprint=job.fingerprint, problem=last.absence)
            count += earlier is not ours
            if earlier and earlier.source == ours.source:
                self._unclaimed[earlier.file].discard(last.id)
            self._held[last.id] = ours
            self._bytes_read = min(end, self._bytes_read + len(repair(last.document.text).encode()))
        if last and (self._settled or not stored):
            self._add(replace(last, fingerprint=f"{job.fingerprint}:{count}") if self._settled else last)
        self._bytes_read = end

    def _read(self, job: Job) -> Found:
        """At least one thing. Stored records that a fault may be hiding are withdrawn, and not forgotten."""
        problem, hiding, empty = job.problem, False, True
        try:
            for found in () if problem else job.file.read(job.file_id, self._policy.columns):
                hiding, empty = hiding or (isinstance(found, Refusal) and not found.identified), False
                yield found
        except OSError as error:
            problem, self._settled = str(error.strerror), False
        except InputError as error:
            problem = str(error)
        if problem or empty:
            yield Refusal(job.file_id, problem or EMPTY)
        for name in sorted(self._unclaimed[job.file_id]) if problem or hiding else ():
            if not (self._held[name].problem and name.startswith(f"{job.file_id}#") and not problem):
                yield Refusal(name, problem or f"its record in {job.file_id} can no longer be read")

    def _entry(self, job: Job, found: Document | Refusal, ours: _Held) -> Entry:
        name, problem = canonical(found.id), found.problem if isinstance(found, Refusal) else None
        if (holder := self._held.get(name)) is ours:
            problem = problem or f"its id is used twice in {job.file_id}"  # neither is believed
        elif holder and not self._is_open(name):
            problem, name, self._settled = self._clash(name, holder), f"{job.file_id}#{name}", False
        try:
            if not problem and isinstance(found, Document):
                document = governed(found, job.access)
            else:  # an unreadable version still supersedes the older ones
                document = governed(Document(name, ""), job.access if name == job.file_id else {})
            if document.series and (other := self._places.setdefault(series_place(document), name)) != name:
                self._settled = False
                raise InputError(tie(document, other))
        except InputError as error:
            document, problem = Document(name, ""), problem or str(error)
        return Entry(document, ours.source, job.file_id, job.fingerprint, problem and repair(problem).rstrip("."))

    def _clash(self, name: str, holder: _Held) -> str:
        if holder.source == self._policy.source:
            return f"the id {name!r} is used twice, also in {holder.file}"
        origin = holder.source or "a direct add"
        problem = f"id {name!r} is already in the index, from {origin}. Use --prefix to keep both."
        if self._first_run:
            raise InputError(f"The {problem}")
        return f"the {problem}"

    def _is_open(self, name: str) -> bool:
        held = self._held[name]
        return held.source == self._policy.source and name in self._unclaimed.get(held.file, ())

    def _add(self, entry: Entry) -> None:
        self._batch[entry.id] = entry
        self._batch_size += len(entry.document.text) + _ROW_CHARACTERS
        if self._batch_size >= _COMMIT_CHARACTERS:
            self._commit()
            self._writer.maintain(more_to_come=True)

    def _commit(self) -> None:
        def advance(done: int, of: int) -> None:
            if self._progress:
                share = (self._bytes_read - self._bytes_stored) * done // of
                self._progress(self._bytes_stored + share, self._bytes_in_all)

        self._writer.write(list(self._batch.values()), advance)
        advance(1, 1)
        self._written += sum(not entry.absence for entry in self._batch.values())
        self._batch, self._batch_size, self._bytes_stored = {}, 0, self._bytes_read


def _chunks(ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + _IDS_A_STATEMENT] for start in range(0, len(ids), _IDS_A_STATEMENT))
