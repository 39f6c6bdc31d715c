"""The retrievers that an index brings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.records import Passage
from churim.core.settings import Retrieval
from churim.protocols import Embedder, Retriever
from churim.text.terms import query_terms

if TYPE_CHECKING:
    from churim.index.snapshot import Snapshot
    from churim.index.store import Index


@dataclass(frozen=True)
class Bm25:
    """Finds the passages that share search terms with the question.

    Attributes:
        snapshot: The version of the index to search.
    """

    snapshot: "Snapshot"
    name = "bm25"
    score_kind = "bm25"

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> Sequence[Passage]:
        """Returns the eligible passages with the highest BM25 scores.

        Args:
            query: The question.
            eligibility: Who asks, and when.
            limit: The most passages to return.
        """
        layout = self.snapshot.layout
        return self.snapshot.match(query_terms(query, layout.analyzer, layout.analyzer_version), eligibility, limit)


@dataclass(frozen=True)
class Dense:
    """Finds the passages whose vectors are nearest to the question's.

    Attributes:
        snapshot: The version of the index to search.
        embedder: The one that made the index's vectors.
    """

    snapshot: "Snapshot"
    embedder: Embedder
    name = "dense"
    score_kind = "cosine"

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> Sequence[Passage]:
        """Returns the eligible passages with the highest cosines.

        Args:
            query: The question.
            eligibility: Who asks, and when.
            limit: The most passages to return.
        """
        return self.snapshot.nearest(self.embedder.query(query), eligibility, limit)


def index_retrievers(index: "Index", snapshot: "Snapshot", retrieval: Retrieval) -> list[Retriever]:
    """Returns the retrievers that search an index.

    Args:
        index: The index.
        snapshot: The version of it that they all read.
        retrieval: Which ones are wanted. "hybrid" is BM25 alone for an index without vectors.
    """
    retrievers: list[Retriever] = []
    if retrieval != "dense":
        retrievers.append(Bm25(snapshot))
    if retrieval != "bm25" and snapshot.layout.embedder:
        retrievers.append(Dense(snapshot, index.embedder))
    if not retrievers:
        raise InputError("This index has no vectors, so it cannot be searched by the dense retriever alone.")
    return retrievers
