"""The index: documents in, snapshots out."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar, get_args
from zoneinfo import ZoneInfo

import lancedb
from tzlocal import get_localzone_name

from churim.core.cache import make_private
from churim.core.errors import ChurimError, ChurimWarning, InputError, StoreError
from churim.core.records import Document
from churim.core.settings import DEFAULT_EMBEDDER
from churim.core.unicode import canonical
from churim.documents.passages import PASSAGE_TOKENS, SPLITTER_VERSION, check_passage_tokens
from churim.index import filters, maintenance
from churim.index.locks import Lease, local_turn
from churim.index.migration import migrate
from churim.index.rows import Entry
from churim.index.schema import FORMAT_VERSION, Layout
from churim.index.snapshot import Snapshot
from churim.index.writer import Embedding, Progress, Writer, embed_here
from churim.protocols import Embedder
from churim.runtime.embedder import LocalEmbedder
from churim.text.terms import Analyzer

Value = TypeVar("Value")

_TABLE = "passages"
_READ_ATTEMPTS = 3
# By default an object store that is down is tried for minutes.
_STORE_PATIENCE = {"connect_timeout": "3s", "timeout": "60s", "client_max_retries": "3", "client_retry_timeout": "10"}


class Index:
    """Documents cut into passages, with their terms, vectors and access. Any number of processes may share one."""

    def __init__(
        self,
        location: str | Path,
        *,
        embedder: str | Embedder | None = "default",
        analyzer: Analyzer | None = None,
        timezone: str | None = None,
        passage_tokens: int | None = None,
        storage_options: Mapping[str, str] | None = None,
        embedding: Embedding = embed_here,
    ) -> None:
        """Opens an index. The first `add` or `sync` creates it, with options that later must agree or be left out.

        Args:
            location: A folder, or `s3://bucket/prefix`.
            embedder: A hub id, a folder or an `Embedder`. `None` makes an index without vectors, which is quick to
                build and is searched by BM25 alone. "default" is the one that it was built with, or else MiniLM.
            analyzer: "bigram", the default, or "kiwi", which adds morphemes.
            timezone: Where its days begin, such as "Asia/Seoul". Default: this machine's.
            passage_tokens: The most tokens in a passage. Default: the stored size, or else 400. Unlike the other
                options it may change, and the next `sync` then cuts everything anew.
            storage_options: LanceDB's options for an object store.
            embedding: Runs the embedder, such as `RayEmbedding` on a cluster.
        """
        # Links are not resolved, so that one can be pointed at a rebuilt index.
        self.folder = None if "://" in str(location) else Path(os.path.abspath(Path(location).expanduser()))  # noqa: PTH100
        self.location = str(self.folder or location)
        if analyzer not in (None, *get_args(Analyzer)):
            raise InputError(f"analyzer: choose from {', '.join(get_args(Analyzer))}, not {analyzer!r}.")
        if passage_tokens is not None:
            check_passage_tokens(passage_tokens)
        if storage_options and self.folder:
            raise InputError("storage_options apply to an object store, such as s3://bucket/prefix.")
        try:
            ZoneInfo(timezone or "UTC")
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"timezone: {timezone!r} is not a name such as Asia/Seoul.") from error
        if isinstance(embedder, str | Path):
            is_folder = embedder != "default" and Path(embedder).is_dir()
            embedder = str(Path(embedder).resolve() if is_folder else embedder)

        self._wanted_embedder = embedder
        self._wanted_analyzer = analyzer
        self._wanted_timezone = timezone
        self._wanted_passage_tokens = passage_tokens
        self._storage_options = None if self.folder else _STORE_PATIENCE | dict(storage_options or {})
        self._embedding = embedding
        self._embedder: Embedder | None = None
        self._lease: Lease | None = None
        self._opening = RLock()
        self._database: Any = None
        self._table: Any = None
        self._snapshot: Snapshot | None = None
        self._opened_identity: object = None
        self.snapshot()

    def add(self, documents: Iterable[Document], progress: Progress | None = None) -> None:
        """Adds or replaces documents, all or none. Only passages whose text is new are embedded.

        Args:
            documents: The documents.
            progress: Is told how many passages have been embedded, and of how many.
        """
        documents = list(documents) if isinstance(documents, Iterable) else [documents]
        if wrong := [document for document in documents if not isinstance(document, Document)]:
            raise InputError(f"Index.add takes Document objects, not {type(wrong[0]).__name__}.")
        with self.storage():
            writer = self.writer()
            writer.write([Entry(document) for document in documents], progress=progress)
            writer.maintain()

    def delete(self, ids: Iterable[str]) -> int:
        """Removes documents from every search, and returns how many of them were there.

        Args:
            ids: The documents' ids.
        """
        ids = [canonical(str(name)) for name in ([ids] if isinstance(ids, str) else ids)]
        with self.storage():
            snapshot = self.snapshot()
            found = snapshot.count(f"number = 0 AND {filters.among('id', ids)}") if snapshot else 0
            if found:
                writer = self.writer()
                writer.remove(ids)
                writer.maintain()
        return found

    def migrate(self) -> list[str]:
        """Brings directly added documents and all terms up to date, as `sync` does, and says what it did."""
        self.existing()
        with self.storage():
            writer = self.writer()
            notes = migrate(writer)
            writer.maintain()
        return notes

    def purge(self) -> None:
        """Takes deleted, replaced and withheld text off the disk now."""
        self.existing()
        with self.storage():
            self.writer().purge()

    def info(self) -> dict[str, Any]:
        """Describes the index: its counts, the documents that cannot be searched, its rules and its options."""
        return self.read(self._describe)

    def read(self, work: Callable[[Snapshot], Value]) -> Value:
        """Runs some reading on the latest version, and again if a writer takes that version's files away meanwhile.

        Args:
            work: The reading.
        """
        for _ in range(_READ_ATTEMPTS - 1):
            snapshot = self.existing()
            try:
                return work(snapshot)
            except StoreError:
                if self.snapshot() is snapshot:
                    self._close()  # on an object store, only a failure shows that the index was built anew
                    raise
        return work(self.existing())

    def snapshot(self) -> Snapshot | None:
        """Returns the latest version, or `None` if the index has not been created."""
        with self.storage(), self._opening:
            identity = self._disk_identity()
            if identity != self._opened_identity:
                self._close()  # another index has been moved into this one's place
                self._opened_identity = identity
            if self.folder and identity is None:
                return None
            if self._table is None:
                if _TABLE not in self._connect().list_tables().tables:
                    return None
                self._table = self._connect().open_table(_TABLE)
            version = self._table.version
            if self._snapshot is None or self._snapshot.version != version:
                pinned = self._connect().open_table(_TABLE, version=version)
                layout = Layout.stored(pinned.schema, self.location)
                self._check_options(layout)
                self._snapshot = Snapshot(pinned, layout, self.storage)
            return self._snapshot

    def existing(self) -> Snapshot:
        """Returns the latest version, and raises `StoreError` if there is no index, as after a mistyped path."""
        snapshot = self.snapshot()
        if snapshot is None:
            raise StoreError(f"There is no index at {self.location}. `churim index` builds one.")
        return snapshot

    def writer(self) -> Writer:
        """Returns a writer, having created the index or brought its format up to date. Use it within `storage`."""
        if self.folder:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            turn = partial(local_turn, self.folder)
        else:
            self._lease = self._lease or Lease(self._connect())
            turn = partial(self._lease.turn)
        snapshot = self.snapshot()
        if snapshot is None or not snapshot.is_ready:
            with turn():
                self._create()
        if self.folder:
            make_private(self.folder / f"{_TABLE}.lance")  # the folder around it may be the user's own

        layout = self.existing().layout
        writer = Writer(self._table, self.existing, turn, lambda: self.embedder, self._embedding)
        wanted = replace(layout, format=FORMAT_VERSION)
        if self._wanted_passage_tokens not in (None, layout.passage_tokens):
            wanted = replace(wanted, passage_tokens=self._wanted_passage_tokens or PASSAGE_TOKENS, splitter_version=0)
        if wanted != layout or layout.splitter_version != SPLITTER_VERSION:
            writer.set_layout(wanted)
        return writer

    def today(self) -> date:
        """Returns today's date in the index's time zone."""
        snapshot = self._snapshot or self.snapshot()
        return datetime.now(ZoneInfo(snapshot.layout.timezone) if snapshot else None).date()

    @property
    def embedder(self) -> Embedder:
        """The embedder, which is loaded on first use. One that differs from the vectors' is a `StoreError`."""
        layout = self._snapshot.layout if self._snapshot else None
        embedder = self._embedder
        if embedder is None or (layout and not _made_the_vectors(embedder, layout)):
            wanted = self._wanted_embedder
            if wanted == "default":
                wanted = layout.embedder if layout else DEFAULT_EMBEDDER
            embedder = LocalEmbedder(str(wanted)) if isinstance(wanted, str | None) else wanted
            if layout and not _made_the_vectors(embedder, layout):
                raise StoreError(
                    f"The index at {self.location} was embedded with other weights, pooling or prompts "
                    f"({layout.embedder}) than {embedder.name} has. Name that embedder, or build a new index."
                )
            self._embedder = embedder
        return embedder

    @contextmanager
    def storage(self) -> Iterator[None]:
        """Turns a failure of the disk or the object store inside into a `StoreError`."""
        try:
            yield
        except ChurimError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(f"The index at {self.location} cannot be used: {error}") from error

    def _close(self) -> None:
        with self._opening:
            self._database = None
            self._table = None
            self._snapshot = None
            self._opened_identity = None

    def _connect(self) -> Any:
        if self._database is None:
            # By default a reader never notices other writers, and would go on serving a withdrawn document.
            self._database = lancedb.connect(
                self.location, read_consistency_interval=timedelta(0), storage_options=self._storage_options
            )
        return self._database

    def _disk_identity(self) -> object:
        """Tells the table on the disk from one that was built anew, which may be at the same version."""
        with suppress(FileNotFoundError):
            if self.folder:
                status = (self.folder / f"{_TABLE}.lance").stat()
                return status.st_dev, status.st_ino, status.st_ctime_ns
        return None

    def _create(self) -> None:
        if not self.snapshot():
            layout = Layout(self._wanted_analyzer or "bigram", self._wanted_timezone or _local_zone())
            layout = replace(layout, passage_tokens=self._wanted_passage_tokens or PASSAGE_TOKENS)
            if self._wanted_embedder:
                embedder = self.embedder
                layout = replace(
                    layout, embedder=embedder.name, embedder_identity=embedder.identity, dimensions=embedder.dimensions
                )
            # Without the primary key, concurrent merges would duplicate new rows.
            self._connect().create_table(_TABLE, schema=layout.schema()).set_unenforced_primary_key("key")
        if not self.existing().is_ready:
            maintenance.create_term_index(self._table)

    def _check_options(self, layout: Layout) -> None:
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

    def _describe(self, snapshot: Snapshot) -> dict[str, Any]:
        searchable = "number = 0 AND problem IS NULL"
        folders = {
            source: json.loads(policy.to_json()) | {"listed": len(policy.listed)}
            for source, policy in snapshot.rule_book.policies.items()
        }
        return {
            "location": self.location,
            "documents": snapshot.count(searchable),
            "public": snapshot.count(f"{searchable} AND public"),
            "restricted": snapshot.count(f"{searchable} AND NOT public"),
            "passages": snapshot.count("problem IS NULL"),
            "skipped": snapshot.problems(),
            "folders": folders,
            "version": snapshot.version,
            **{
                name: getattr(snapshot.layout, name)
                for name in ("embedder", "analyzer", "timezone", "passage_tokens", "format")
            },
        }


def _made_the_vectors(embedder: Embedder, layout: Layout) -> bool:
    """An index that was created in format 1 or 2 knows its embedder by the weights alone."""
    return layout.embedder_identity in (embedder.identity, getattr(embedder, "weights_hash", ""))


def _local_zone() -> str:
    try:
        return get_localzone_name() or "UTC"
    except (KeyError, ValueError):
        warnings.warn("This machine's time zone has no name, so the index counts days in UTC.", ChurimWarning, 2)
        return "UTC"
