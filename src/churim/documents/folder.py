"""The files under a path, and what each holds."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from churim.core.errors import InputError
from churim.core.records import Document
from churim.core.unicode import canonical
from churim.documents.readers import READERS
from churim.documents.tables import decode

MAX_FILE_BYTES = 2 << 30


@dataclass(frozen=True)
class SourceFile:
    path: Path
    name: str  # the prefix and the path below the indexed folder
    fingerprint: str

    def read(self) -> list[Document]:
        """Raises `InputError` with the reason why the file is skipped."""
        reader = READERS.get(self.path.suffix.lower())
        if reader is None:
            raise InputError("unsupported format")
        try:
            if not self.path.is_file() or self.path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"it is not a regular file of at most {MAX_FILE_BYTES >> 30} GB")
            return reader(self.name, decode(self.path.read_bytes()))
        except OSError as error:
            raise InputError(str(error.strerror)) from error


def list_files(root: Path, prefix: str = "", exclude: Path | None = None) -> Iterator[SourceFile]:
    """Hidden files and folders are not documents. A folder that cannot be listed is an error, never an empty one."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}.")

    if root.is_file():
        yield _source_file(root, prefix + root.name)
        return
    for folder, folders, files in os.walk(root, onerror=refuse):
        here = Path(folder)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and here / name != exclude)
        links = [name for name in folders if (here / name).is_symlink()]  # not followed, but named
        for name in sorted(files + links):
            if not name.startswith("."):
                yield _source_file(here / name, prefix + (here / name).relative_to(root).as_posix())


def _source_file(path: Path, name: str) -> SourceFile:
    status = path.stat() if path.exists() else path.lstat()
    # The change time catches an edit that restored the modification time.
    return SourceFile(path, canonical(name), f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")
