import os
import signal
from concurrent.futures import ThreadPoolExecutor

import cohere
import numpy as np
import psutil
import pytest
from conftest import EXAMPLES, churim
from engines import ray_cluster, s3
from servers import eventually, free_port, serving

from churim import Document, Index


@pytest.fixture(scope="module")
def cluster(reranker):
    with s3() as store, ray_cluster(**store.environment) as started:
        yield started


def replicas():
    return [process for process in psutil.Process().children(True) if "ServeReplica" in " ".join(process.cmdline()[:1])]


def test_embedding_on_the_cluster_gives_the_same_vectors(cluster, manuals, tmp_path):
    address, environment = cluster
    churim("index", EXAMPLES / "manuals", "--index", tmp_path, "--ray", address, **environment)
    rows = (index.snapshot().rows("problem IS NULL", ["key", "vector"]) for index in (manuals, Index(tmp_path)))
    here, there = ([row["vector"] for row in sorted(found, key=lambda row: row["key"])] for found in rows)
    np.testing.assert_array_equal(here, there)


def test_replicas_share_an_index_and_outlive_a_kill(cluster, tmp_path, monkeypatch):
    address, environment = cluster
    for name in filter(lambda variable: variable.startswith("AWS"), environment):
        monkeypatch.setenv(name, environment[name])
    (index := Index("s3://docs/served", embedder=None)).add([Document("pay", "leave pay", allow=["hr"])])
    (keys := tmp_path / "keys").write_text("- {key: hr, groups: [hr]}")
    options = ["--ray", address, "--replicas", 2, "--index", index.location, "--keys", keys]
    with serving(*options, port=free_port(), **environment) as server, ThreadPoolExecutor(4) as threads:

        def search(_):
            reply = server.client.post("/search", json={"query": "leave"}, headers={"authorization": "Bearer hr"})
            return len(reply.json()["hits"])

        assert server.client.post("/search", json={"query": "leave"}).status_code == 401
        assert "Inspect a search" in server.client.get("/").text
        assert set(threads.map(search, range(20))) == {1}
        index.add([Document("pay", "leave pay", allow=[])])
        assert set(threads.map(search, range(20))) == {0}

        client, texts = (
            cohere.ClientV2("hr", base_url=server.url),
            ["오늘은 맑음", "환불은 7일 이내", *map(str, range(8))],
        )
        calls = [threads.submit(client.rerank, model="m", query="환불 기간은?", documents=texts) for _ in range(100)]
        calls[10].result()
        victim, _ = replicas()
        os.kill(victim.pid, signal.SIGKILL)
        assert [call.result().results[0].index for call in calls] == [1] * 100
        eventually(lambda: len(set(replicas()) - {victim}) == 2)
    eventually(lambda: not replicas())
