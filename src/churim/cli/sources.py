"""What a command searches: a folder, an index, outside retrievers, or one of the first two with the last."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from churim.cli import options
from churim.cli.indexing import refresh
from churim.core.errors import InputError
from churim.core.settings import Settings
from churim.text.terms import Analyzer

if TYPE_CHECKING:
    from churim.index.store import Index
    from churim.pipeline import Pipeline


@dataclass(frozen=True)
class Source:
    folder: Path | None
    location: str | None
    retrievers: options.Retrievers
    vectors: bool = True
    analyzer: Analyzer | None = None

    def index(self) -> "Index | None":
        if self.folder and self.location:
            raise InputError("Give either a folder of documents or --index LOCATION.")
        if self.folder:
            from churim.index.sync import cached_index

            refresh(index := cached_index(self.folder, self.vectors, self.analyzer), self.folder)
            return index
        if self.location:
            from churim.index.store import Index

            (index := Index(self.location)).existing()
            return index
        return None

    def pipeline(self, settings: Settings, log: Path | None = None) -> "Pipeline":
        if not (self.folder or self.location or self.retrievers):
            raise InputError("Give either a folder of documents or --index LOCATION.")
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
    return Source(folder, index, retrievers, vectors, analyzer)
