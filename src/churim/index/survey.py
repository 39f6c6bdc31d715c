"""Comparing a folder with what the index knows of it: what is new, changed, moved, gone or out of reach."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from churim.access.groups import Allow, is_within, narrowest
from churim.access.moves import CONTENT_MARK, Carrier, KnownFile, Move, mistyped_rows, trace_moves
from churim.access.rules import Policy, Rule, RuleBook, Ruling, lineage, place_of
from churim.core.errors import InputError
from churim.core.records import PUBLIC
from churim.core.unicode import canonical
from churim.documents.folder import Listing
from churim.index import filters
from churim.index.jobs import Job
from churim.index.schema import FILE_ROW, STORED_ACCESS_COLUMNS, FileRecord, to_access
from churim.index.snapshot import Snapshot

FileKey = tuple[str, str]  # a source, and a file's id


def known_files(snapshot: Snapshot, where: str = "true") -> dict[FileKey, FileRecord]:
    """Returns the record of every file that an index holds or has held.

    Args:
        snapshot: The index.
        where: A filter on `source` and `file`.
    """
    rows = snapshot.stream(f"problem = 'file' AND number = {FILE_ROW} AND {where}", ["metadata"])
    records = {(record.source, record.file_id): record for record in map(FileRecord.from_row, rows)}
    # Formats 1 and 2 kept no records, and not always the prefix of a folder's ids.
    for source, file_id in snapshot.fingerprints(f"basis IS NULL AND {where}").keys() - records.keys():
        policy = snapshot.rule_book.policies.get(source, Policy(source))
        unprefixed = file_id.removeprefix(policy.prefix)
        names = (unprefixed, *(file_id[start:] for start in range(file_id.rfind("/") + 2)))
        name = next((name for name in names if _exists(source, name)), unprefixed)
        records[source, file_id] = FileRecord(source, file_id, name.lstrip("/"))
    return records


def place_of_record(record: FileRecord) -> str:
    """Returns a file's absolute path, as rules compare it.

    Args:
        record: The file.
    """
    return f"{place_of(record.source).rstrip('/')}/{record.name}"


def _exists(source: str, name: str) -> bool:
    """Names are stored composed, but those that came from macOS are decomposed on the disk."""
    return any(os.path.lexists(f"{source}/{unicodedata.normalize(form, name)}") for form in ("NFC", "NFD"))


class Survey:
    """What one run has to do. Making it changes nothing.

    Args:
        snapshot: The index.
        listing: What is in the folder.
        policy: The folder's policy, with this run's arguments and manifest.
        given: The rules among this run's arguments.
        is_one_file: Whether the run is about a single file, so that the folder's other files are left alone.

    Attributes:
        scope: A filter that passes the rows that the run is about.
        policy: The policy to remember, with the rules that followed moved and linked files.
        jobs: The files to read, those that the index holds already first.
        gone: The ids of the stored files that are no longer there.
        unavailable: For each subfolder that has come up empty or unreadable, the ids of its stored files.
        changed_records: The file records to store before any reading.
        dropped_records: And those to delete.
        notes: What the user must be told.
    """

    def __init__(
        self, snapshot: Snapshot, listing: Listing, policy: Policy, given: Sequence[Rule], is_one_file: bool
    ) -> None:
        self._snapshot = snapshot
        self._listing = listing
        self._is_one_file = is_one_file
        self._files = {canonical(policy.prefix) + file.name: file for file in listing.files}
        self.policy = policy
        self.scope = filters.among("source", [policy.source])
        if is_one_file:
            self.scope += f" AND {filters.among('file', self._files)}"

        self._earlier = {file_id: record for (_, file_id), record in known_files(snapshot, self.scope).items()}
        self._present_before = {key: record for key, record in self._earlier.items() if record.last_allow is None}
        self._stored_counts = {file_id: counts for (_, file_id), counts in snapshot.fingerprints(self.scope).items()}
        self._records = {file_id: self._current_record(file_id) for file_id in self._files}

        moves = self._trace_moves()
        self.unavailable = self._find_unavailable(moves)
        out_of_reach = {file_id for file_ids in self.unavailable.values() for file_id in file_ids}
        self.gone = self._stored_counts.keys() - self._files.keys() - out_of_reach
        self.changed_records = [record for key, record in self._records.items() if record != self._earlier.get(key)]
        self.dropped_records: list[FileRecord] = []
        for file_id in self._present_before.keys() - self._files.keys() - out_of_reach:
            self._retire(self._earlier[file_id])

        self.notes: list[str] = []
        self._carry_rules(given, moves, [self._earlier[file_id].name for file_id in out_of_reach])
        self.jobs = sorted(self._jobs(moves), key=lambda job: job.file_id not in self._stored_counts)

    @cached_property
    def all_records(self) -> dict[FileKey, FileRecord]:
        """Every file that the index knew before this run, in any folder."""
        return known_files(self._snapshot)

    @property
    def has_older_rows(self) -> bool:
        """Whether this is the folder's first run since the index had an older format."""
        return any(not record.marked_stamp and not record.counts for record in self._present_before.values())

    def _current_record(self, file_id: str) -> FileRecord:
        file = self._files[file_id]
        record = self._present_before.get(file_id, FileRecord(self.policy.source, file_id, file.name))
        if record.marks and record.marked_stamp == file.stamp:
            return record
        marks = file.marks()
        return replace(record, marks=tuple(sorted(marks)), marked_stamp=file.stamp) if marks else record

    def _trace_moves(self) -> list[Move]:
        arrivals = {}
        new_names = set()
        for file_id, record in self._records.items():
            before = self._present_before.get(file_id)
            if before is None:
                new_names.add(record.name)
            if before is None or before.marks != record.marks:
                arrivals[record.name] = frozenset(record.marks).difference(before.marks if before else ())
        if not arrivals:
            return []
        moves = trace_moves(arrivals, new_names, map(self._as_origin, self.all_records.values()))
        if not self._earlier and not self._is_one_file:
            self._refuse_a_moved_source(moves)
        return moves

    def _as_origin(self, record: FileRecord) -> KnownFile:
        place = place_of_record(record)
        marks = frozenset(record.marks)
        if record.last_allow is not None:
            # Once it has been found again, its new place answers for it, where somebody may have opened it since.
            found = marks & self._marks_in_use
            if any(not mark.startswith(CONTENT_MARK) for mark in found):
                marks -= found
            return KnownFile(place, marks, record.last_allow, just_left=False)
        if record.source == self.policy.source and record.file_id in self._earlier:
            now = self._records.get(record.file_id)
            has_left = now is None
            marks = marks.difference(now.marks if now else ())
        else:
            has_left = not _exists(record.source, record.name)
            if not has_left:  # the same content elsewhere is a copy, but the same file is a link
                marks = frozenset(mark for mark in marks if not mark.startswith(CONTENT_MARK))
        return KnownFile(place, marks, self._stored_allow.get((record.source, record.file_id), PUBLIC), has_left)

    @cached_property
    def _marks_in_use(self) -> set[str]:
        return {mark for record in self.all_records.values() if record.last_allow is None for mark in record.marks}

    @cached_property
    def _stored_allow(self) -> dict[FileKey, Allow]:
        """The groups of each restricted file. A record's own field travels inside its file, and does not count."""
        allows = defaultdict(set)
        for row in self._snapshot.stream("number = 0 AND NOT public AND file IS NOT NULL", STORED_ACCESS_COLUMNS):
            access = to_access(row)
            if row["id"] == row["file"] or row["basis"] in ("rule", "kept"):
                allows[row["source"], row["file"]].add(access.allow)
        return {key: narrowest(found) for key, found in allows.items()}

    def _refuse_a_moved_source(self, moves: Sequence[Move]) -> None:
        """Without its rules, whatever is new in a moved folder would be public."""
        origins = {move.origin for move in moves}
        for source in {record.source for record in self.all_records.values() if place_of_record(record) in origins}:
            policy = self._snapshot.rule_book.policies.get(source, Policy(source))
            has_rules = policy.rules or policy.manifest or policy.carried or policy.ignore or policy.columns
            if has_rules and not any(Path(source).glob("*")):
                raise InputError(
                    f"{self.policy.source} holds files that were indexed in {source}, which is gone. "
                    f'To take over that folder\'s documents and rules, add --moved-from "{source}".'
                )

    def _find_unavailable(self, moves: Sequence[Move]) -> dict[str, list[str]]:
        folders = {name.casefold().rstrip("/"): name for name in self._listing.unavailable}
        moved = {move.origin for move in moves}
        unavailable = defaultdict(list)
        for file_id, record in self._present_before.items() if folders else ():
            folder = next((folders[path] for path in lineage(record.name) if path in folders), None)
            is_expected = file_id not in self._files and not self._listing.ignores(record.name)
            if folder and is_expected and place_of_record(record) not in moved:
                unavailable[folder].append(file_id)
        return dict(unavailable)

    def _retire(self, record: FileRecord) -> None:
        governing = self._snapshot.rule_book.governing(place_of_record(record))
        allow = self._stored_allow.get((record.source, record.file_id), governing.rule.allow if governing else None)
        if allow is None or allow is PUBLIC:
            self.dropped_records.append(record)
            return
        # An inode's number alone will soon be another file's.
        lasting = tuple(mark for mark in record.marks if not mark.endswith(":"))
        self.changed_records.append(replace(record, marks=lasting, counts={}, last_allow=tuple(allow)))

    @cached_property
    def _idle_paths(self) -> set[str]:
        """The paths of the rules that name something that is there, but is not indexed."""
        rules = (*self.policy.rules, *self.policy.listed)
        return {rule.path.casefold() for rule in rules if self._listing.passes_over(rule.path)}

    def _carry_rules(self, given: Sequence[Rule], moves: Sequence[Move], out_of_reach: list[str]) -> None:
        names = [file.name for file in self._listing.files] + out_of_reach
        earlier_names = [record.name for record in self._present_before.values()]
        if self._is_one_file:
            earlier_names = names + [rule.path for rule in self.policy.carried]
        carrier = Carrier(self._snapshot.rule_book, self.policy, given, names, earlier_names)
        carrier.follow(moves)
        carrier.withhold_undated(moves)
        if self._listing.links:
            allow_at = {place_of_record(self.all_records[key]): allow for key, allow in self._stored_allow.items()}
            links = self._listing.links.items()
            carrier.follow(Move(name, to, allow_at.get(to, PUBLIC), True) for name, places in links for to in places)
        if not self._is_one_file:
            carrier.cover_lost_rules(moves, (record.name for record in self._earlier.values()), self._idle_paths)
        self.policy = carrier.finish(earlier_names if self._is_one_file else ())
        self.notes += carrier.notes

    def _jobs(self, moves: Sequence[Move]) -> Iterator[Job]:
        policy = self.policy
        book = self._snapshot.rule_book.replacing(policy)
        withheld = self._links_to_ignored_files() | self._stricter_ocr_texts(book)
        if not self._is_one_file:
            names = [file.name for file in self._listing.files]
            once_known = [record.name for record in self._earlier.values()]
            withheld |= mistyped_rows(policy, names, [*once_known, *self._listing.folders, *self._idle_paths])
        id_at = {place_of_record(record): record.file_id for record in self._earlier.values()} if moves else {}
        came_from = defaultdict(set)
        for move in moves:
            came_from[move.name].add(id_at.get(move.origin, ""))

        for file_id, file in self._files.items():
            ruling = book.for_file(policy.root + file.name)
            if file.name in withheld:
                ruling = Ruling(problem=withheld[file.name])
            record = self._records[file_id]
            origins = frozenset(came_from.get(file.name, ()))
            job = Job(file, record, policy, ruling, self._snapshot.layout.cutting, origins)
            # Counting shows up a run that stopped halfway, and a document that was deleted or withheld since.
            is_done = record.fingerprint == job.fingerprint and record.counts == self._stored_counts.get(file_id)
            if not is_done:
                yield job

    def _stricter_ocr_texts(self, book: RuleBook) -> dict[str, str]:
        """OCR text is indexed under its scan's name, so a rule on the text alone would be passed by."""
        withheld = {}
        for name in (file.name for file in self._listing.files if file.described_path):
            scan, text = (book.for_file(self.policy.root + path).access for path in (name, f"{name}.txt"))
            if not is_within(scan.get("allow", PUBLIC), text.get("allow", PUBLIC)):
                withheld[name] = f"its text {name}.txt has a stricter rule. Give {name} that rule too"
        return withheld

    def _links_to_ignored_files(self) -> dict[str, str]:
        root = self.policy.root
        return {
            name: f"it links to {target.removeprefix(root)}, which is ignored"
            for name, targets in self._listing.links.items()
            for target in targets
            if target.startswith(root) and self._listing.ignores(target.removeprefix(root))
        }
