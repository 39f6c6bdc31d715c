"""Bursts, and clients that stall."""

import asyncio
import json
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from conftest import Scripted
from hypothesis import given
from hypothesis import strategies as st
from servers import Stuck, eventually, hosting, queued, serving

from churim.server import running
from churim.server.bodies import MAX_BODY_BYTES
from churim.server.errors import Refused
from churim.server.gate import BodyReader

ABSTRACT = "본 연구는 여러 공개 자료에서 검색 깊이가 재순위 품질에 미치는 영향을 살피고 그 결과를 보고한다. " * 28
SMALL = {"query": "q", "texts": ["a"]}
JSON = {"content-type": "application/json"}


def headers(length):
    lines = ["POST /rerank HTTP/1.1", "Host: localhost", "Content-Type: application/json", f"Content-Length: {length}"]
    return "\r\n".join([*lines, "", ""]).encode()


def large_echo():
    """A request whose reply is larger than the system's socket buffers."""
    body = json.dumps({"query": "q", "documents": [{"text": "a", "other": "x" * 8_000_000}], "return_documents": True})
    return headers(len(body)) + body.encode()


@pytest.fixture
def connect():
    with ExitStack() as connections:

        def connect(client, sent=b""):
            connection = connections.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            connection.settimeout(60)
            connection.connect((client.base_url.host, client.base_url.port))
            connection.sendall(sent)
            return connection

        yield connect


def read_until_closed(connection):
    received = bytearray()
    with suppress(ConnectionResetError):
        while part := connection.recv(1 << 20):
            received += part
    return received


def is_readable(connection, seconds=0):
    return bool(select.select([connection], [], [], seconds)[0])


@pytest.mark.parametrize("escaped", [True, False])
def test_eight_requests_of_fifty_korean_abstracts_are_all_answered_on_one_core(escaped, monkeypatch):
    monkeypatch.setattr("churim.server.queue.thread_count", lambda: 1)
    documents = [f"{number} {ABSTRACT}" for number in range(50)]
    body = json.dumps({"query": "검색 깊이", "documents": documents}, ensure_ascii=escaped)
    with hosting(scorer := Stuck()) as client, ThreadPoolExecutor(8) as threads:
        replies = [threads.submit(client.post, "/v2/rerank", content=body, headers=JSON) for _ in range(8)]
        eventually(lambda: len(scorer.waiting) == 8 or any(reply.done() for reply in replies))
        load = queued(client)
        scorer.release.set()
        assert [reply.result().status_code for reply in replies] == [200] * 8
    assert load == pytest.approx(8 * 50 * 0.57 * len(ABSTRACT), rel=0.1)


def test_a_client_is_cut_off_wherever_it_stalls(connect):
    with hosting(Scripted({}), client_timeout=1) as client:
        not_reading = connect(client, large_echo())
        assert is_readable(not_reading, 60)
        silent = connect(client)
        in_headers = connect(client, headers(100)[:30])
        in_body = connect(client, headers(100) + b"{")
        trickling = [connect(client, b"GET /"), connect(client, headers(1_000_000))]
        for _ in range(600):
            trickling = [connection for connection in trickling if not is_readable(connection, 0.05)]
            for connection in trickling:
                with suppress(ConnectionError):
                    connection.sendall(b"a")
        assert trickling == []
        assert read_until_closed(silent) == read_until_closed(in_headers) == b""
        assert read_until_closed(in_body).startswith(b"HTTP/1.1 408")
        assert read_until_closed(connect(client)) == b""  # by now the first client's time has run out too
        assert len(read_until_closed(not_reading)) < 8_000_000


def test_the_servers_own_work_does_not_count_against_the_client(connect):
    with hosting(scorer := Stuck(), client_timeout=1) as client, ThreadPoolExecutor() as threads:
        reply = threads.submit(client.post, "/rerank", json=SMALL)
        eventually(lambda: scorer.waiting)
        assert read_until_closed(connect(client)) == b""
        scorer.release.set()
        assert reply.result().status_code == 200


def test_stalled_uploads_keep_nobody_out(connect):
    with hosting(Scripted({})) as client:
        stalled = [connect(client, headers(MAX_BODY_BYTES) + b" " * (MAX_BODY_BYTES - 1)) for _ in range(5)]
        assert client.post("/rerank", json=SMALL).status_code == 200
        stalled[0].sendall(b" ")
        assert stalled[0].recv(100).startswith(b"HTTP/1.1 429")  # it was dropped to make room
        for connection in stalled:
            connection.close()


def test_unread_replies_are_dropped_when_they_fill_the_memory_for_them(connect, monkeypatch):
    monkeypatch.setattr(running, "MAX_HELD_BYTES", 1_000_000)
    with hosting(Scripted({}), client_timeout=600) as client:
        first = connect(client, large_echo())
        assert is_readable(first, 60)
        second = connect(client, large_echo().replace(b"Host:", b"Connection: close\r\nHost:", 1))
        assert read_until_closed(second).count(b"x") >= 8_000_000
        assert len(read_until_closed(first)) < 8_000_000


def test_no_client_can_put_off_sigterm(connect):
    with serving("--client-timeout", 2) as server:
        assert is_readable(connect(server.client, large_echo()), 60)
        connect(server.client, headers(100)[:30])
        connect(server.client, headers(100) + b"{")
        slow = connect(server.client, headers(MAX_BODY_BYTES))
        assert server.client.get("/health").is_success
        server.process.terminate()

        def has_stopped():
            with suppress(ConnectionError):
                slow.sendall(b" " * 4096)  # fast enough for a server that is not stopping
            return server.process.poll() is not None

        eventually(has_stopped)
        assert "Traceback" not in server.output()


@given(st.lists(st.tuples(st.integers(0, 4), st.binary(max_size=40), st.booleans()), max_size=30))
def test_bodies_come_whole_or_are_refused_and_their_memory_is_returned(parts):
    async def upload(reader, messages):
        with suppress(Refused):
            async with reader.read(messages.get) as receive:
                return (await receive())["body"]

    async def interleave():
        reader = BodyReader(timeout=60, capacity=100)
        queues = [asyncio.Queue() for _ in range(5)]
        uploads = [asyncio.create_task(upload(reader, messages)) for messages in queues]
        sent = [b""] * 5
        for client, part, more_body in parts:
            if not uploads[client].done():
                sent[client] += part
                queues[client].put_nowait({"type": "http.request", "body": part, "more_body": more_body})
                await asyncio.sleep(0)
        for messages in queues:
            messages.put_nowait({"type": "http.disconnect"})
        for received, expected in zip(await asyncio.gather(*uploads), sent, strict=True):
            assert received in (None, expected)
        for size, fits in ((100, True), (101, False)):
            messages = asyncio.Queue()
            messages.put_nowait({"type": "http.request", "body": b" " * size})
            assert (await upload(reader, messages) is not None) == fits

    asyncio.run(interleave())
