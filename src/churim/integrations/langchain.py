"""LangChain: a document compressor and a retriever."""

from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, Field

from churim.core.errors import needs_extra
from churim.core.places import in_place
from churim.core.records import Hit
from churim.pipeline import Pipeline
from churim.rerank.reranker import Reranker

with needs_extra("langchain", "This adapter"):
    from langchain_core.documents import BaseDocumentCompressor, Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.runnables.config import run_in_executor

_PER_CALL = ("groups", "as_of", "where")


class ChurimCompressor(BaseDocumentCompressor):
    """Reranks LangChain documents.

    Attributes:
        reranker: Default: `Reranker()`.
        top_n: The most documents to return. `None` returns all.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    reranker: Reranker = Field(default_factory=Reranker)
    top_n: int | None = 5

    def compress_documents(self, documents: Sequence[Document], query: str, callbacks: Any = None) -> list[Document]:
        """Returns copies of the best documents, each with `metadata["relevance_score"]`.

        Args:
            documents: The candidates.
            query: The question.
            callbacks: LangChain passes them. There is nothing to report to them.
        """
        best = []
        for hit in self.reranker.rerank(query, [document.page_content for document in documents], self.top_n):
            document = documents[hit.index or 0].model_copy(deep=True)
            document.metadata["relevance_score"] = hit.score
            best.append(document)
        return best


class ChurimRetriever(BaseRetriever):
    """Searches a pipeline. Chains are shared between users, so `groups`, `as_of` and `where` come with each call.

    Attributes:
        pipeline: What is searched.
        top_k: The most documents to return. Default: the pipeline's.
    """

    pipeline: Pipeline
    top_k: int | None = None

    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        """Returns the context for a question.

        Args:
            input: The question.
            config: Inside a chain, it says who asks: `{"configurable": {"groups": [...]}}`.
            kwargs: `groups`, `as_of` and `where`, which win over the config's, and LangChain's own keywords.
        """
        configurable = ensure_config(config).get("configurable", {})
        configured = {name: configurable[name] for name in _PER_CALL if name in configurable}
        return super().invoke(input, config, **(configured | kwargs))

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        """Runs `invoke` on another thread.

        Args:
            input: The question.
            config: As for `invoke`.
            kwargs: As for `invoke`.
        """
        return await run_in_executor(config, self.invoke, input, config, **kwargs)

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **kwargs: Any) -> list[Document]:
        asker: dict[str, Any] = {name: kwargs.get(name) for name in _PER_CALL}
        return [_as_document(hit) for hit in self.pipeline.search(query, self.top_k, **asker).hits]


def _as_document(hit: Hit) -> Document:
    """A chain shows its LLM `page_content` alone, so that holds the passage's place too."""
    metadata = {**hit.metadata, "source": hit.id, "title": hit.title, "page": hit.page, "relevance_score": hit.score}
    place = {"section": list(hit.section), "header": hit.header, "text": hit.text}
    return Document(in_place(hit), id=f"{hit.id}@{hit.start}", metadata=metadata | place)
