"""Haystack: a ranker component."""

from dataclasses import replace
from typing import Any

from churim.core.errors import needs_extra
from churim.rerank.reranker import Reranker

with needs_extra("haystack", "This adapter"):
    from haystack import Document, component


@component
class ChurimRanker:
    """It takes plain values, so that Haystack can save a pipeline. `settings` are fields of `Settings`."""

    def __init__(self, model: str | None = None, top_k: int | None = 5, settings: dict[str, Any] | None = None) -> None:
        self.model, self.top_k, self.settings = model, top_k, settings
        self._reranker: Reranker | None = None

    def warm_up(self) -> Reranker:
        self._reranker = self._reranker or Reranker(self.model, **self.settings or {})
        return self._reranker

    @component.output_types(documents=list[Document])  # type: ignore[untyped-decorator]
    def run(self, query: str, documents: list[Document], top_k: int | None = None) -> dict[str, list[Document]]:
        texts = [document.content or "" for document in documents]
        hits = self.warm_up().rerank(query, texts, self.top_k if top_k is None else top_k)
        return {"documents": [replace(documents[hit.index or 0], score=hit.score) for hit in hits]}
