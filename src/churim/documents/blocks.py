"""The document model: what every reader yields, and the splitter reads."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Heading:
    """A line that opens a section.

    Attributes:
        text: The heading as the file shows it, with its number. An empty one only ends the sections before it.
        level: 1 for the outermost. Levels may skip.
    """

    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    """Running text. Lines that only wrap are joined."""

    text: str


@dataclass(frozen=True)
class ListItem:
    """One item of a list, beginning with its marker."""

    text: str


@dataclass(frozen=True)
class Table:
    """A grid whose rows all have the same number of cells.

    Attributes:
        header: The column names, or `()` if the table has none.
        rows: The cells as shown. A merged cell is repeated in every place that it covers, and a blank one is `""`.
        caption: A short line above the rows that names them. It is their innermost heading.
    """

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    caption: str = ""


@dataclass(frozen=True)
class Code:
    """Preformatted text, whose lines and indentation matter."""

    text: str


@dataclass(frozen=True)
class Page:
    """The start of a page, slide or sheet, counted from 1."""

    number: int


Block = Heading | Paragraph | ListItem | Table | Code | Page

HIDDEN_TEXT = "pieces of text"  # the kind under which hidden runs are counted


@dataclass
class Content:
    """What a reader found in one file.

    Attributes:
        blocks: What the file shows, in reading order.
        title: The document's own title, if it has one.
        hidden: How much the file hides and the reader left out, by kind, such as `{"sheets": 1}`.
        unread_pages: The pages that need OCR.
    """

    blocks: list[Block] = field(default_factory=list)
    title: str = ""
    hidden: Counter[str] = field(default_factory=Counter)
    unread_pages: list[int] = field(default_factory=list)
