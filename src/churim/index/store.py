"""The index: documents in, snapshots out."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

import lancedb
import numpy as np
import pyarrow as pa
from filelock import FileLock
from tzlocal import get_localzone_name

from churim.core.errors import ChurimError, ChurimWarning, InputError, StoreError
from churim.core.records import Document
from churim.core.settings import DEFAULT_EMBEDDER
from churim.core.unicode import canonical
from churim.index import filters, upkeep
from churim.index.rows import Entry, embedded_text, to_rows
from churim.index.schema import ACCESS_COLUMNS, Layout, Row
from churim.index.snapshot import Snapshot
from churim.runtime.embedder import Embedder
from churim.text.terms import Analyzer

_TABLE = "passages"
_EMBED_BATCH = 64

Progress = Callable[[int, int], None]  # done, and in all


class Index:
    """The options apply when the index is created, by its first `add`. Later they must agree with it or be left out.

    `embedder=None` makes an index without vectors, which is quick to build and searched by BM25 alone.
    """

    def __init__(
        self,
        location: str | Path,
        *,
        embedder: str | Literal["default"] | None = "default",
        analyzer: Analyzer | None = None,
        timezone: str | None = None,
    ) -> None:
        remote = "://" in str(location)
        self.folder = None if remote else Path(location).expanduser().resolve()
        self.location = str(self.folder or location)
        if analyzer not in (None, *get_args(Analyzer)):
            raise InputError(f"analyzer: choose from {', '.join(get_args(Analyzer))}, not {analyzer!r}.")
        try:
            ZoneInfo(timezone or "UTC")
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"timezone: {timezone!r} is not a name such as Asia/Seoul.") from error
        if embedder and Path(embedder).is_dir() and embedder != "default":
            embedder = str(Path(embedder).resolve())
        self._wanted_embedder, self._wanted_analyzer, self._wanted_timezone = embedder, analyzer, timezone
        self._table: Any = None
        self._snapshot: Snapshot | None = None
        self.snapshot()

    def add(self, documents: Iterable[Document], progress: Progress | None = None) -> None:
        """Adds or replaces the documents, all in one commit."""
        documents = list(documents) if isinstance(documents, Iterable) else [documents]
        if wrong := [document for document in documents if not isinstance(document, Document)]:
            raise InputError(f"Index.add takes Document objects, not {type(wrong[0]).__name__}.")
        self.write([Entry(document) for document in documents], progress=progress)

    def delete(self, ids: Iterable[str]) -> int:
        """Returns how many of the documents were there."""
        ids = [canonical(str(name)) for name in ([ids] if isinstance(ids, str) else ids)]
        snapshot = self.snapshot()
        found = snapshot.count(f"number = 0 AND {filters.among('id', ids)}") if snapshot else 0
        if found:
            self.write([], remove=ids)
        return found

    def write(self, entries: Sequence[Entry], remove: Iterable[str] = (), progress: Progress | None = None) -> None:
        """Stores the entries and removes the other ids, in one commit."""
        if repeated := [name for name, count in Counter(entry.id for entry in entries).items() if count > 1]:
            raise InputError(f"The id {repeated[0]!r} is given to more than one document.")
        leaving = {entry.id for entry in entries} | set(remove)
        touched = filters.among("id", leaving)
        with self._storage(), self._writer_lock():
            snapshot = self.snapshot() or self._create()
            layout = snapshot.layout
            stored = {row["id"]: row for row in snapshot.rows(f"number = 0 AND {touched}", ACCESS_COLUMNS)}
            refuse_ties([v for v in snapshot.versions if v.id not in leaving], [entry.document for entry in entries])
            rows = [row for entry in entries for row in to_rows(entry, stored.get(entry.id), layout.analyzer)]
            if layout.embedder and rows:
                self._embed(rows, snapshot.rows(touched, ["text_hash", "vector"]) if stored else [], progress)
            if rows:
                merge = self._table.merge_insert("key").when_matched_update_all().when_not_matched_insert_all()
                merge.when_not_matched_by_source_delete(touched).execute(pa.Table.from_pylist(rows, layout.schema()))
            elif stored:
                self._table.delete(touched)
            upkeep.maintain(self._table, bool(layout.embedder))

    def snapshot(self) -> Snapshot | None:
        """The latest version, or `None` before anything was added."""
        if self._table is None and self.folder and not self.folder.exists():
            return None
        with self._storage():
            if self._table is None:
                if _TABLE not in self._database.list_tables().tables:
                    return None
                self._table = self._database.open_table(_TABLE)
            version, snapshot = self._table.version, self._snapshot
            if snapshot is None or snapshot.version != version:
                pinned = self._database.open_table(_TABLE, version=version)
                self._snapshot = snapshot = Snapshot(pinned, self._agreed(Layout.stored(pinned.schema, self.location)))
            return snapshot

    def existing(self) -> Snapshot:
        """The latest version, where a missing index can only be a mistake."""
        if not (snapshot := self.snapshot()):
            raise StoreError(f"There is no index at {self.location}. `churim index` builds one.")
        return snapshot

    def today(self) -> date:
        snapshot = self._snapshot or self.snapshot()
        return datetime.now(ZoneInfo(snapshot.layout.timezone) if snapshot else None).date()

    def info(self) -> dict[str, Any]:
        snapshot = self.existing()
        searchable = "number = 0 AND problem IS NULL"
        return {
            "location": self.location,
            "documents": snapshot.count(searchable),
            "public": snapshot.count(f"{searchable} AND public"),
            "restricted": snapshot.count(f"{searchable} AND NOT public"),
            "passages": snapshot.count("problem IS NULL"),
            "skipped": {row["id"]: row["problem"] for row in snapshot.rows("problem IS NOT NULL", ["id", "problem"])},
            "version": snapshot.version,
            **{name: getattr(snapshot.layout, name) for name in ("embedder", "analyzer", "timezone", "format")},
        }

    @cached_property
    def embedder(self) -> Embedder:
        layout = self._snapshot.layout if self._snapshot else None
        name = self._wanted_embedder
        if name == "default":
            name = layout.embedder if layout else DEFAULT_EMBEDDER
        embedder = Embedder(str(name))
        if layout and embedder.model.weights_hash != layout.embedder_identity:
            raise StoreError(
                f"The index at {self.location} was embedded with other weights ({layout.embedder}) than {name} holds "
                "now. Name that model's folder as the embedder, or build a new index."
            )
        return embedder

    @cached_property
    def _database(self) -> Any:
        # By default a reader never notices other writers, and would go on serving a withdrawn document.
        return lancedb.connect(self.location, read_consistency_interval=timedelta(0))

    def _create(self) -> Snapshot:
        vectors: tuple[Any, ...] = ()
        if self._wanted_embedder:
            model = self.embedder.model
            vectors = model.files.name, model.weights_hash, model.recipe.width
        layout = Layout(self._wanted_analyzer or "bigram", self._wanted_timezone or _local_zone(), *vectors)
        table = self._database.create_table(_TABLE, schema=layout.schema(), exist_ok=True)
        table.set_unenforced_primary_key("key")  # without it, concurrent merges duplicate new rows
        upkeep.create_term_index(table)
        snapshot = self.snapshot()
        assert snapshot
        return snapshot

    def _agreed(self, layout: Layout) -> Layout:
        wanted = {"analyzer": self._wanted_analyzer, "timezone": self._wanted_timezone}
        differing = [name for name, value in wanted.items() if value not in (None, getattr(layout, name))]
        # Another name may be a copy of the same model, which its identity shows once it is loaded.
        if self._wanted_embedder != "default" and bool(self._wanted_embedder) != bool(layout.embedder):
            differing.append("embedder")
        if differing:
            raise StoreError(
                f"The index at {self.location} was built with {differing[0]}={getattr(layout, differing[0])}. "
                "Leave that option out, or build a new index in another place."
            )
        return layout

    def _embed(self, rows: list[Row], earlier: list[Row], progress: Progress | None) -> None:
        vectors = {row["text_hash"]: np.array(row["vector"], np.float32) for row in earlier}
        new = list({row["text_hash"]: row for row in rows if row["text_hash"] not in vectors}.values())
        for start in range(0, len(new), _EMBED_BATCH):
            batch = new[start : start + _EMBED_BATCH]
            embedded = self.embedder.passages([embedded_text(row) for row in batch])
            vectors.update(zip((row["text_hash"] for row in batch), embedded, strict=True))
            if progress:
                progress(start + len(batch), len(new))
        for row in rows:
            row["vector"] = vectors[row["text_hash"]]

    def _writer_lock(self) -> AbstractContextManager[object]:
        """Writers take turns, since each decides from the stored copies what access to keep."""
        return FileLock(self.folder / "write.lock") if self.folder else nullcontext()

    @contextmanager
    def _storage(self) -> Iterator[None]:
        try:
            yield
        except ChurimError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"The index at {self.location} cannot be used: {error}") from error


def refuse_ties(staying: Sequence[Document], arriving: Sequence[Document]) -> None:
    holders = {(version.series, version.valid_from): version.id for version in staying}
    for document in arriving:
        place = canonical(document.series), document.valid_from
        if document.series and holders.setdefault(place, document.id) != document.id:
            raise InputError(
                f"{document.id!r} and {holders[place]!r} are versions of {document.series!r} with the same "
                f"valid_from ({document.valid_from or 'none'}). Give one of them a later date."
            )


def _local_zone() -> str:
    try:
        return get_localzone_name() or "UTC"
    except (KeyError, ValueError):
        warnings.warn("This machine's time zone has no name, so the index counts days in UTC.", ChurimWarning, 2)
        return "UTC"
