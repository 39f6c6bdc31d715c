"""The files under a path, and what each holds."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from churim.core.errors import InputError
from churim.core.unicode import canonical
from churim.documents.datasets import Found
from churim.documents.decoding import read_text
from churim.documents.readers import Columns, read_file

IGNORE_FILE = ".churimignore"
_NEVER_DOCUMENTS = re.compile(r"\.|~\$|(?:thumbs\.db|desktop\.ini)$", re.IGNORECASE)  # ~$ marks Office's lock files
_OCR_TEXT = re.compile(r"(.+\.(?:pdf|hwpx?|docx?|pptx?|png|jpe?g|tiff?))\.txt", re.IGNORECASE)


@dataclass(frozen=True)
class SourceFile:
    path: str  # of what is read, which is the OCR text if there is one
    name: str  # below the indexed folder
    size: int = 0
    fingerprint: str = ""

    def read(self, document_id: str, columns: Columns) -> Found:
        if not stat.S_ISREG(Path(self.path).stat().st_mode):
            raise InputError("it is not a regular file, and links to folders are not followed")
        return read_file(Path(self.path), document_id, columns)


def described_file(name: str) -> str:
    """The file that this OCR text belongs to, or the name itself."""
    return match[1] if (match := _OCR_TEXT.fullmatch(name)) else name


def ignoring(root: Path, patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a name matches the patterns or the folder's own, which are written as for git, in any case."""
    own = read_text(root / IGNORE_FILE).splitlines() if (root / IGNORE_FILE).is_file() else []
    try:
        spec = GitIgnoreSpec.from_lines(canonical(pattern).casefold() for pattern in [*own, *patterns])
    except ValueError as error:
        raise InputError(f"An ignore pattern cannot be understood: {error}") from error
    return lambda name: bool(spec.patterns) and spec.match_file(name.casefold())


def list_files(root: Path, ignored: Callable[[str], bool], exclude: Iterable[Path] = ()) -> list[SourceFile]:
    """A folder that cannot be listed is an error, never an empty one."""
    if root.is_file():
        beside = [own for own in (root, root.with_name(f"{root.name}.txt")) if own.exists()]
        return _paired([_source_file(str(own), canonical(own.name)) for own in beside])[:1]
    found = _paired(list(_walk(str(root), "", ignored, set(map(str, exclude)))))
    return [file for file in found if not ignored(file.name)]


def _walk(folder: str, above: str, ignored: Callable[[str], bool], exclude: set[str]) -> Iterator[SourceFile]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Mend that, or --ignore it.") from error
    for entry in entries:
        name = above + canonical(entry.name)
        if _NEVER_DOCUMENTS.match(entry.name) or entry.path in exclude:
            continue
        if not entry.is_dir(follow_symlinks=False):
            yield _source_file(entry.path, name)
        elif not ignored(f"{name}/"):
            yield from _walk(entry.path, f"{name}/", ignored, exclude)


def _paired(files: list[SourceFile]) -> list[SourceFile]:
    """OCR text is read in its file's place, under that file's name and so with its access."""
    names = {file.name for file in files}
    texts = {owner: file for file in files if (owner := described_file(file.name)) != file.name and owner in names}
    used = {text.name for text in texts.values()}
    return [replace(texts.get(file.name, file), name=file.name) for file in files if file.name not in used]


def _source_file(path: str, name: str) -> SourceFile:
    try:
        status = os.stat(path)  # noqa: PTH116  (Path objects would double the time of a refresh)
    except OSError:
        return SourceFile(path, name)  # reading it gives the reason
    # The change time catches an edit that restored the modification time.
    return SourceFile(path, name, status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")
