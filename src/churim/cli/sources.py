"""What a command searches: a folder, an index, outside retrievers, or one of the first two with the last."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from churim.cli import options
from churim.cli.indexing import with_messages
from churim.core.errors import InputError
from churim.core.settings import Settings
from churim.text.terms import Analyzer

if TYPE_CHECKING:
    from churim.index.store import Index
    from churim.pipeline import Pipeline

_NAME_ONE = "Give either a folder of documents or --index LOCATION."


@dataclass(frozen=True)
class Source:
    """Where a command finds its passages.

    Attributes:
        folder: A folder of documents, whose index is kept in the user's cache.
        location: An index.
        retrievers: Outside retrievers.
        vectors: Whether the folder's index has vectors.
        analyzer: What makes the BM25 terms of the folder's index.
    """

    folder: Path | None
    location: str | None
    retrievers: options.Retrievers
    vectors: bool = True
    analyzer: Analyzer | None = None

    def index(self) -> "Index | None":
        """Opens the index, or brings the folder's up to date. `None` if there is neither."""
        if self.folder and self.location:
            raise InputError(_NAME_ONE)
        if self.folder:
            from churim.index.folder_cache import FolderCache

            cache = FolderCache(self.folder, self.vectors, self.analyzer)
            with_messages(cache, cache.refresh)
            return cache
        if self.location:
            from churim.index.store import Index

            # The index refuses options that it was not built with.
            index = Index(self.location, embedder="default" if self.vectors else None, analyzer=self.analyzer)
            index.existing()
            return index
        if self.analyzer or not self.vectors:
            raise InputError("--no-vectors and --analyzer say how a folder is indexed, and there is none.")
        return None

    def pipeline(self, settings: Settings, log: Path | None = None) -> "Pipeline":
        """Returns a pipeline over the index and the retrievers.

        Args:
            settings: Its settings.
            log: Its request log.
        """
        if not (self.folder or self.location or self.retrievers):
            raise InputError(_NAME_ONE)
        from churim.pipeline import Pipeline

        return Pipeline(self.index(), retrievers=self.retrievers, settings=settings, log=log)


@options.shared(retrievers=options.retrievers)
def source_options(
    retrievers: options.Retrievers,
    folder: Annotated[Path | None, Argument(help="A folder of documents; its index is kept in your cache.")] = None,
    index: options.OptionalIndex = None,
    vectors: options.Vectors = True,
    analyzer: options.Terms = None,
) -> Source:
    """Turns the options about what to search into a `Source`."""
    return Source(folder, index, retrievers, vectors, analyzer)
