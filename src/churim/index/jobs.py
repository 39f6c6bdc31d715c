"""One file's reading, under the rules for it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from churim.access.decision import checked_file_document
from churim.access.rules import Policy, Ruling
from churim.core.cache import digest
from churim.core.errors import InputError
from churim.core.records import UNREAD_PAGES, Document
from churim.core.unicode import canonical
from churim.documents.folder import SourceFile
from churim.documents.readers import PROSE, READERS_VERSION, TABLES
from churim.documents.records import Refusal
from churim.index.rows import NO_TEXT
from churim.index.schema import FileRecord


@dataclass(frozen=True)
class PassingFault(Refusal):
    """A failure of the disk or the network, so that the next run tries the file again."""


@dataclass(frozen=True)
class Job:
    """A file to bring into the index.

    Attributes:
        file: The file.
        record: What the index knows about it.
        policy: Its folder's policy.
        ruling: What the rules say about it.
        cutting: How it is to be cut, as `Layout.cutting` names it.
        came_from: The ids of the files that it was moved from in this run.
    """

    file: SourceFile
    record: FileRecord
    policy: Policy
    ruling: Ruling
    cutting: str
    came_from: frozenset[str] = frozenset()

    @property
    def file_id(self) -> str:
        """The file's id."""
        return self.record.file_id

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the file's rows should."""
        reading = READERS_VERSION, self.policy.columns, self.policy.data_fields, self._needs_allow_column
        uses_ocr = self.policy.ocr and self.file.path.lower().endswith(".pdf")
        return digest(self.file.stamp, self.ruling.access, self.ruling.problem, reading, self.cutting, uses_ocr)[:16]

    @property
    def may_state_access(self) -> bool:
        """Whether the file is of a kind that can have access fields of its own."""
        return Path(self.file.path).suffix.lower() in TABLES + PROSE

    def is_line_number(self, document_id: str) -> bool:
        """Whether an id only gives a record's position in this file.

        Args:
            document_id: The id.
        """
        return document_id.startswith(f"{self.file_id}#") and document_id != self.file_id + UNREAD_PAGES

    def read(self) -> Iterator[Document | Refusal]:
        """Yields at least one document or refusal. A fault of the whole file is a refusal that is not `identified`."""
        if self.ruling.problem:
            yield Refusal(self.file_id, self.ruling.problem, identified=False)
            return
        is_empty = True
        try:
            for found in self.file.read(self.file_id, self.policy.columns, self.policy.ocr, self.policy.data_fields):
                is_empty = False
                yield self._checked(found) if isinstance(found, Document) else found
        except OSError as error:
            yield PassingFault(self.file_id, f"{error.strerror or error}; the next run tries again", identified=False)
        except InputError as error:
            yield Refusal(self.file_id, str(error), identified=False)
        else:
            if is_empty:
                yield Refusal(self.file_id, NO_TEXT)

    def _checked(self, document: Document) -> Document | Refusal:
        try:
            return checked_file_document(document, self.ruling, self.policy, self._needs_allow_column)
        except InputError as error:
            return Refusal(canonical(document.id), str(error))

    @cached_property
    def _needs_allow_column(self) -> bool:
        """Once a column is named for `allow`, a table without it suggests a typo, unless a rule names it."""
        if "allow" not in self.policy.columns or not self.file.name.lower().endswith(TABLES):
            return False
        rules = (rule for rule in self.policy.matching(self.file.name) if rule.allow is not None and not rule.origin)
        return not any(rule.path.casefold() == self.file.name.casefold() for rule in rules)
