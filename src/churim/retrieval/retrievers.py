"""The retrievers that an index brings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.records import Passage
from churim.core.settings import Retrieval
from churim.protocols import Embedder, Retriever
from churim.text.terms import terms

if TYPE_CHECKING:
    from churim.index.snapshot import Snapshot
    from churim.index.store import Index


@dataclass(frozen=True)
class Bm25:
    snapshot: "Snapshot"
    name = "bm25"
    score_kind = "bm25"

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> Sequence[Passage]:
        unique = dict.fromkeys(terms(query, self.snapshot.layout.analyzer))
        return self.snapshot.match(list(unique), eligibility, limit)


@dataclass(frozen=True)
class Dense:
    snapshot: "Snapshot"
    embedder: Embedder
    name = "dense"
    score_kind = "cosine"

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> Sequence[Passage]:
        return self.snapshot.nearest(self.embedder.query(query), eligibility, limit)


def index_retrievers(index: "Index", snapshot: "Snapshot", retrieval: Retrieval) -> list[Retriever]:
    found: list[Retriever] = [Bm25(snapshot)] if retrieval != "dense" else []
    if retrieval != "bm25" and snapshot.layout.embedder:
        found.append(Dense(snapshot, index.embedder))
    if not found:
        raise InputError("This index has no vectors, so it cannot be searched by the dense retriever alone.")
    return found
