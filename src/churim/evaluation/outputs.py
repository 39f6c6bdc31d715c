"""Keeping reports, exports, runs and settings from overwriting an input, or one another."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from churim.core.errors import InputError
from churim.core.settings import Settings
from churim.core.unicode import repair

if TYPE_CHECKING:
    from churim.index.store import Index

OutputKind = Literal["report", "export", "run", "settings"]


class Outputs:
    """Writes the files of one evaluation or tuning, and refuses a path that holds something which it read.

    Attributes:
        inputs: The files and folders that were read, apart from the settings.
    """

    def __init__(
        self,
        inputs: Iterable[object],
        index: "Index | None",
        settings: Settings,
        settings_file: str | Path | None = None,
    ) -> None:
        """Notes what must not be overwritten.

        Args:
            inputs: Files and folders, such as the dataset and the run. Anything that is not a path is passed over.
            index: Its own folder, and the folders of documents that it was built from, are inputs too.
            settings: The model that they name is an input, if it is a folder.
            settings_file: What they were read from. Like `$CHURIM_SETTINGS`, only new settings may replace it.
        """
        places = [*inputs, settings.model]
        if index:
            places += [index.folder, *_sources(index)]
        self.inputs = _paths(places)
        self._settings_files = _paths([settings_file, os.environ.get("CHURIM_SETTINGS")])
        self._claimed: dict[Path, OutputKind] = {}

    def claim(self, path: str | Path, kind: OutputKind) -> None:
        """Raises `InputError` unless the file may be written. Call it before a long run, not only after.

        Args:
            path: The file to write.
            kind: What it will hold. A file may be written again with the same kind.
        """
        target = Path(os.path.realpath(path))
        if target.is_dir() or not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
        for other, other_kind in self._claimed.items():
            is_same_file = other == target or not _file_ids([other]).isdisjoint(_file_ids([target]))
            if is_same_file and other_kind != kind:
                raise InputError(f"Cannot write both the {other_kind} and the {kind} to {path}. Name another file.")
        if target.exists():
            # Files are compared by what they are on disk, so that no link or other spelling hides an input.
            target_and_folders = _file_ids([target, *target.parents])
            for source in self.inputs if kind == "settings" else self.inputs + self._settings_files:
                if not target_and_folders.isdisjoint(_file_ids(_with_contents(source))):
                    raise InputError(
                        f"Cannot write the {kind} to {path}: that would overwrite an input ({source}). "
                        "Name another file."
                    )
        self._claimed[target] = kind

    def write(self, path: str | Path, kind: OutputKind, text: str) -> None:
        """Writes a file as UTF-8, if it may be written.

        Args:
            path: The file.
            kind: What it holds.
            text: Its content.
        """
        self.claim(path, kind)
        Path(path).write_bytes(repair(text).encode())


def _sources(index: "Index") -> list[Path]:
    """The folders that an index was built from. A file that was indexed alone does not make its folder one."""
    files: dict[str, set[str]] = {}
    for row in index.existing().rows("number = 0", ["source", "file"]):
        if row["source"]:
            files.setdefault(row["source"], set()).add(row["file"])
    sources = []
    for folder, names in files.items():
        first = Path(folder, min(names))
        sources.append(first if len(names) == 1 and first.is_file() else Path(folder))
    return sources


def _paths(places: Iterable[object]) -> list[Path]:
    return [Path(place).expanduser().absolute() for place in places if place and isinstance(place, str | Path)]


def _with_contents(source: Path) -> Iterator[Path]:
    yield source
    for folder, subfolders, files in os.walk(source):
        for name in subfolders + files:
            yield Path(folder, name)


def _file_ids(paths: Iterable[Path]) -> set[tuple[int, int]]:
    """The device and inode of each path that exists."""
    ids = set()
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            ids.add((status.st_dev, status.st_ino))
    return ids
