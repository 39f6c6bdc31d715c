"""LlamaIndex: a node postprocessor."""

from typing import Any

from pydantic import PrivateAttr

from churim.core.errors import InputError, needs_extra
from churim.rerank.reranker import Reranker

with needs_extra("llamaindex", "This adapter"):
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle


class ChurimRerank(BaseNodePostprocessor):  # type: ignore[misc]
    """Reranks LlamaIndex nodes.

    Attributes:
        top_n: The most nodes to return. `None` returns all.
    """

    top_n: int | None = 5
    _reranker: Reranker = PrivateAttr()

    def __init__(self, reranker: Reranker | None = None, **fields: Any) -> None:
        """Loads the default reranker, unless one is given.

        Args:
            reranker: The reranker.
            fields: `top_n`, and the fields of LlamaIndex's own postprocessors.
        """
        super().__init__(**fields)
        self._reranker = reranker or Reranker()

    @classmethod
    def class_name(cls) -> str:
        """Returns the name that LlamaIndex saves it under."""
        return "ChurimRerank"

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None
    ) -> list[NodeWithScore]:
        if query_bundle is None:
            raise InputError("Reranking needs the query.")
        texts = [scored.node.get_content(MetadataMode.EMBED) for scored in nodes]
        hits = self._reranker.rerank(query_bundle.query_str, texts, self.top_n)
        return [NodeWithScore(node=nodes[hit.index or 0].node, score=hit.score) for hit in hits]
