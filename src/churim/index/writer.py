"""Changing the table. Each call is one commit, so a document is wholly old or wholly new."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from churim.core.errors import InputError, VersionTie
from churim.core.records import Document
from churim.core.unicode import canonical
from churim.index import filters, maintenance
from churim.index.locks import Confirm
from churim.index.policy import Policy
from churim.index.rows import Entry, access_columns, embedded_text, policy_row, to_rows
from churim.index.schema import ACCESS_COLUMNS, Row
from churim.index.snapshot import Snapshot
from churim.protocols import Vectors
from churim.runtime.embedder import LocalEmbedder

_EMBED_BATCH = 64

Progress = Callable[[int, int], None]  # done, and in all
Embedding = Callable[
    [LocalEmbedder, Sequence[str]], Iterable[Vectors]
]  # the texts' vectors, some at a time and in order


def embed_here(embedder: LocalEmbedder, texts: Sequence[str]) -> Iterable[Vectors]:
    return (embedder.passages(texts[start : start + _EMBED_BATCH]) for start in range(0, len(texts), _EMBED_BATCH))


@dataclass(frozen=True)
class Writer:
    table: Any
    latest: Callable[[], Snapshot]
    turn: Callable[[], AbstractContextManager[Confirm]]
    embedder: Callable[[], LocalEmbedder]
    embedding: Embedding

    def write(self, entries: Sequence[Entry], progress: Progress | None = None) -> None:
        if repeated := [name for name, count in Counter(entry.id for entry in entries).items() if count > 1]:
            raise InputError(f"The id {repeated[0]!r} is given to more than one document.")
        layout, touched = self.latest().layout, filters.among("id", ids := {entry.id for entry in entries})
        own_rows = [to_rows(entry, layout.analyzer) for entry in entries]
        if not (rows := [row for own in own_rows for row in own]):
            return
        if layout.embedder:
            self._embed(rows, progress)  # before taking a turn, so that a withdrawal never waits for it
        with self.turn() as confirm:
            snapshot = self.latest()
            earlier = snapshot.rows(touched, [*ACCESS_COLUMNS, "key"])
            stored = {row["id"]: row for row in earlier}
            if added := [entry.document for entry in entries if entry.source is None and entry.document.series]:
                _refuse_ties([version for version in snapshot.versions if version.id not in ids], added)
            for entry, own in zip(entries, own_rows, strict=True):
                access = access_columns(entry, stored.get(entry.id))
                for row in own:
                    row.update(access)
            batch = pa.Table.from_pylist(rows, layout.schema())
            confirm()
            if not earlier:
                self.table.add(batch)
                return
            # Deleting what the batch lacks scans the whole table, so it is asked for only when a document shrank.
            shrank = not {row["key"] for row in earlier} <= {row["key"] for row in rows}
            (self._merge().when_not_matched_by_source_delete(touched) if shrank else self._merge()).execute(
                batch, on_bad_vectors="null"
            )

    def remove(self, ids: Iterable[str]) -> None:
        with self.turn():
            self.table.delete(filters.among("id", ids))

    def hide(self, ids: Iterable[str]) -> None:
        """Out of every search, while their vectors can still serve a file that was only renamed."""
        with self.turn():
            self.table.update(filters.among("id", ids), {"problem": "removed", "fingerprint": "", "series": None})

    def remember(self, policy: Policy) -> None:
        with self.turn():
            batch = pa.Table.from_pylist([policy_row(policy)], self.latest().layout.schema())
            self._merge().execute(batch, on_bad_vectors="null")

    def maintain(self, more_to_come: bool = False) -> None:
        with self.turn():
            maintenance.maintain(self.table, more_to_come)

    def purge(self) -> None:
        with self.turn():
            maintenance.purge(self.table)

    def _merge(self) -> Any:
        return self.table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all()

    def _embed(self, rows: list[Row], progress: Progress | None) -> None:
        wanted = {row["text_hash"]: row for row in rows if row["text_hash"]}
        vectors = self.latest().vectors(wanted)
        new, done = [text_hash for text_hash in wanted if text_hash not in vectors], 0
        for some in self.embedding(self.embedder(), [embedded_text(wanted[own]) for own in new]) if new else ():
            vectors.update(zip(new[done : done + len(some)], some, strict=True))
            done += len(some)
            if progress:
                progress(done, len(new))
        for row in rows:
            row["vector"] = vectors.get(row["text_hash"])


def _refuse_ties(staying: Sequence[Document], arriving: Sequence[Document]) -> None:
    holders = {series_place(version): version.id for version in staying}
    for document in arriving:
        if (holder := holders.setdefault(series_place(document), document.id)) != document.id:
            raise VersionTie(f"{tie(document, holder)}.", document.id)


def series_place(document: Document) -> tuple[str, object]:
    return canonical(document.series), document.valid_from


def tie(document: Document, other: str) -> str:
    return (
        f"{document.id!r} and {other!r} are versions of {document.series!r} with the same "
        f"valid_from ({document.valid_from or 'none'}). Give one of them a later date"
    )
