"""Changing the table. A document is written in one commit, so it is wholly old or wholly new."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from typing import Any

import pyarrow as pa

from churim.access.decision import Access, checked_direct_document, decide, while_withheld
from churim.access.rules import Policy
from churim.core.errors import InputError, VersionTie, error_location
from churim.core.records import Document
from churim.core.unicode import canonical
from churim.index import filters, maintenance
from churim.index.locks import Confirm
from churim.index.rows import Entry, embedded_text, to_rows
from churim.index.schema import (
    LAYOUT_COLUMN,
    STORED_ACCESS_COLUMNS,
    FileRecord,
    Layout,
    Row,
    access_columns,
    policy_row,
    to_access,
)
from churim.index.snapshot import Snapshot
from churim.protocols import Embedder, Vectors

TO_READ_AGAIN = ""  # the fingerprint of a row that no longer is as its file's last reading left it

_EMBEDDING_BATCH = 64
_VALUES_PER_STATEMENT = 20_000

Progress = Callable[[int, int], None]  # how much is done, and how much there is in all
Embedding = Callable[[Embedder, Sequence[str]], Iterable[Vectors]]  # gives texts' vectors in order, some at a time


def embed_here(embedder: Embedder, texts: Sequence[str]) -> Iterator[Vectors]:
    """Embeds passages in this process. It is the default `Embedding`.

    Args:
        embedder: The index's embedder.
        texts: The passages.
    """
    for start in range(0, len(texts), _EMBEDDING_BATCH):
        yield embedder.passages(texts[start : start + _EMBEDDING_BATCH])


@dataclass(frozen=True)
class Writer:
    """The changes that can be made to an index. Get one from `Index.writer`.

    Attributes:
        table: The LanceDB table.
        latest: Returns its latest version.
        turn: Waits until no other writer is writing.
        embedder: Loads the embedder, which many changes do not need.
        embedding: Runs it.
    """

    table: Any
    latest: Callable[[], Snapshot]
    turn: Callable[[], AbstractContextManager[Confirm]]
    embedder: Callable[[], Embedder]
    embedding: Embedding

    def write(
        self, entries: Sequence[Entry], files: Sequence[FileRecord] = (), progress: Progress | None = None
    ) -> None:
        """Adds or replaces documents in one commit.

        Args:
            entries: The documents.
            files: The records of the files that these complete.
            progress: Is told how many passages have been embedded.
        """
        if repeated := [name for name, count in Counter(entry.id for entry in entries).items() if count > 1]:
            raise InputError(f"The id {repeated[0]!r} is given to more than one document.")
        if not entries and not files:
            return
        snapshot = self.latest()
        rows_by_id = {entry.id: to_rows(entry, snapshot.layout) for entry in entries}
        rows = [row for document_rows in rows_by_id.values() for row in document_rows]
        touched = filters.among("id", rows_by_id)
        if snapshot.layout.embedder:
            if len(rows) > _EMBEDDING_BATCH and any(entry.source is None for entry in entries):
                _decide_all(entries, snapshot.rows(touched, STORED_ACCESS_COLUMNS), snapshot)  # to fail early
            self.embed(rows, progress)  # before taking a turn, so that a withdrawal never waits for it

        with self.turn() as confirm:
            snapshot = self.latest()
            stored_rows = snapshot.rows(touched, [*STORED_ACCESS_COLUMNS, "key"])
            for name, access in _decide_all(entries, stored_rows, snapshot).items():
                columns = access_columns(access)
                for row in rows_by_id[name]:
                    row.update(columns)
            batch = pa.Table.from_pylist(rows + [file.to_row() for file in files], self.table.schema)
            confirm()
            if not stored_rows and not files:
                self.table.add(batch, on_bad_vectors="null")
                return
            # Deleting what the batch lacks scans the whole table, so it is asked for only when a document shrank.
            has_shrunk = not {row["key"] for row in stored_rows} <= {row["key"] for row in rows}
            self._merge(batch, replacing=touched if has_shrunk else None)

    def rewrite(self, ids: Collection[str], change: Callable[[list[Row]], list[Row]]) -> None:
        """Replaces some documents' rows in one commit, with no other writer between reading and writing them.

        Args:
            ids: The documents.
            change: Gives the new rows for the stored ones.
        """
        where = filters.among("id", ids)
        with self.turn() as confirm:
            rows = change(self.latest().rows(where, self.table.schema.names))
            confirm()
            if rows:
                self._merge(pa.Table.from_pylist(rows, self.table.schema), replacing=where)

    def embed(self, rows: list[Row], progress: Progress | None = None) -> None:
        """Gives rows their vectors. Only texts that the index does not hold yet are embedded.

        Args:
            rows: The rows, which are changed.
            progress: Is told how many passages have been embedded.
        """
        by_hash = {row["text_hash"]: row for row in rows if row["text_hash"]}
        vectors = self.latest().vectors(by_hash)
        new_hashes = [text_hash for text_hash in by_hash if text_hash not in vectors]
        if new_hashes:
            done = 0
            for batch in self.embedding(self.embedder(), [embedded_text(by_hash[key]) for key in new_hashes]):
                vectors.update(zip(new_hashes[done : done + len(batch)], batch, strict=True))
                done += len(batch)
                if progress:
                    progress(done, len(new_hashes))
        for row in rows:
            row["vector"] = vectors.get(row["text_hash"])

    def remember(
        self,
        policy: Policy,
        files: Sequence[FileRecord] = (),
        changed_access: Callable[[Snapshot], Mapping[Access, Collection[str]]] | None = None,
    ) -> None:
        """Stores a folder's policy, with the records of the files that it was worked out from.

        Args:
            policy: The policy.
            files: The records.
            changed_access: Gives the stored documents whose access this policy changes. They are changed first and in
                the same turn, so that no document can be added between the two.
        """
        with self.turn():
            if changed_access:
                self._set_access(changed_access(self.latest()))
            rows = [policy_row(policy), *(file.to_row() for file in files)]
            self._merge(pa.Table.from_pylist(rows, self.table.schema))

    def set_access(self, changes: Mapping[Access, Collection[str]]) -> None:
        """Changes stored documents' access alone.

        Args:
            changes: For each new access, the documents that get it.
        """
        if changes:
            with self.turn():
                self._set_access(changes)

    def withhold(self, ids: Collection[str], problem: str) -> None:
        """Takes documents out of every search. They keep their groups and their vectors, for when they return.

        Args:
            ids: The documents.
            problem: Why.
        """
        for where in _statements("id", ids):
            with self.turn():
                self.table.update(where, {"problem": problem, "fingerprint": TO_READ_AGAIN})

    def remove(self, values: Collection[str], column: str = "id") -> None:
        """Deletes documents, or other rows.

        Args:
            values: Their ids.
            column: The column that holds those values.
        """
        for where in _statements(column, values):
            with self.turn():
                self.table.delete(where)

    def move_source(self, old: str, new: str) -> None:
        """Makes one folder's documents another's.

        Args:
            old: The folder's earlier path.
            new: Its path now.
        """
        with self.turn():
            self.table.update(f"number >= 0 AND {filters.among('source', [old])}", {"source": new})

    def set_layout(self, layout: Layout) -> None:
        """Stores another layout, and adds any column that the table lacks for it.

        Args:
            layout: The layout.
        """
        with self.turn():
            if missing := [column for column in layout.schema() if column.name not in self.table.schema.names]:
                self.table.add_columns(missing)
            if self.latest().layout != layout:
                metadata = {"churim": json.dumps(asdict(layout))}
                self.table.update_field_metadata({"path": LAYOUT_COLUMN, "metadata": metadata})

    def maintain(self, more_to_come: bool = False) -> None:
        """Compacts the table and updates its indexes, if enough has changed.

        Args:
            more_to_come: Whether a bulk load is under way.
        """
        with self.turn():
            maintenance.maintain(self.table, more_to_come)

    def purge(self) -> None:
        """Takes deleted, replaced and withheld text off the disk."""
        with self.turn():
            maintenance.purge(self.table)

    def _set_access(self, changes: Mapping[Access, Collection[str]]) -> None:
        for access, ids in changes.items():
            for where in _statements("id", ids):
                self.table.update(where, access_columns(access) | {"fingerprint": TO_READ_AGAIN})

    def _merge(self, batch: pa.Table, replacing: str | None = None) -> None:
        merge = self.table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all()
        if replacing:
            merge = merge.when_not_matched_by_source_delete(replacing)
        merge.execute(batch, on_bad_vectors="null")  # rows that are not searched have no vector


def version_slot(document: Document) -> tuple[str, object]:
    """Returns a version's series and first day, which no other version may share.

    Args:
        document: The version.
    """
    return canonical(document.series), document.valid_from


def tie_message(document: Document, other_id: str) -> str:
    """Words the refusal of a version whose slot is taken.

    Args:
        document: The version.
        other_id: The version that holds the slot.
    """
    return (
        f"{document.id!r} and {other_id!r} are versions of {document.series!r} with the same "
        f"valid_from ({document.valid_from or 'none'}). Give one of them a later date"
    )


def _decide_all(entries: Sequence[Entry], stored_rows: Sequence[Row], snapshot: Snapshot) -> dict[str, Access]:
    stored_by_id = {row["id"]: to_access(row) for row in stored_rows}
    decided = {}
    added_versions = []
    for entry in entries:
        stored = entry.stored_copy if entry.stored_copy or entry.record_hash else stored_by_id.get(entry.id)
        if entry.source is None:
            ruling = snapshot.rule_book.for_id(entry.id)
            with error_location(f"Document {entry.id!r}"):
                entry = replace(entry, ruling=ruling, document=checked_direct_document(entry.document, ruling, stored))
            if entry.document.series:
                added_versions.append(entry.document)
        access = decide(entry.document, entry.ruling, stored)
        decided[entry.id] = while_withheld(access, stored) if entry.problem else access

    if added_versions:
        holders = {version_slot(version): version.id for version in snapshot.versions if version.id not in decided}
        for version in added_versions:
            holder = holders.setdefault(version_slot(version), version.id)
            if holder != version.id:
                raise VersionTie(f"{tie_message(version, holder)}.", version.id)
    return decided


def _statements(column: str, values: Collection[str]) -> Iterator[str]:
    listed = list(values)
    for start in range(0, len(listed), _VALUES_PER_STATEMENT):
        yield filters.among(column, listed[start : start + _VALUES_PER_STATEMENT])
