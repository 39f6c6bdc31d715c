"""Haystack: a ranker component."""

from dataclasses import replace
from typing import Any

from churim.core.errors import needs_extra
from churim.rerank.reranker import Reranker

with needs_extra("haystack", "This adapter"):
    from haystack import Document, component


@component
class ChurimRanker:
    """Reranks Haystack documents. It takes plain values, so that Haystack can save a pipeline that holds it."""

    def __init__(self, model: str | None = None, top_k: int | None = 5, settings: dict[str, Any] | None = None) -> None:
        """Loads nothing yet.

        Args:
            model: A model's name, as `Reranker` takes it.
            top_k: The most documents to return. `None` returns all.
            settings: Keywords for `Reranker`, such as `{"effort": "full"}`.
        """
        self.model = model
        self.top_k = top_k
        self.settings = settings
        self._reranker: Reranker | None = None

    def warm_up(self) -> Reranker:
        """Loads the model, once."""
        if self._reranker is None:
            self._reranker = Reranker(self.model, **(self.settings or {}))
        return self._reranker

    @component.output_types(documents=list[Document])  # type: ignore[untyped-decorator]
    def run(self, query: str, documents: list[Document], top_k: int | None = None) -> dict[str, list[Document]]:
        """Returns scored copies of the best documents.

        Args:
            query: The question.
            documents: The candidates.
            top_k: Replaces the component's for this call.
        """
        texts = [document.content or "" for document in documents]
        hits = self.warm_up().rerank(query, texts, self.top_k if top_k is None else top_k)
        return {"documents": [replace(documents[hit.index or 0], score=hit.score) for hit in hits]}
