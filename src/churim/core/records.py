"""The records that pass between stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from enum import Enum
from typing import Any, Literal

from churim.core.errors import InputError
from churim.core.unicode import repair

Span = tuple[int, int]
Terms = tuple[tuple[str, float], ...]  # what a sparse model matched, each with its share of the logit
ScoreKind = Literal["bm25", "cosine", "order"]  # what a retriever's scores are

MAX_QUERY_CHARACTERS = 20_000
UNREAD_PAGES = "#pages"  # follows a file's id, to name those of its pages that need OCR


class Public(Enum):
    """The type of `PUBLIC`. It is no string, so that no group's name can be mistaken for it."""

    PUBLIC = "public"


PUBLIC = Public.PUBLIC


@dataclass(frozen=True)
class Document:
    """A text with what is known about it.

    Attributes:
        id: Its name in the index. Adding the same id again replaces it.
        text: The text. Form feeds mark pages.
        title: Is searched and read with every passage of the text.
        metadata: JSON-like values, which come back with each hit and can be filtered with `where`.
        allow: The groups that may see it. `[]` is nobody and `PUBLIC` everybody. With `None` it takes the index's
            rule for its id, else the groups of its stored copy, and is otherwise public.
        valid_from: The first day on which it is found.
        valid_until: The last such day.
        series: Documents that share it are versions, of which only the latest one that has begun is found.
    """

    id: str
    text: str
    title: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)
    allow: Sequence[str] | Public | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    series: str | None = None

    def __post_init__(self) -> None:
        for name, kind in (("id", str), ("text", str), ("title", str), ("metadata", Mapping), ("series", str | None)):
            value = getattr(self, name)
            if not isinstance(value, kind):
                raise InputError(f"Document {self.id!r}: {name} cannot be of type {type(value).__name__}.")
        if not self.id:
            raise InputError("A document needs an id.")
        if self.allow is not None and self.allow is not PUBLIC:
            object.__setattr__(self, "allow", group_names(self.allow, f"Document {self.id!r}: allow"))
        for name in ("valid_from", "valid_until"):
            check_day(getattr(self, name), f"Document {self.id!r}: {name}")
        if self.valid_from and self.valid_until and self.valid_until < self.valid_from:
            raise InputError(f"Document {self.id!r}: valid_until is before valid_from.")


@dataclass(frozen=True)
class Passage(Document):
    """A part of the document `id`, with that document's title, metadata and access fields.

    Attributes:
        number: Its position among the document's passages, from 0.
        start: Where its text begins in the document's, in characters.
        page: Its page, from 1, if the document has pages.
        score: Its retriever's score, if that gives any.
        advice: The logits that the first stage takes off it, for a scorer that itself picks the best few.
        section: The headings above it, outermost first.
        header: For a table row, the table's header row.
        file: The path of its file below the indexed folder, if people know it by that.
    """

    number: int = 0
    start: int = 0
    page: int | None = None
    score: float | None = None
    advice: float = 0.0
    section: tuple[str, ...] = ()
    header: str = ""
    file: str = ""

    @classmethod
    def whole(cls, document: Document) -> "Passage":
        """Makes one passage of a whole document.

        Args:
            document: The document.
        """
        return cls(**{each.name: getattr(document, each.name) for each in fields(Document)})

    @property
    def key(self) -> tuple[str, int]:
        """The document's id and the passage's number, which together name it in an index."""
        return self.id, self.number


@dataclass(frozen=True)
class LogitScale:
    """The range of one scorer's logits, so that weights and thresholds can be stated for any scorer.

    Attributes:
        unrelated: The usual logit of a text that has nothing to do with the query.
        certain: The usual logit of a text that holds the query word for word.
    """

    unrelated: float
    certain: float

    @property
    def width(self) -> float:
        """How many logits lie between the two."""
        return self.certain - self.unrelated


@dataclass(frozen=True)
class Judgement:
    """What a scorer made of one candidate.

    Attributes:
        logit: Higher is more relevant.
        spans: The character ranges of the text that earned the logit.
        read: The share of the text that the scorer saw.
        tokens: How many tokens it read to get there.
        terms: For a sparse model, the terms that matched.
        half: For an output from 0 upwards, which a sigmoid would saturate: the output whose score is 0.5.
        passed_over: Whether it got only a draft, or a chain's last scorer never saw it. `logit` is then only an
            order among such candidates.
        draft: If it got only a draft, that estimate of its logit.
    """

    logit: float
    spans: tuple[Span, ...] = ()
    read: float = 1.0
    tokens: int = 0
    terms: Terms = ()
    half: float | None = None
    passed_over: bool = False
    draft: float | None = None


@dataclass(frozen=True)
class Hit:
    """One result of a search or of reranking.

    Attributes:
        id: The document's id.
        text: The passage, or the text that was given to `rerank`.
        title: The document's own title, or else its file's name.
        metadata: The document's metadata.
        score: From 0 to 1, and never rising down the list. `None` if no model scored the text.
        logit: The model's own output. `None` if no model scored the text.
        spans: The character ranges of `text` that earned the score.
        read: The share of `text` that the model saw.
        probability: How likely a top hit with this logit is to be right. `None` until `tune` has calibrated it.
        index: From `rerank`, the position in the input.
        page: From `search`, the passage's page.
        start: From `search`, where the passage begins in its document.
        terms: From a sparse model, the terms that matched.
        section: The headings above it, outermost first.
        header: For a table row, the table's header row.
        file: The path of its file below the indexed folder, if people know it by that.
        highlight: From `search`, the character range of the sentence or table row of `text` that answers, as the
            reranker judges. `None` if it cannot tell, or had no time.
    """

    id: str
    text: str
    title: str
    metadata: Mapping[str, Any]
    score: float | None
    logit: float | None
    spans: tuple[Span, ...]
    read: float
    probability: float | None = None
    index: int | None = None
    page: int | None = None
    start: int = 0
    terms: Terms = ()
    section: tuple[str, ...] = ()
    header: str = ""
    file: str = ""
    highlight: Span | None = None


def group_names(groups: Iterable[str], what: str) -> tuple[str, ...]:
    """Checks a list of groups, and refuses a bare string, which would be taken apart into letters.

    Args:
        groups: What the user gave.
        what: The argument's name, for the message.
    """
    if isinstance(groups, Iterable) and not isinstance(groups, str | Mapping):
        names = tuple(groups)
        if all(isinstance(name, str) and name.strip() for name in names):
            return names
    raise InputError(f"{what} must be a list of group names, such as ['hr'], not {groups!r}.")


def checked_query(query: str) -> str:
    """Returns the query as text that any encoder accepts, or raises `InputError`.

    Args:
        query: What the user gave.
    """
    if not isinstance(query, str):
        raise InputError(f"The query must be a string, not {type(query).__name__}.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(f"The query has {len(query):,} characters; the most is {MAX_QUERY_CHARACTERS:,}.")
    return repair(query)


def check_day(day: object, what: str) -> None:
    """Raises `InputError` for anything but a date without a time, or `None`.

    Args:
        day: What the user gave.
        what: The argument's name, for the message.
    """
    if day is not None and (not isinstance(day, date) or isinstance(day, datetime)):
        raise InputError(f"{what} must be a datetime.date, not {day!r}.")
