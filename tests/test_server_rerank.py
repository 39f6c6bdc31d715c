import json
import signal
from concurrent.futures import ThreadPoolExecutor

import cohere
import httpx
import pytest
import voyageai
from conftest import Scripted, churim
from servers import Stuck, eventually, hosting, queued, scripted, serving

from churim import ChurimError, Reranker

QUERY, TEXTS = "환불 기간은?", ["오늘은 맑음", "환불은 7일 이내", "오늘은 맑음", ""]
LONG = "이 문서는 분기마다 담당자가 검토합니다. " * 40


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


@pytest.fixture(scope="module")
def expected(reranker):
    return [(hit.index, hit.score) for hit in reranker.rerank(QUERY, TEXTS)]


def pairs(results):
    return [(result.index, result.relevance_score) for result in results]


def test_coheres_clients(server, expected):
    first = cohere.Client("any", base_url=server.url)
    records = [{"body": text, "n": str(place)} for place, text in enumerate(TEXTS)]
    reply = first.rerank(query=QUERY, documents=records, rank_fields=["body"], return_documents=True, top_n=100)
    assert pairs(reply.results) == expected
    assert (reply.results[0].document.text, reply.results[0].document.n) == (TEXTS[1], "1")
    second = cohere.ClientV2("any", base_url=server.url)
    reply = second.rerank(model="rerank-v3.5", query=QUERY, documents=TEXTS, top_n=2, max_tokens_per_doc=None)
    assert (pairs(reply.results), reply.meta.billed_units.search_units, len(reply.id)) == (expected[:2], 1, 32)
    with pytest.raises(cohere.UnprocessableEntityError, match="top_n"):
        second.rerank(model="any", query=QUERY, documents=TEXTS, top_n=-1)


def test_voyages_client(server, expected):
    reply = voyageai.Client("any", base_url=f"{server.url}/v1").rerank(QUERY, TEXTS, "rerank-2", top_k=3)
    assert (pairs(reply.results), reply.results[0].document) == (expected[:3], TEXTS[1])
    assert reply.total_tokens > 20


def test_the_dialect_of_text_embeddings_inference(server, expected, reranker):
    reply = server.client.post("/rerank", json={"query": QUERY, "texts": TEXTS, "return_text": True, "truncate": False})
    assert reply.json() == [{"index": n, "score": score, "text": TEXTS[n]} for n, score in expected]
    [raw] = server.client.post("/v2/rerank", json={"query": QUERY, "texts": TEXTS[1:2], "raw_scores": True}).json()
    assert raw == {"index": 0, "score": reranker.rerank(QUERY, TEXTS)[0].logit}
    assert list(server.client.get("/info").json()["model_type"]) == ["reranker"]
    assert 'churim_requests_total{route="/rerank",status="200"}' in server.client.get("/metrics").text


def test_nulls_unknown_fields_surrogates_and_long_lists(server):
    body = {
        "query": "회의\ud83d록",
        "documents": ["가\ud83d"] * 2048,
        "top_n": None,
        "new": 1,
        "return_documents": True,
    }
    reply = server.client.post("/v1/rerank", content=json.dumps(body), headers={"content-type": "application/json"})
    assert [result["index"] for result in reply.json()["results"]] == list(range(2048))
    assert reply.json()["data"][0]["document"] == "가\ufffd"


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ({"documents": ["a"]}, 422, "query"),
        ({"query": "q"}, 422, "documents"),
        ({"query": "q", "documents": ["a", 5]}, 422, "documents"),
        ({"query": "q", "documents": [{"body": "a"}]}, 422, "documents.0"),
        ({"query": "q", "texts": []}, 400, "texts"),
        ({"query": "q", "texts": ["a"] * 10_001}, 422, "texts"),
        ({"query": "q" * 20_001, "texts": ["a"]}, 422, "query"),
        ([], 422, "JSON object"),
    ],
)
def test_bad_input_names_its_field_in_every_clients_words(server, body, status, named):
    reply = server.client.post("/rerank", json=body)
    assert reply.status_code == status
    assert all(named in reply.json()[key] for key in ("message", "detail", "error"))


def test_a_body_past_the_limit_is_refused_even_without_a_length(server):
    chunks = (b" " * (1 << 20) for _ in range(65))
    assert (
        server.client.post("/rerank", content=chunks, headers={"content-type": "application/json"}).status_code == 413
    )


def test_other_sites_pages_cannot_read_from_loopback(server):
    assert server.client.get("/info", headers={"origin": "http://other.test"}).status_code == 403
    assert server.client.get("/info", headers={"host": "rebound.test:8000"}).status_code == 403
    assert server.client.get("/info", headers={"origin": server.url}).status_code == 200
    assert "--keys" in churim("serve", "--host", "0.0.0.0", status=2)


@pytest.mark.parametrize("form", ["{}/v1/rerank#any", "tei:{}/rerank"])
def test_a_server_is_a_remote_scorer(server, reranker, form):
    texts = [f"{TEXTS[number % 2]} {number}" for number in range(40)]
    here, there = reranker.rerank(QUERY, texts), Reranker(form.format(server.url)).rerank(QUERY, texts)
    assert [hit.index for hit in there] == [hit.index for hit in here]
    assert [hit.logit for hit in there] == pytest.approx([hit.logit for hit in here], abs=1e-4)
    assert there.calls == (2 if "tei" in form else 1)


def test_a_remote_scorer_retries_a_few_times_and_invents_nothing():
    replies = iter([429, {"results": [{"index": 0, "relevance_score": 0.5}]}, 503, 503, 503, 401, {"results": []}])
    with scripted(lambda _: next(replies)) as remote:
        reranker = Reranker(remote.url)
        assert reranker.rerank("q", ["a"])[0].score == pytest.approx(0.5)
        for message in ("503", "refused the key", "one score for each"):
            with pytest.raises(ChurimError, match=message):
                reranker.rerank("q", ["a"])
    assert len(remote.seen) == 7


def test_a_small_request_overtakes_a_large_one_which_sigterm_lets_finish():
    with serving("--effort", "full") as server, ThreadPoolExecutor() as threads:
        body = {"query": QUERY, "texts": [f"{number} {LONG}" for number in range(40)]}
        large = threads.submit(server.client.post, "/rerank", json=body)
        eventually(lambda: queued(server.client))
        assert server.client.post("/rerank", json={"query": QUERY, "texts": TEXTS}).status_code == 200
        assert not large.done()
        server.process.send_signal(signal.SIGTERM)
        assert len(large.result().json()) == 40
        server.process.wait(30)


def test_overload_gets_429_while_health_answers_and_abandoned_work_is_dropped():
    body = {"query": "q", "texts": ["a" * 20_000]}
    with hosting(scorer := Stuck(), queue_tokens=5000) as client, ThreadPoolExecutor() as threads:
        with pytest.raises(httpx.TimeoutException):
            client.post("/rerank", json=body, timeout=0.5)
        eventually(lambda: scorer.dropped and not queued(client))
        admitted = [threads.submit(client.post, "/rerank", json=body) for _ in range(2)]
        eventually(lambda: queued(client) == 4000)
        refused = client.post("/rerank", json=body)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert client.get("/health").json() == {"status": "ok"}
        scorer.release.set()
        assert [reply.result().status_code for reply in admitted] == [200, 200]


def test_a_scorer_that_fails_is_an_error_and_no_score():
    with hosting(Scripted({}, float("nan"))) as client:
        assert client.post("/rerank", json={"query": "q", "texts": ["a"]}).status_code == 424
