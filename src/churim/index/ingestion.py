"""Streaming changed files into an index, a bounded batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from churim.access.decision import Access, Basis, doubt_about_moved_record, outlasts_rule, stored_copy_by_content
from churim.access.groups import narrowest
from churim.access.rules import Ruling
from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document
from churim.core.unicode import canonical, repair
from churim.documents.layout import FileDocument
from churim.documents.records import Refusal
from churim.documents.workers import read_ahead
from churim.index.jobs import Job, PassingFault
from churim.index.restrictions import CHANGED, stored_documents
from churim.index.rows import Entry, record_hash
from churim.index.schema import STORED_ACCESS_COLUMNS, FileRecord, to_access
from churim.index.survey import Survey
from churim.index.writer import TO_READ_AGAIN, Progress, Writer, tie_message, version_slot

_BATCH_CHARACTERS = 2_000_000  # a few minutes of embedding: the most that an interruption can cost
_ROW_CHARACTERS = 400  # what a document costs besides its text


class _Owner(NamedTuple):
    """Where the stored document of some id came from, and its state."""

    source: str | None
    file: str | None
    fingerprint: str | None = None
    problem: str | None = None
    access: Access | None = None


@dataclass
class _Reading:
    """What is known about the file that is being read."""

    job: Job
    # The access of its stored records, by their id or, without one, by their text's hash. Empty if none is
    # restricted beyond the file's rule.
    stored_records: dict[str, list[Access]]
    ids: set[str] = field(default_factory=set)
    # Why some of its documents cannot be told, so that their stored copies are withheld and not removed.
    fault: str | None = None
    # Whether it met something that may pass while the file stays the same.
    must_retry: bool = False

    @cached_property
    def has_lost_restricted(self) -> bool:
        """Whether a restricted record has left the file. It reads the file again, so only on demand."""
        stored = self.stored_records
        missing = {key for key in stored if any(copy.allow is not PUBLIC for copy in stored[key])}
        if not missing:
            return False
        for found in self.job.read():
            if isinstance(found, Document):
                missing -= {record_hash(found.text), canonical(found.id)}
        return bool(missing)

    def stored_copy(self, content: str) -> tuple[Access | None, str | None]:
        """Looks for a record's stored copy by its text's hash, as `stored_copy_by_content` does."""
        return stored_copy_by_content(content, self.job.ruling, self.stored_records, lambda: self.has_lost_restricted)


class Ingestion:
    """Reads the files of one run and writes their documents.

    An id belongs to one file. The ids of files that have changed or gone are released, and any file may claim them.
    Those that are still unclaimed at the end are removed.

    Args:
        writer: The index's writer.
        survey: What the run has to do.
        progress: Is told how many bytes of the files are stored, and of how many.

    Attributes:
        written: How many searchable documents were written.
        removed: How many were removed.
        cut_anew: How many stored files had been cut by another splitter or to another size.
        hidden: For each file that hides anything, how much was left out, by kind.
    """

    def __init__(self, writer: Writer, survey: Survey, progress: Progress | None) -> None:
        self._writer = writer
        self._jobs = survey.jobs
        self._source = survey.policy.source
        self._progress = progress
        self.written = 0
        self.removed = 0
        self.cut_anew = 0
        self.hidden: dict[str, dict[str, int]] = {}

        snapshot = writer.latest()
        released_files = survey.gone | {job.file_id for job in survey.jobs}
        self._owners: dict[str, _Owner] = {}
        self._released: dict[str | None, set[str]] = defaultdict(set)
        distinct: dict[_Owner, _Owner] = {}  # a million ids share a few of them
        for row in snapshot.stream("number = 0", [*STORED_ACCESS_COLUMNS, "fingerprint", "problem"]):
            owner = _Owner(row["source"], row["file"], row["fingerprint"], row["problem"], to_access(row))
            self._owners[row["id"]] = distinct.setdefault(owner, owner)
            if owner.source == self._source and owner.file in released_files:
                self._released[owner.file].add(row["id"])
        self._is_first_run = all(owner.source != self._source for owner in distinct)
        self._version_slots = {
            version_slot(version): version.id for version in snapshot.versions if not self._is_released(version.id)
        }
        self._stored = stored_documents(snapshot, filter(self._restrictions_in, survey.jobs))
        self._spared: set[str] = set()

        self._batch: dict[str, Entry] = {}
        self._batch_files: list[FileRecord] = []
        self._batch_withheld: dict[str, list[str]] = defaultdict(list)
        self._batch_characters = 0
        self._bytes_read = 0
        self._bytes_stored = 0
        self._bytes_in_all = sum(job.file.size for job in survey.jobs)

    def run(self) -> None:
        """Ingests every file, and then removes the documents that no file holds any more."""
        for job, read_early in read_ahead(_read_if_whole, self._jobs):
            self._ingest(job, read_early.result() or job.read())
        self._commit()
        unclaimed = [name for names in self._released.values() for name in names if name not in self._spared]
        self._writer.remove(unclaimed)
        self.removed = sum(self._owners[name].problem in (None, CHANGED) for name in unclaimed)

    def _ingest(self, job: Job, contents: Iterable[Document | Refusal]) -> None:
        stored_records = defaultdict(list)
        for document in self._stored.get(job.file_id, ()):
            if document.id != job.file_id:
                stored_records[document.record_hash or document.id].append(document.access)
        reading = _Reading(job, dict(stored_records))
        end_of_file = self._bytes_read + job.file.size

        if self._released[job.file_id] and job.record.cutting != job.cutting:
            self.cut_anew += 1
        for found in contents:
            if isinstance(found, FileDocument) and found.hidden:
                self.hidden[job.file_id] = dict(found.hidden)
            reading.must_retry |= isinstance(found, PassingFault)
            if isinstance(found, Refusal) and not found.identified:
                is_whole_file = found.id == job.file_id
                reading.fault = found.problem if is_whole_file else f"its record in {job.file_id} can no longer be read"
                if is_whole_file and self._has_text_stored(job):
                    continue  # its stored copy is withheld below, and so keeps its vectors
            entry = self._entry(found, reading)
            self._claim(entry, reading)
            self._bytes_read = min(end_of_file, self._bytes_read + len(repair(entry.document.text).encode()))
        self._bytes_read = end_of_file

        counts = Counter({job.fingerprint: len(reading.ids)})
        if reading.fault:
            counts[TO_READ_AGAIN] = self._withhold_the_rest(job, reading.fault)
        fingerprint = "" if reading.must_retry else job.fingerprint
        record = replace(job.record, read_stamp=job.file.stamp, fingerprint=fingerprint, counts=dict(+counts))
        record = replace(record, cutting=job.cutting)
        if record != job.record:
            self._batch_files.append(record)

    def _entry(self, found: Document | Refusal, reading: _Reading) -> Entry:
        """Makes the entry for one thing that a file holds, with a problem if it must be withheld."""
        job = reading.job
        name = canonical(found.id)
        problem = found.problem if isinstance(found, Refusal) else None
        owner = self._owners.get(name)
        if name in reading.ids:
            problem = problem or f"its id is used twice in {job.file_id}"  # neither is believed
        elif owner and not self._is_released(name):
            problem = self._clash(name, owner)
            name = f"{job.file_id}#{name}"
            reading.must_retry = True

        entry = Entry(Document(name, ""), self._source, job.file_id, job.fingerprint, job.ruling)
        if isinstance(found, Document) and not problem:
            entry = self._with_stored_copy(replace(entry, document=found), reading)
            problem = entry.problem
        if problem:
            # Only the file as a whole takes the place in a series that its rule gives.
            access = {"allow": job.ruling.access["allow"]} if "allow" in job.ruling.access else {}
            ruling = job.ruling if name == job.file_id else Ruling(access)
            entry = replace(entry, document=Document(name, ""), ruling=ruling, problem=repair(problem).rstrip("."))
        return self._with_version_slot(entry, reading)

    def _with_stored_copy(self, entry: Entry, reading: _Reading) -> Entry:
        """Finds the stored copy whose groups a record keeps, and withholds the record if that is in doubt."""
        job = reading.job
        has_groups = entry.document.allow is not None
        if job.is_line_number(entry.id):
            content = record_hash(entry.document.text)
            if has_groups:
                return replace(entry, record_hash=content)
            copy, doubt = reading.stored_copy(content)
            return replace(entry, record_hash=content, stored_copy=copy, problem=doubt)

        owner = self._owners.get(entry.id)
        if owner is None and entry.id == job.file_id:
            # A table whose header was mistyped is now one document, which holds the text of all its records.
            records = self._restrictions_in(job)
            basis: Basis = "own" if any(access.basis == "own" for access in records) else "kept"
            return replace(entry, stored_copy=Access(narrowest(access.allow for access in records), basis))
        is_new_id = entry.id not in reading.stored_records and (owner is None or owner.file == job.file_id)
        if is_new_id and reading.stored_records:
            if has_groups:
                return entry
            # It may be a restricted record whose id was changed in the edit that removed its groups.
            content = record_hash(entry.document.text)
            copy, doubt = reading.stored_copy(content)
            return replace(entry, record_hash=content if doubt else None, stored_copy=copy, problem=doubt)
        if owner and owner.access:
            has_moved = owner.file != job.file_id and owner.file not in job.came_from
            if doubt := doubt_about_moved_record(entry.document, job.ruling, owner.access, has_moved):
                return replace(entry, stored_copy=replace(owner.access, basis="doubt"), problem=doubt)
        return entry

    def _with_version_slot(self, entry: Entry, reading: _Reading) -> Entry:
        """Withholds a version that begins on the same day as another of its series."""
        version = entry.document
        if entry.problem and "series" in entry.ruling.access:
            version = Document(entry.id, "", valid_from=entry.ruling.access.get("valid_from"))
            version = replace(version, series=entry.ruling.access["series"])
        if not version.series:
            return entry
        holder = self._version_slots.setdefault(version_slot(version), entry.id)
        if holder == entry.id:
            return entry
        reading.must_retry = True
        problem = entry.problem or repair(tie_message(version, holder))
        return replace(entry, document=Document(entry.id, ""), ruling=Ruling(), problem=problem)

    def _claim(self, entry: Entry, reading: _Reading) -> None:
        """Makes an id the current file's, and queues its document unless an interrupted run has stored it."""
        earlier = self._owners.get(entry.id)
        owner = _Owner(entry.source, entry.file, entry.fingerprint, entry.why_unsearchable)
        if earlier and earlier.source == self._source:
            self._released[earlier.file].discard(entry.id)
        self._owners[entry.id] = owner
        reading.ids.add(entry.id)
        if earlier and earlier._replace(access=None) == owner:
            return
        self._batch[entry.id] = entry
        self._batch_characters += len(entry.document.text) + _ROW_CHARACTERS
        if self._batch_characters >= _BATCH_CHARACTERS:
            self._commit()
            self._writer.maintain(more_to_come=True)

    def _withhold_the_rest(self, job: Job, fault: str) -> int:
        """Withholds the stored documents that a file's fault may be hiding, and returns their number."""
        problem = repair(fault).rstrip(".")
        count = 0
        for name in self._released[job.file_id]:
            owner = self._owners[name]
            was_only_a_fault = job.is_line_number(name) and (owner.problem or "").startswith("line ")
            if not was_only_a_fault:
                self._spared.add(name)
                count += 1
                if (owner.problem, owner.fingerprint) != (problem, TO_READ_AGAIN):
                    self._batch_withheld[problem].append(name)
        return count

    def _clash(self, name: str, owner: _Owner) -> str:
        if owner.source == self._source:
            return f"the id {name!r} is used twice, also in {owner.file}"
        problem = f"id {name!r} is already in the index, from {owner.source or 'a direct add'}."
        if owner.source:
            problem += f' If that folder has moved here, add --moved-from "{owner.source}".'
        if not owner.source or Path(owner.source).exists():
            problem += " If this is another document, keep both with --prefix, and give this folder its own rules."
        if self._is_first_run:
            raise InputError(f"The {problem}")
        return f"the {problem}"

    def _is_released(self, name: str) -> bool:
        owner = self._owners[name]
        return owner.source == self._source and name in self._released.get(owner.file, ())

    def _has_text_stored(self, job: Job) -> bool:
        """Whether a file's own id is stored with more than the problem that the same file had in the last run."""
        if job.file_id not in self._released[job.file_id]:
            return False
        owner = self._owners[job.file_id]
        return not owner.problem or owner.fingerprint != job.fingerprint

    def _restrictions_in(self, job: Job) -> set[Access]:
        """Returns the access of a file's restricted stored records, where its rule does not simply replace it."""
        records = {self._owners[name].access for name in self._released[job.file_id] if name != job.file_id}
        restricted = {access for access in records if access and access.allow is not PUBLIC}
        if "allow" in job.ruling.access:
            return {access for access in restricted if access.basis == "doubt" or outlasts_rule(access, job.ruling)}
        return restricted

    def _commit(self) -> None:
        def advance(embedded: int, to_embed: int) -> None:
            if self._progress:
                share = (self._bytes_read - self._bytes_stored) * embedded // to_embed
                self._progress(self._bytes_stored + share, self._bytes_in_all)

        for problem, ids in self._batch_withheld.items():
            self._writer.withhold(ids, problem)
        self._writer.write(list(self._batch.values()), self._batch_files, advance)
        advance(1, 1)
        self.written += sum(not entry.why_unsearchable for entry in self._batch.values())
        self._batch = {}
        self._batch_files = []
        self._batch_withheld.clear()
        self._batch_characters = 0
        self._bytes_stored = self._bytes_read


def _read_if_whole(job: Job) -> list[Document | Refusal]:
    """Office files are read ahead, on all cores. Tables are streamed when their turn comes, and text is quick."""
    return [] if job.may_state_access else list(job.read())
