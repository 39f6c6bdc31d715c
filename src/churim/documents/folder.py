"""The files under a path, and how to recognise one of them somewhere else."""

import hashlib
import os
import re
import stat
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from churim.access.moves import CONTENT_MARK
from churim.access.rules import described_file, lineage, place_of
from churim.core.errors import InputError
from churim.core.unicode import canonical
from churim.documents.datasets import Found
from churim.documents.decoding import read_text
from churim.documents.readers import Columns, read_file

IGNORE_FILE = ".churimignore"

_NEVER_DOCUMENTS = re.compile(r"\.|~\$|(?:thumbs\.db|desktop\.ini)$", re.IGNORECASE)  # ~$ marks Office's lock files
_GET_INODE_GENERATION = 0x80087601  # Linux's FS_IOC_GETVERSION


@dataclass(frozen=True)
class SourceFile:
    """A file to index.

    Attributes:
        path: What is read, which is the OCR text beside the file if there is one.
        name: The file's path below the indexed folder.
        size: In bytes.
        stamp: Changes whenever the file may have.
        described_path: The file itself, if `path` is its OCR text.
    """

    path: str
    name: str
    size: int = 0
    stamp: str = ""
    described_path: str | None = None

    def read(self, document_id: str, columns: Columns, ocr: bool = False, data_fields: Collection[str] = ()) -> Found:
        """Returns the file's documents. Raises `InputError` for a fault of the file, and `OSError` for one of the disk.

        Args:
            document_id: The file's id.
            columns: For a field, the column that the user named for it.
            ocr: Whether Tesseract reads a PDF's scanned pages.
            data_fields: Names that look like access, but that the user declared to be data.
        """
        if not stat.S_ISREG(Path(self.path).stat().st_mode):
            raise InputError("it is not a regular file, and links to folders are not followed")
        return read_file(Path(self.path), document_id, columns, ocr, data_fields)

    def marks(self) -> frozenset[str]:
        """Returns what stays the same when the file moves: its content's hash, and its identity on the disk."""
        marks = set()
        for path in map(Path, filter(None, (self.path, self.described_path))):
            with suppress(OSError):
                if path.is_file():
                    with path.open("rb") as file:
                        status = os.fstat(file.fileno())
                        if status.st_ino:
                            marks.add(f"inode:{status.st_dev}:{status.st_ino}:{_generation(file.fileno())}")
                        if status.st_size:
                            marks.add(CONTENT_MARK + hashlib.file_digest(file, "sha256").hexdigest()[:32])
        return frozenset(marks)


@dataclass
class Listing:
    """What was found under a path.

    Attributes:
        files: The files to index, by name.
        unavailable: The subfolders that are empty or cannot be listed, as a lost mount is, each with which it is.
        folders: The subfolders that were entered.
        passed_over: The files and subfolders, in lower case, that are there but are ignored or unavailable.
        links: For a file that is a link, the absolute paths of its target and of its other names.
    """

    files: list[SourceFile] = field(default_factory=list)
    unavailable: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    passed_over: set[str] = field(default_factory=set)
    links: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _ignore_specs: dict[str, GitIgnoreSpec] = field(default_factory=dict)

    def ignores(self, name: str) -> bool:
        """Whether the patterns of any folder above a file match it. A subfolder cannot undo its parent's.

        Args:
            name: The path below the indexed folder. A folder's ends in a slash.
        """
        return any(
            name.startswith(folder) and spec.match_file(name.removeprefix(folder).casefold())
            for folder, spec in self._ignore_specs.items()
        )

    def passes_over(self, name: str) -> bool:
        """Whether a path is, or lies in, something that is there but is not indexed.

        Args:
            name: The path below the indexed folder.
        """
        return not self.passed_over.isdisjoint(lineage(name))

    def add_patterns(self, path: Path, folder: str, patterns: Iterable[str] = ()) -> None:
        """Takes in a folder's patterns, which are written as for git and match in any letter case.

        Args:
            path: The folder's ignore file, which need not exist.
            folder: The folder's name, ending in a slash, or "" for the indexed folder.
            patterns: More patterns, which follow the file's.
        """
        lines = [*(read_text(path).splitlines() if os.path.lexists(path) else ()), *patterns]
        try:
            spec = GitIgnoreSpec.from_lines(canonical(line).casefold() for line in lines)
        except ValueError as error:
            raise InputError(f"An ignore pattern cannot be understood: {error}") from error
        if spec.patterns:
            self._ignore_specs[folder] = spec


