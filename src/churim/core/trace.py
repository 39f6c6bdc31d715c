"""What every stage did with one request."""

import copy
import json
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from churim.core.errors import InputError
from churim.core.records import Hit, LogitScale, Passage, ScoreKind, Span, Terms
from churim.core.unicode import canonical, repair

_FORMAT = 3  # older formats only lack fields that have defaults
_START_OF_A_LOG = re.compile(rb'\{"format": \d+, "query": ')
_STANDARD_STREAMS = ("/dev/stdout", "/dev/stderr")
_LOGGED_PASSAGE_FIELDS = ("id", "number", "start", "page", "title", "series")


@dataclass
class Candidate:
    """A retrieved passage, and what each stage made of it. Ranks count from 1.

    Attributes:
        passage: The passage. In a trace that was read from a log, it has no text.
        ranks: Its rank with each retriever that returned it, by the retriever's name.
        first_scores: Its score with each of those that give scores.
        fused_rank: Its rank after the retrievers' lists were merged.
        evidence: What the first stage has for it, by kind: "bm25", "cosine", "name" and "order".
        advice: The weighted sum of that evidence, in logits.
        shortfall: How far its advice falls short of the best in the pool.
        pool_rank: Its rank among the passages that go to the reranker. `None` outside that pool.
        final_rank: Its rank after reranking.
        logit: The reranker's own output. `None` if it was not scored.
        relevance: Its logit and its advice together, counted from an unrelated text's logit. The default cut reads
            it. `None` unless it was scored on a known scale.
        score: From 0 to 1, with the first stage's advice.
        probability: How likely a top hit with this logit is to be right, once `tune` has calibrated it.
        spans: The character ranges of the text that earned the logit.
        read: The share of the text that the reranker saw.
        outcome: "delivered", or the reason why it was not.
        terms: For a sparse model, the terms that matched.
        cited: Whether the answer cites it, if an answer was written from it.
        draft: An estimate of its logit, if that was too low for it to be scored. It then has no `logit`.
        highlight: If it was delivered, the character range of the sentence or row that answers, as the reranker judges.
    """

    passage: Passage
    ranks: dict[str, int] = field(default_factory=dict)
    first_scores: dict[str, float] = field(default_factory=dict)
    fused_rank: int = 0
    evidence: dict[str, float] = field(default_factory=dict)
    advice: float = 0.0
    shortfall: float = 0.0
    pool_rank: int | None = None
    final_rank: int | None = None
    logit: float | None = None
    relevance: float | None = None
    score: float | None = None
    probability: float | None = None
    spans: tuple[Span, ...] = ()
    read: float = 0.0
    outcome: str = "beyond_pool"
    terms: Terms = ()
    cited: bool | None = None
    draft: float | None = None
    highlight: Span | None = None

    def hit(self, index: int | None = None) -> Hit:
        """Returns it as a search result.

        Args:
            index: For `rerank`, its position in the input.
        """
        return Hit(
            id=self.passage.id,
            text=self.passage.text,
            title=self.passage.title,
            metadata=copy.deepcopy(dict(self.passage.metadata)),
            score=self.score,
            logit=self.logit,
            spans=self.spans,
            read=self.read,
            probability=self.probability,
            index=index,
            page=self.passage.page,
            start=self.passage.start,
            terms=self.terms,
            highlight=self.highlight,
            section=self.passage.section,
            header=self.passage.header,
            file=self.passage.file,
        )

    def to_dict(self) -> dict[str, Any]:
        """Returns its fields for JSON, without the passage's text, which a log must not copy."""
        passage_fields = {name: getattr(self.passage, name) for name in _LOGGED_PASSAGE_FIELDS}
        return passage_fields | {name: value for name, value in vars(self).items() if name != "passage"}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Restores a logged candidate.

        Args:
            fields: What `to_dict` returned.
        """
        fields = dict(fields)
        passage = Passage(text="", **{name: fields.pop(name) for name in _LOGGED_PASSAGE_FIELDS})
        for name in ("spans", "terms"):
            fields[name] = tuple(tuple(pair) for pair in fields.get(name, ()))
        if fields.get("highlight"):
            fields["highlight"] = tuple(fields["highlight"])
        return cls(passage, **fields)


@dataclass
class Stage:
    """What one stage cost.

    Attributes:
        ms: Its time, in milliseconds.
        tokens: The tokens that it read, or for the context, delivered.
        calls: Its requests to other services.
    """

    ms: float = 0.0
    tokens: int = 0
    calls: int = 0


@dataclass
class Trace:
    """The record of one request.

    Attributes:
        query: The question, as it was typed.
        groups: The asker's groups.
        as_of: The day on which documents had to be valid.
        where: The metadata that documents had to have.
        model: The reranker's name, if one ran.
        index_version: The version of the index that was searched.
        request_id: Names the request in a log.
        candidates: Every eligible passage that a retriever returned, in the first stage's merged order.
        stages: The cost of each stage, by its name, in the order in which they ran.
        notes: What the user should know, such as a fallback or a partial result.
        scale: The reranker's usual logits, if they are known.
        score_kinds: What each retriever declared its scores to be, by its name.
        settings: The settings that shaped the ranking and the context.
        rewritten_query: The question with its typos repaired and in the documents' own words, if that changed it.
    """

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
    scale: LogitScale | None = None
    score_kinds: dict[str, ScoreKind] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    rewritten_query: str | None = None

    @property
    def search_query(self) -> str:
        """The question as the retrievers, the reranker and the LLM read it."""
        return self.rewritten_query or self.query

    @property
    def ms(self) -> float:
        """The time of all stages, in milliseconds."""
        return sum(stage.ms for stage in self.stages.values())

    @property
    def pool(self) -> list[Candidate]:
        """The candidates that go to the reranker, in the first stage's order."""
        return [candidate for candidate in self.candidates if candidate.pool_rank]

    @property
    def ranking(self) -> list[Candidate]:
        """The pool in its final order, uncut."""
        return sorted(self.pool, key=lambda candidate: candidate.final_rank or 0)

    @property
    def context(self) -> list[Candidate]:
        """The candidates that were delivered, best first."""
        return [candidate for candidate in self.ranking if candidate.outcome == "delivered"]

    @contextmanager
    def stage(self, name: str) -> Iterator[Stage]:
        """Adds the time of a `with` block to a stage, and yields that stage's record.

        Args:
            name: The stage's name.
        """
        stage = self.stages.setdefault(name, Stage())
        started = time.perf_counter()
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
        """Returns its fields for JSON, with the format's number and without any passage's text."""
        candidates = [candidate.to_dict() for candidate in self.candidates]
        stages = {name: asdict(stage) for name, stage in self.stages.items()}
        converted = {"as_of": str(self.as_of), "candidates": candidates, "stages": stages}
        return {"format": _FORMAT, **vars(self), **converted, "scale": self.scale and asdict(self.scale)}

    def append_to(self, path: str | Path) -> None:
        """Appends it to a log, as one line of JSON.

        Args:
            path: The log. A new one can be read by its owner alone.
        """
        line = repair(json.dumps(self.to_dict(), ensure_ascii=False, default=str)) + "\n"
        # One unbuffered append, so that lines from several threads or processes never mix.
        with open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
            log.write(line.encode())

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        """Restores a logged trace.

        Args:
            fields: What `to_dict` returned, in this release or an earlier one.
        """
        fields = dict(fields)
        if fields.pop("format") > _FORMAT:
            raise InputError("This trace was written by a newer Churim. Upgrade to read it.")
        fields["as_of"] = date.fromisoformat(fields["as_of"])
        fields["candidates"] = [Candidate.from_dict(candidate) for candidate in fields["candidates"]]
        fields["stages"] = {name: Stage(**stage) for name, stage in fields["stages"].items()}
        if fields.get("scale"):
            fields["scale"] = LogitScale(**fields["scale"])
        return cls(**fields)


def check_log(path: str | Path) -> None:
    """Raises `InputError` if a file holds something other than traces, which appending to it would spoil.

    Args:
        path: The log, which need not exist.
    """
    if Path(path).is_file() and str(path) not in _STANDARD_STREAMS:
        with Path(path).open("rb") as file:
            start = file.read(100)
        if start and not _START_OF_A_LOG.match(start):
            raise InputError(f"The log would be appended to {path}, which is not a request log. Name another file.")


def find_logged(log: str | Path, request: str) -> Trace:
    """Returns a request's latest trace in a log.

    Args:
        log: The file.
        request: The request's id, or its question.
    """
    wanted = canonical(request).strip()
    found = None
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
