"""LangChain: a document compressor and a retriever."""

from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, Field

from churim.core.errors import needs_extra
from churim.pipeline import Pipeline
from churim.rerank.reranker import Reranker

with needs_extra("langchain", "This adapter"):
    from langchain_core.documents import BaseDocumentCompressor, Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.runnables.config import run_in_executor

_PER_CALL = ("groups", "as_of", "where")


class ChurimCompressor(BaseDocumentCompressor):
    """Returns copies of the best `top_n`, with `metadata["relevance_score"]`."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    reranker: Reranker = Field(default_factory=Reranker)
    top_n: int | None = 5

    def compress_documents(self, documents: Sequence[Document], query: str, callbacks: Any = None) -> list[Document]:
        hits = self.reranker.rerank(query, [document.page_content for document in documents], self.top_n)
        scored = ((documents[hit.index or 0], {"relevance_score": hit.score}) for hit in hits)
        return [own.model_copy(update={"metadata": own.metadata | score}, deep=True) for own, score in scored]


class ChurimRetriever(BaseRetriever):
    """Chains are shared between users, so `groups`, `as_of` and `where` come with each call.

    Give them as keywords of `invoke`, or inside a chain as `config={"configurable": {"groups": [...]}}`.
    """

    pipeline: Pipeline
    top_k: int | None = None

    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return super().invoke(input, config, **_asker(config) | kwargs)

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return await run_in_executor(config, self.invoke, input, config, **kwargs)

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **kwargs: Any) -> list[Document]:
        asker: dict[str, Any] = {name: kwargs.get(name) for name in _PER_CALL}
        hits = self.pipeline.search(query, self.top_k, **asker).hits
        return [
            Document(
                hit.text,
                id=f"{hit.id}@{hit.start}",
                metadata={
                    **hit.metadata,
                    "source": hit.id,
                    "title": hit.title,
                    "page": hit.page,
                    "relevance_score": hit.score,
                },
            )
            for hit in hits
        ]


def _asker(config: RunnableConfig | None) -> dict[str, Any]:
    configurable = ensure_config(config).get("configurable", {})
    return {name: configurable[name] for name in _PER_CALL if name in configurable}
