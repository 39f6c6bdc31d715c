"""What a file would give if it were indexed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from churim.core.errors import InputError
from churim.core.records import Passage
from churim.documents.folder import list_files
from churim.documents.layout import FileDocument
from churim.documents.passages import PASSAGE_TOKENS, as_passages
from churim.documents.records import Refusal, check_columns


@dataclass
class Preview:
    """One file as an index would take it, before any access rule.

    Attributes:
        passages: Its passages, in order.
        hidden: How much it hides, by kind.
        skipped: The records and pages that cannot be read, each with the reason.
    """

    passages: list[Passage] = field(default_factory=list)
    hidden: Counter[str] = field(default_factory=Counter)
    skipped: dict[str, str] = field(default_factory=dict)


def preview(path: Path, columns: Mapping[str, str], ocr: bool = False, passage_tokens: int | None = None) -> Preview:
    """Reads and cuts one file, or the OCR text beside it.

    Args:
        path: The file.
        columns: For a field, the column that the user named for it.
        ocr: Whether Tesseract reads a PDF's scanned pages.
        passage_tokens: The most tokens in a passage.
    """
    check_columns(columns)
    result = Preview()
    try:
        for file in list_files(path.absolute(), (), ()).files:
            for found in file.read(file.name, columns, ocr):
                if isinstance(found, Refusal):
                    result.skipped[found.id] = found.problem
                    continue
                result.passages += as_passages(found, PASSAGE_TOKENS if passage_tokens is None else passage_tokens)
                if isinstance(found, FileDocument):
                    result.hidden += found.hidden
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from error
    return result
