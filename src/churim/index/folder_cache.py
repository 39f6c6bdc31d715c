"""The index that the user's cache keeps for a folder, so that a folder can be searched without naming an index."""

import shutil
from collections.abc import Callable
from pathlib import Path

from churim.core.cache import cache_folder, digest
from churim.core.errors import StoreError
from churim.index.snapshot import Snapshot
from churim.index.store import Index, Value
from churim.index.sync import SyncReport, sync
from churim.index.writer import Progress
from churim.text.terms import Analyzer


class FolderCache(Index):
    """An index of one folder or file. It holds nothing that the folder does not, so a damaged one is built anew."""

    def __init__(self, path: str | Path, vectors: bool = True, analyzer: Analyzer | None = None) -> None:
        """Opens the cached index. `refresh` fills it.

        Args:
            path: The folder or file.
            vectors: Whether the index has vectors.
            analyzer: What makes its BM25 terms.
        """
        self._path = path
        self._cache = cache_folder("indexes") / digest(Path(path).expanduser().resolve(), vectors, analyzer or "bigram")
        try:
            super().__init__(self._cache, embedder="default" if vectors else None, analyzer=analyzer)
        except StoreError:
            self._discard()

    def refresh(self, progress: Progress | None = None) -> SyncReport:
        """Brings the index in step with its folder.

        Args:
            progress: Is told how many bytes of the changed files are stored, and of how many.
        """
        try:
            return sync(self, self._path, progress=progress)
        except StoreError:
            self._discard()
            report = sync(self, self._path, progress=progress)
            report.notes.append("The folder's cached index was damaged, and has been built anew.")
            return report

    def read(self, work: Callable[[Snapshot], Value]) -> Value:
        """Runs some reading, and builds the index anew if that shows damage.

        Args:
            work: The reading.
        """
        try:
            return super().read(work)
        except StoreError as error:
            if self.location not in str(error):
                raise  # it is another retriever's
            self._discard()
            self.refresh()
            return super().read(work)

    def _discard(self) -> None:
        shutil.rmtree(self._cache, ignore_errors=True)
        self._close()
