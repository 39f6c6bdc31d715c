"""What every stage did with one request."""

import copy
import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from churim.core.errors import InputError
from churim.core.records import Hit, Passage, ScoreKind, Span, Terms
from churim.core.unicode import canonical, repair

_FORMAT = 3  # older formats only lack fields that have defaults
_PLACE = ("id", "number", "start", "page", "title", "series")


@dataclass
class Candidate:
    """Ranks count from 1. `outcome` is "delivered", or the reason why not."""

    passage: Passage
    ranks: dict[str, int] = field(default_factory=dict)
    first_scores: dict[str, float] = field(default_factory=dict)
    fused_rank: int = 0
    shortfall: float = 0.0
    pool_rank: int | None = None
    final_rank: int | None = None
    logit: float | None = None
    score: float | None = None
    probability: float | None = None
    spans: tuple[Span, ...] = ()
    read: float = 0.0
    outcome: str = "beyond_pool"
    terms: Terms = ()
    cited: bool | None = None  # by the answer, if one was written from it

    def hit(self, index: int | None = None) -> Hit:
        p = self.passage
        metadata = copy.deepcopy(dict(p.metadata))
        scoring = self.score, self.logit, self.spans, self.read, self.probability
        return Hit(p.id, p.text, p.title, metadata, *scoring, index, p.page, p.start, self.terms)

    def to_dict(self) -> dict[str, Any]:
        """Without the passage's text, which a log should not copy."""
        own = {name: value for name, value in vars(self).items() if name != "passage"}
        return {name: getattr(self.passage, name) for name in _PLACE} | own

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        own = {name: value for name, value in fields.items() if name not in _PLACE}
        own |= {name: tuple(map(tuple, own.get(name, ()))) for name in ("spans", "terms")}
        return cls(Passage(text="", **{name: fields[name] for name in _PLACE}), **own)


@dataclass
class Stage:
    ms: float = 0.0
    tokens: int = 0
    calls: int = 0


@dataclass
class Trace:
    """`candidates` are in the first stage's merged order."""

    query: str
    groups: list[str]
    as_of: date
    where: dict[str, Any] = field(default_factory=dict)
    model: str | None = None
    index_version: int | None = None
    request_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    candidates: list[Candidate] = field(default_factory=list)
    stages: dict[str, Stage] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    score_kinds: dict[str, ScoreKind] = field(default_factory=dict)

    @property
    def ms(self) -> float:
        return sum(stage.ms for stage in self.stages.values())

    @property
    def pool(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.pool_rank]

    @property
    def ranking(self) -> list[Candidate]:
        """The pool in its final order, uncut."""
        return sorted(self.pool, key=lambda candidate: candidate.final_rank or 0)

    @property
    def context(self) -> list[Candidate]:
        return [candidate for candidate in self.ranking if candidate.outcome == "delivered"]

    @contextmanager
    def stage(self, name: str) -> Iterator[Stage]:
        stage, started = self.stages.setdefault(name, Stage()), time.perf_counter()
        yield stage
        stage.ms += (time.perf_counter() - started) * 1000

    def copy(self) -> Self:
        """Returns a copy that later stages can fill in without changing this one."""
        return replace(
            self,
            candidates=[replace(candidate) for candidate in self.candidates],
            stages={name: replace(stage) for name, stage in self.stages.items()},
            notes=list(self.notes),
        )

    def to_dict(self) -> dict[str, Any]:
        candidates = [candidate.to_dict() for candidate in self.candidates]
        stages = {name: asdict(stage) for name, stage in self.stages.items()}
        return {"format": _FORMAT, **vars(self), "as_of": str(self.as_of), "candidates": candidates, "stages": stages}

    def append_to(self, path: str | Path) -> None:
        line = repair(json.dumps(self.to_dict(), ensure_ascii=False, default=str)) + "\n"
        # One unbuffered append, so that lines from several threads or processes never mix.
        with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
            log.write(line.encode())

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        fields = dict(fields)
        if fields.pop("format") > _FORMAT:
            raise InputError("This trace was written by a newer Churim. Upgrade to read it.")
        fields["as_of"] = date.fromisoformat(fields["as_of"])
        fields["candidates"] = [Candidate.from_dict(candidate) for candidate in fields["candidates"]]
        fields["stages"] = {name: Stage(**stage) for name, stage in fields["stages"].items()}
        return cls(**fields)


def find_logged(log: str | Path, request: str) -> Trace:
    """The latest trace in a log whose request id or question is `request`."""
    found, wanted = None, canonical(request).strip()
    with Path(log).open("rb") as lines:
        for line in lines:
            # A line that a crash cut short must not hide the others.
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                fields = json.loads(line)
                if wanted in (fields["request_id"], canonical(fields["query"]).strip()):
                    found = fields
    if found is None:
        raise InputError(f"{log} holds no request with the id or question {request!r}.")
    return Trace.from_dict(found)
