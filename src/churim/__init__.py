"""Reranker-centric retrieval for Korean and English RAG."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from churim.access.eligibility import Eligibility as Eligibility
    from churim.access.rules import Rule as Rule
    from churim.core.cutoff import Cutoff as Cutoff
    from churim.core.errors import ChurimError as ChurimError
    from churim.core.errors import ChurimWarning as ChurimWarning
    from churim.core.records import PUBLIC as PUBLIC
    from churim.core.records import Document as Document
    from churim.core.records import Hit as Hit
    from churim.core.records import Judgement as Judgement
    from churim.core.records import LogitScale as LogitScale
    from churim.core.records import Passage as Passage
    from churim.core.settings import Settings as Settings
    from churim.index.store import Index as Index
    from churim.index.sync import sync as sync
    from churim.pipeline import Pipeline as Pipeline
    from churim.protocols import Embedder as Embedder
    from churim.protocols import RetrievalResult as RetrievalResult
    from churim.protocols import Retriever as Retriever
    from churim.protocols import Scorer as Scorer
    from churim.protocols import ScoreResult as ScoreResult
    from churim.rerank.chain import Chain as Chain
    from churim.rerank.reranker import Reranker as Reranker
    from churim.retrieval.opensearch import OpenSearch as OpenSearch

# Imported on first use, so that reranking never pays for LanceDB and `--help` for neither.
_MODULE_OF = {
    "PUBLIC": "core.records",
    "Chain": "rerank.chain",
    "ChurimError": "core.errors",
    "ChurimWarning": "core.errors",
    "Cutoff": "core.cutoff",
    "Document": "core.records",
    "Eligibility": "access.eligibility",
    "Embedder": "protocols",
    "Hit": "core.records",
    "Index": "index.store",
    "Judgement": "core.records",
    "LogitScale": "core.records",
    "OpenSearch": "retrieval.opensearch",
    "Passage": "core.records",
    "Pipeline": "pipeline",
    "Reranker": "rerank.reranker",
    "RetrievalResult": "protocols",
    "Retriever": "protocols",
    "Rule": "access.rules",
    "ScoreResult": "protocols",
    "Scorer": "protocols",
    "Settings": "core.settings",
    "sync": "index.sync",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'churim' has no attribute {name!r}")
        return getattr(import_module(f"churim.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
