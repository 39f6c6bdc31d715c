"""The records that pass between stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import Enum
from typing import Any, TypeVar

from churim.core.errors import InputError
from churim.core.unicode import repair

Span = tuple[int, int]
Terms = tuple[tuple[str, float], ...]  # what a sparse model matched, each with its share of the logit
Item = TypeVar("Item")
Other = TypeVar("Other")
MAX_QUERY_CHARACTERS = 20_000
UNREAD_PAGES = "#pages"  # follows a file's id, to name those of its pages that need OCR


class Public(Enum):
    """Its own type, so that no group name can be mistaken for it."""

    PUBLIC = "public"


PUBLIC = Public.PUBLIC


@dataclass(frozen=True)
class Document:
    """`allow` lists groups: `[]` is nobody, `PUBLIC` everybody, and `None` keeps the stored value, else public."""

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
            if not isinstance(value := getattr(self, name), kind):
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
    """A part of the document `id`, with that document's access fields. `score` is its retriever's, if it has one."""

    number: int = 0
    start: int = 0
    page: int | None = None
    score: float | None = None
    advice: float = 0.0  # the logits that the first stage takes off, for a scorer that itself picks the best few

    @property
    def key(self) -> tuple[str, int]:
        return self.id, self.number


@dataclass(frozen=True)
class Judgement:
    """What a scorer made of one candidate."""

    logit: float
    spans: tuple[Span, ...] = ()
    read: float = 1.0
    tokens: int = 0
    terms: Terms = ()
    half: float | None = None  # for an output from 0 upwards, which a sigmoid would saturate: where its score is 0.5
    passed_over: bool = False  # by a chain's last scorer, so that `logit` is only an order among the others like it


class Noted(list[Item]):
    """A result, with what it cost and what the user should know of it."""

    def __init__(
        self, items: Iterable[Item] = (), notes: Iterable[str] = (), calls: int = 0, passing: bool = False
    ) -> None:
        super().__init__(items)
        self.notes, self.calls, self.tokens = list(notes), calls, 0
        self.passing = passing  # it is a fallback, and not to be remembered

    @staticmethod
    def of(items: Iterable[Other]) -> "Noted[Other]":
        return items if isinstance(items, Noted) else Noted(items)

    def holding(self, items: Iterable[Other]) -> "Noted[Other]":
        other = Noted(items)
        vars(other).update(vars(self))
        return other


@dataclass(frozen=True)
class Hit:
    """`score` and `logit` are `None` when no model scored the text; `probability` is `None` until calibrated."""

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


def group_names(groups: Iterable[str], what: str) -> tuple[str, ...]:
    # A bare string would be taken apart into letters.
    names = None if isinstance(groups, str | Mapping) or not isinstance(groups, Iterable) else tuple(groups)
    if names is None or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{what} must be a list of group names, such as ['hr'], not {groups!r}.")
    return names


def titled(title: str, text: str) -> str:
    """What models and BM25 read: the text under its title, unless it begins with it."""
    return f"{title}\n{text}" if title and not text.lstrip("# ").startswith(title) else text


def checked_query(query: str) -> str:
    if not isinstance(query, str):
        raise InputError(f"The query must be a string, not {type(query).__name__}.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise InputError(f"The query has {len(query):,} characters; the most is {MAX_QUERY_CHARACTERS:,}.")
    return repair(query)


def check_day(day: object, what: str) -> None:
    if day is not None and (not isinstance(day, date) or isinstance(day, datetime)):
        raise InputError(f"{what} must be a datetime.date, not {day!r}.")