def list_files(root: Path, patterns: Iterable[str] = (), exclude: Iterable[Path] = ()) -> Listing:
    """Lists a folder and its subfolders, or one file.

    Args:
        root: The folder or file.
        patterns: Files to pass over, beside those in any `.churimignore`.
        exclude: Absolute paths to pass over, such as the index's own.
    """
    walk = _Walk(exclude)
    if root.is_file():
        walk.listing.add_patterns(root.with_name(IGNORE_FILE), "", patterns)
        for path in (root, root.with_name(f"{root.name}.txt")):
            if path.exists():
                walk.add_file(str(path), canonical(path.name), path.is_symlink())
        walk.listing.files = _with_ocr_texts(walk.listing.files)[:1]
        return walk.listing

    try:
        walk.add_folder(str(root), "", patterns)
    except OSError as error:
        raise InputError(f"Cannot list {root}: {error.strerror}.") from error
    listing = walk.listing
    files = _with_ocr_texts(listing.files)
    ignored = {file.name for file in files if listing.ignores(file.name)}
    listing.files = [file for file in files if file.name not in ignored]
    listing.passed_over |= {name.casefold().rstrip("/") for name in (*ignored, *listing.unavailable)}
    for names in walk.hard_links.values():
        for name in names:
            listing.links[name] += [f"{place_of(root)}/{other}" for other in names if other != name]
    return listing


class _Walk:
    def __init__(self, exclude: Iterable[Path]) -> None:
        self._exclude = set(map(str, exclude))
        self.listing = Listing()
        self.hard_links: dict[tuple[int, int], list[str]] = defaultdict(list)

    def add_folder(self, path: str, name: str, patterns: Iterable[str] = ()) -> None:
        entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        if name and not entries:
            self.listing.unavailable[name] = "is empty"
        self.listing.add_patterns(Path(path, IGNORE_FILE), name, patterns)
        for entry in entries:
            entry_name = name + canonical(entry.name)
            is_folder = entry.is_dir(follow_symlinks=False)
            is_ignored = is_folder and self.listing.ignores(f"{entry_name}/")
            if is_ignored or _NEVER_DOCUMENTS.match(entry.name) or entry.path in self._exclude:
                self.listing.passed_over.add(entry_name.casefold())
            elif is_folder:
                self.listing.folders.append(entry_name)
                self._add_subfolder(entry.path, f"{entry_name}/")
            else:
                self.add_file(entry.path, entry_name, entry.is_symlink())

    def add_file(self, path: str, name: str, is_symlink: bool) -> None:
        try:
            status = os.stat(path)  # noqa: PTH116  (Path objects would double the time of a refresh)
        except OSError:
            self.listing.files.append(SourceFile(path, name))  # reading it gives the reason
            return
        if is_symlink:
            self.listing.links[name].append(place_of(os.path.realpath(path)))
        elif status.st_nlink > 1:
            self.hard_links[status.st_dev, status.st_ino].append(name)
        # The change time catches an edit that restored the modification time.
        stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino if is_symlink else ''}"
        self.listing.files.append(SourceFile(path, name, status.st_size, stamp))

    def _add_subfolder(self, path: str, name: str) -> None:
        try:
            self.add_folder(path, name)
        except OSError as error:
            self.listing.unavailable[name] = f"cannot be listed ({error.strerror})"
        except InputError as error:
            self.listing.unavailable[name] = f"has a faulty {IGNORE_FILE} ({str(error).rstrip('.')})"


def _with_ocr_texts(files: list[SourceFile]) -> list[SourceFile]:
    """OCR text is read in its file's place, under that file's name and so with its access."""
    by_name = {file.name: file for file in files}
    for text in files:
        described = described_file(text.name)
        if described != text.name and described in by_name:
            by_name[described] = replace(text, name=described, described_path=by_name[described].path)
            del by_name[text.name]
    return list(by_name.values())


def _generation(descriptor: int) -> str:
    """Linux gives a deleted file's inode number to the next new one, and only this tells the two apart."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            return fcntl.ioctl(descriptor, _GET_INODE_GENERATION, bytes(8)).hex()
    return ""
