"""The index: documents in, snapshots out."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo

import lancedb
from tzlocal import get_localzone_name

from churim.core.errors import ChurimError, ChurimWarning, InputError, StoreError
from churim.core.records import Document
from churim.core.settings import DEFAULT_EMBEDDER
from churim.core.unicode import canonical
from churim.documents.rules import governed
from churim.index import filters, maintenance
from churim.index.locks import Lease, local_turn
from churim.index.policy import id_access
from churim.index.rows import Entry
from churim.index.schema import Layout
from churim.index.snapshot import Snapshot
from churim.index.writer import Embedding, Progress, Writer, embed_here
from churim.runtime.embedder import LocalEmbedder
from churim.text.terms import Analyzer

_TABLE = "passages"
# By default an object store that is down is tried for minutes.
_STORE_PATIENCE = {"connect_timeout": "3s", "timeout": "60s", "client_max_retries": "3", "client_retry_timeout": "10"}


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
        storage_options: Mapping[str, str] | None = None,
        embedding: Embedding = embed_here,
    ) -> None:
        self._storage_options, self._embedding = _STORE_PATIENCE | dict(storage_options or {}), embedding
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
        with self.storage():
            writer = self.writer()
            policies = self.existing().policies.values()
            writer.write([Entry(governed(own, id_access(policies, canonical(own.id)))) for own in documents], progress)
            writer.maintain()

    def delete(self, ids: Iterable[str]) -> int:
        """Returns how many of the documents were there."""
        ids = [canonical(str(name)) for name in ([ids] if isinstance(ids, str) else ids)]
        with self.storage():
            snapshot = self.snapshot()
            if found := snapshot.count(f"number = 0 AND {filters.among('id', ids)}") if snapshot else 0:
                (writer := self.writer()).remove(ids)
                writer.maintain()
        return found

    def purge(self) -> None:
        """Takes deleted and replaced text off the disk now. A search that is running at that moment may fail."""
        self.existing()
        with self.storage():
            self.writer().purge()

    def writer(self) -> Writer:
        """Creates the index if there is none. Use it within `storage`."""
        turn = partial(local_turn, self.folder) if self.folder else self._lease.turn
        if not (snapshot := self.snapshot()) or not snapshot.is_ready:
            with turn():
                self._create()
        return Writer(self._table, self.existing, turn, lambda: self.embedder, self._embedding)

    def snapshot(self) -> Snapshot | None:
        """The latest version, or `None` before anything was added."""
        if self._table is None and self.folder and not self.folder.exists():
            return None
        with self.storage():
            if self._table is None:
                if _TABLE not in self._database.list_tables().tables:
                    return None
                self._table = self._database.open_table(_TABLE)
            version, snapshot = self._table.version, self._snapshot
            if snapshot is None or snapshot.version != version:
                pinned = self._database.open_table(_TABLE, version=version)
                layout = self._agreed(Layout.stored(pinned.schema, self.location))
                self._snapshot = snapshot = Snapshot(pinned, layout, self.storage)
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
            "skipped": snapshot.problems(),
            "folders": {
                source: json.loads(own.to_json()) | {"listed": len(own.listed)}
                for source, own in snapshot.policies.items()
            },
            "version": snapshot.version,
            **{name: getattr(snapshot.layout, name) for name in ("embedder", "analyzer", "timezone", "format")},
        }

    @cached_property
    def embedder(self) -> LocalEmbedder:
        layout = self._snapshot.layout if self._snapshot else None
        name = self._wanted_embedder
        if name == "default":
            name = layout.embedder if layout else DEFAULT_EMBEDDER
        embedder = LocalEmbedder(str(name))
        if layout and embedder.model.weights_hash != layout.embedder_identity:
            raise StoreError(
                f"The index at {self.location} was embedded with other weights ({layout.embedder}) than {name} holds "
                "now. Name that model's folder as the embedder, or build a new index."
            )
        return embedder

    @cached_property
    def _database(self) -> Any:
        # By default a reader never notices other writers, and would go on serving a withdrawn document.
        options = None if self.folder else self._storage_options
        return lancedb.connect(self.location, read_consistency_interval=timedelta(0), storage_options=options)

    @cached_property
    def _lease(self) -> Lease:
        return Lease(self._database)

    def _create(self) -> None:
        if not self.snapshot():
            vectors: tuple[Any, ...] = ()
            if self._wanted_embedder:
                model = self.embedder.model
                vectors = model.files.name, model.weights_hash, model.config.width
            layout = Layout(self._wanted_analyzer or "bigram", self._wanted_timezone or _local_zone(), *vectors)
            # Without the primary key, concurrent merges would duplicate new rows.
            self._database.create_table(_TABLE, schema=layout.schema()).set_unenforced_primary_key("key")
        if not self.existing().is_ready:
            maintenance.create_term_index(self._table)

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

    @contextmanager
    def storage(self) -> Iterator[None]:
        """Turns a failure of the disk or the object store into a `StoreError`."""
        try:
            yield
        except ChurimError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"The index at {self.location} cannot be used: {error}") from error


def _local_zone() -> str:
    try:
        return get_localzone_name() or "UTC"
    except (KeyError, ValueError):
        warnings.warn("This machine's time zone has no name, so the index counts days in UTC.", ChurimWarning, 2)
        return "UTC"
