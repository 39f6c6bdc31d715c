"""Reranker-centric retrieval for Korean and English RAG."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from churim.core.cutoff import Cutoff as Cutoff
    from churim.core.eligibility import Eligibility as Eligibility
    from churim.core.errors import ChurimError as ChurimError
    from churim.core.errors import ChurimWarning as ChurimWarning
    from churim.core.records import PUBLIC as PUBLIC
    from churim.core.records import Document as Document
    from churim.core.records import Hit as Hit
    from churim.core.records import Judgement as Judgement
    from churim.core.records import Noted as Noted
    from churim.core.records import Passage as Passage
    from churim.core.settings import Settings as Settings
    from churim.documents.rules import Rule as Rule
    from churim.index.store import Index as Index
    from churim.index.sync import sync as sync
    from churim.pipeline import Pipeline as Pipeline
    from churim.recall.opensearch import OpenSearch as OpenSearch
    from churim.rerank.chain import Chain as Chain
    from churim.rerank.reranker import Reranker as Reranker

# Imported on first use, so that reranking never pays for LanceDB and `--help` for neither.
_HOMES = {
    "PUBLIC": "core.records",
    "Chain": "rerank.chain",
    "ChurimError": "core.errors",
    "ChurimWarning": "core.errors",
    "Cutoff": "core.cutoff",
    "Document": "core.records",
    "Eligibility": "core.eligibility",
    "Hit": "core.records",
    "Index": "index.store",
    "Judgement": "core.records",
    "Noted": "core.records",
    "OpenSearch": "recall.opensearch",
    "Passage": "core.records",
    "Pipeline": "pipeline",
    "Reranker": "rerank.reranker",
    "Rule": "documents.rules",
    "Settings": "core.settings",
    "sync": "index.sync",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'churim' has no attribute {name!r}")
        return getattr(import_module(f"churim.{_HOMES[name]}"), name)
