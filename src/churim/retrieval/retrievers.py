"""The retrievers that an index brings. Each also searches within the files that the question names."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from churim.access.eligibility import Eligibility
from churim.core.errors import InputError
from churim.core.records import Passage
from churim.core.settings import Retrieval
from churim.protocols import Embedder, RetrievalResult, Retriever
from churim.retrieval.names import joined_words, named_share
from churim.runtime.samples import SAMPLES
from churim.text.terms import query_terms

if TYPE_CHECKING:
    from churim.index.snapshot import Snapshot
    from churim.index.store import Index

_FILES_CONSIDERED = 100
_MOST_NAMED_FILES = 10  # if more fit a question equally well, it names none of them
_UNRELATED_COSINES: dict[str, float] = {}  # by the embedder's identity


@dataclass(frozen=True)
class NamedFiles:
    """Finds the files that a question names best. In a large index their passages would be lost among the others.

    Attributes:
        snapshot: The version of the index to search.
    """

    snapshot: "Snapshot"
    _by_query: dict[str, list[str]] = field(default_factory=dict)

    def also_searched(
        self,
        search: Callable[[Collection[str] | None], list[Passage]],
        query: str,
        eligibility: Eligibility,
        limit: int,
    ) -> list[Passage]:
        """Runs a search over the whole index and again within the named files, and returns both results as one.

        Args:
            search: Takes the paths of the files to search, or `None` for all.
            query: The question.
            eligibility: Who asks, and when. It must be the same in every call.
            limit: The most passages that one search returns.
        """
        passages = search(None)
        if len(passages) < limit:
            return passages  # it has found all that there is
        if query not in self._by_query:
            self._by_query[query] = self._find(query, eligibility)
        if files := self._by_query[query]:
            passages = list({passage.key: passage for passage in [*passages, *search(files)]}.values())
        return sorted(passages, key=lambda passage: -(passage.score or 0))

    def _find(self, query: str, eligibility: Eligibility) -> list[str]:
        """Every passage is indexed with its file's path, so the first one can stand for the file."""
        layout = self.snapshot.layout
        terms = query_terms(" ".join(joined_words(query)), version=layout.analyzer_version)
        paths = self.snapshot.matching_paths(terms, eligibility, _FILES_CONSIDERED)
        shares = {path: named_share(query, path) for path in paths}
        best_share = max(shares.values(), default=0)
        best = [path for path, share in shares.items() if share == best_share]
        return best if best_share and len(best) <= _MOST_NAMED_FILES else []


@dataclass(frozen=True)
class Bm25:
    """Finds the passages that share search terms with the question.

    Attributes:
        snapshot: The version of the index to search.
        named_files: Finds the files to search as well.
    """

    snapshot: "Snapshot"
    named_files: NamedFiles
    name = "bm25"
    score_kind = "bm25"

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> RetrievalResult:
        """Returns the eligible passages with the highest BM25 scores.

        Args:
            query: The question.
            eligibility: Who asks, and when.
            limit: The most passages to return from the whole index, and again from the named files.
        """
        layout = self.snapshot.layout
        terms = query_terms(query, layout.analyzer, layout.analyzer_version)
        search = partial(self.snapshot.match, terms, eligibility, limit)
        passages = self.named_files.also_searched(search, query, eligibility, limit)
        return RetrievalResult(passages, corpus_size=self.snapshot.size)


@dataclass(frozen=True)
class Dense:
    """Finds the passages whose vectors are nearest to the question's.

    Attributes:
        snapshot: The version of the index to search.
        named_files: Finds the files to search as well.
        embedder: The one that made the index's vectors.
    """

    snapshot: "Snapshot"
    named_files: NamedFiles
    embedder: Embedder
    name = "dense"
    score_kind = "cosine"

    def retrieve(self, query: str, eligibility: Eligibility, limit: int) -> RetrievalResult:
        """Returns the eligible passages with the highest cosines.

        Args:
            query: The question.
            eligibility: Who asks, and when.
            limit: The most passages to return from the whole index, and again from the named files.
        """
        search = partial(self.snapshot.nearest, self.embedder.query(query), eligibility, limit)
        passages = self.named_files.also_searched(search, query, eligibility, limit)
        return RetrievalResult(passages, unrelated_cosine=_unrelated_cosine(self.embedder))


def index_retrievers(index: "Index", snapshot: "Snapshot", retrieval: Retrieval) -> list[Retriever]:
    """Returns the retrievers that search an index for one request.

    Args:
        index: The index.
        snapshot: The version of it that they all read.
        retrieval: Which ones are wanted. "hybrid" is BM25 alone for an index without vectors.
    """
    named_files = NamedFiles(snapshot)
    retrievers: list[Retriever] = []
    if retrieval != "dense":
        retrievers.append(Bm25(snapshot, named_files))
    if retrieval != "bm25" and snapshot.layout.embedder:
        retrievers.append(Dense(snapshot, named_files, index.embedder))
    if not retrievers:
        raise InputError("This index has no vectors, so it cannot be searched by the dense retriever alone.")
    return retrievers


def _unrelated_cosine(embedder: Embedder) -> float:
    """Measured once, on built-in questions and the answers to other ones."""
    if embedder.identity not in _UNRELATED_COSINES:
        answers = embedder.passages([answer for _, answer in SAMPLES[1::3]])
        cosines = [float((answers @ embedder.query(question)).mean()) for question, _ in SAMPLES[::3]]
        _UNRELATED_COSINES[embedder.identity] = min(max(fmean(cosines), 0), 0.9)
    return _UNRELATED_COSINES[embedder.identity]
