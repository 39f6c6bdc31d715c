import subprocess
import sys

import pytest
from conftest import EXAMPLES, churim, ids
from engines import s3

from churim import ChurimError, Document, Index, Pipeline

WRITER = """
import sys
from churim import Document, Index
index = Index("s3://docs/shared", embedder=None)
for number in range(10):
    index.add([Document(f"{sys.argv[1]}{number}", "leave"), Document("both", f"leave {sys.argv[1]}")])
"""


@pytest.fixture
def store(monkeypatch):
    with s3() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def test_two_writers_lose_nothing(store):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    held = Index("s3://docs/shared").info()
    assert (held["documents"], held["passages"]) == (21, 21)


def test_a_withdrawn_permission_holds_on_every_readers_next_query(store):
    (writer := Index("s3://docs/a", embedder=None)).add([Document("pay", "leave pay", allow=["hr"])])
    readers = [Pipeline(Index("s3://docs/a"), None) for _ in range(2)]
    assert [ids(reader.search("leave", groups=["hr"]).hits) for reader in readers] == [["pay"]] * 2
    writer.add([Document("pay", "leave pay", allow=["board"])])
    assert [reader.search("leave", groups=["hr"]).hits for reader in readers] == [[], []]


def test_the_commands_and_an_outage(store):
    assert churim("index", EXAMPLES / "manuals", "--index", "s3://docs/m", "--json")["written"] > 10
    pipeline = Pipeline(Index("s3://docs/m"), None)
    assert ids(pipeline.search("XR200 factory reset", 1).hits) == ["router_XR-200.md"]
    assert "s3://absent/m" in churim("info", "--index", "s3://absent/m", status=2)
    store.process.kill()
    with pytest.raises(ChurimError, match="s3://docs/m cannot be used"):
        pipeline.search("XR200 factory reset")
    assert "cannot be used" in churim("search", "reset", "--index", "s3://docs/m", status=2)
