import asyncio
import os

from churim import Document, Pipeline

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"

QUERY, TEXTS = "환불 기간은?", ["오늘은 맑음", "환불은 7일 이내"]


def test_langchains_compressor_returns_scored_copies(reranker):
    from langchain_core.documents import Document as Theirs

    from churim.integrations.langchain import ChurimCompressor

    documents = [Theirs(text, metadata={"n": n}) for n, text in enumerate(TEXTS)]
    [best] = ChurimCompressor(reranker=reranker, top_n=1).compress_documents(documents, QUERY)
    assert best.metadata == {"n": 1, "relevance_score": reranker.rerank(QUERY, TEXTS)[0].score}
    assert documents[1].metadata == {"n": 1}


def test_langchains_retriever_takes_groups_with_each_call(index):
    from churim.integrations.langchain import ChurimRetriever

    index.add([Document("pay", "leave pay", allow=["hr"]), Document("open", "leave days")])
    retriever = ChurimRetriever(pipeline=Pipeline(index, None))
    chain, as_hr = retriever | len, {"configurable": {"groups": ["hr"]}}
    assert len(retriever.invoke("leave", groups=["hr"])) == 2
    assert chain.batch(["leave"] * 3, [as_hr, {}, as_hr]) == [2, 1, 2]
    assert asyncio.run(chain.ainvoke("leave", as_hr)) == 2
    assert [item.metadata["source"] for item in retriever.invoke("leave")] == ["open"]


def test_llamaindexs_postprocessor(reranker):
    from llama_index.core.schema import NodeWithScore, TextNode

    from churim.integrations.llamaindex import ChurimRerank

    nodes = [NodeWithScore(node=TextNode(text=text), score=9) for text in TEXTS]
    [best] = ChurimRerank(reranker, top_n=1).postprocess_nodes(nodes, query_str=QUERY)
    assert (best.node, best.score, nodes[1].score) == (nodes[1].node, reranker.rerank(QUERY, TEXTS)[0].score, 9)
    assert ChurimRerank(reranker).postprocess_nodes([], query_str=QUERY) == []


def test_haystacks_component_in_a_saved_pipeline(reranker):
    import haystack

    from churim.integrations.haystack import ChurimRanker

    pipeline = haystack.Pipeline()
    pipeline.add_component("ranker", ChurimRanker(top_k=1))
    loaded = haystack.Pipeline.loads(pipeline.dumps(), allowed_modules=["churim.*"])
    documents = [haystack.Document(content=text) for text in TEXTS]
    [best] = loaded.run({"query": QUERY, "documents": documents})["ranker"]["documents"]
    assert (best.id, best.score, documents[1].score) == (documents[1].id, reranker.rerank(QUERY, TEXTS)[0].score, None)
