"""Real and scripted servers on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryFile
from types import SimpleNamespace

import httpx
from conftest import Scripted

from churim import Judgement, Reranker, Settings
from churim.server import ServerConfig, create_app
from churim.server.running import http_server


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


def answers(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url).is_success


@contextmanager
def running(*command, **environment):
    """A process, with a function that reads what it has printed."""
    with TemporaryFile("ab+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment)

        def output():
            return os.pread(log.fileno(), 1 << 24, 0).decode(errors="replace")

        def wait_for(condition, seconds=180):
            found = eventually(lambda: process.poll() is not None or condition(), seconds)
            assert process.poll() is None, output()
            return found

        try:
            yield SimpleNamespace(process=process, output=output, wait_for=wait_for)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()


@contextmanager
def serving(*arguments, port=0, **environment):
    """`churim serve`."""
    with running(sys.executable, "-m", "churim", "serve", "--port", port, *arguments, **environment) as server:
        server.url = server.wait_for(lambda: re.search(r"Serving at (\S+)", server.output()))[1]
        with httpx.Client(base_url=server.url, timeout=120) as server.client:
            yield server


@contextmanager
def hosting(scorer=None, settings=None, **config):
    """The same application in this process, so that a test can give it a scorer that misbehaves."""
    app = create_app(ServerConfig((settings or Settings()).with_changes(rerank=False), **config))
    services = app.state.services
    if scorer:
        services.reranker = Reranker(scorer)
    if scorer and services.pipeline:
        services.pipeline.reranker, services.pipeline.settings = (
            scorer,
            services.pipeline.settings.with_changes(rerank=True),
        )
    server = http_server(app, services.config.client_timeout)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def queued(client):
    """The tokens of the requests that a server has admitted."""
    return float(client.get("/metrics").text.split("\nchurim_queue_tokens ")[1].split()[0])


class Stuck(Scripted):
    """A scorer that works until it is released, or its client goes."""

    def __init__(self):
        super().__init__({})
        self.release = threading.Event()
        self.waiting = []
        self.dropped = 0

    def score(self, query, candidates, deadline=None, cancel=None):
        self.waiting.append(query)
        eventually(lambda: cancel.is_set() or self.release.is_set())
        self.dropped += cancel.is_set()
        return [Judgement(0)] * len(candidates)


@contextmanager
def scripted(reply):
    """`reply(body)` gives a status, a JSON value, or a list of server-sent events in which `None` breaks the line."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            seen.append(SimpleNamespace(body=body, headers=self.headers))
            given = reply(body)
            status, kind, data = 200, "application/json", json.dumps(given)
            if isinstance(given, int):
                status, data = given, json.dumps({"error": {"message": "scripted"}})
            elif body.get("stream"):
                kind, data = "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in given if event)
            with suppress(OSError):
                self.send_response(status)
                self.send_header("content-type", kind)
                self.send_header("content-length", len(data) + (isinstance(given, list) and None in given))
                self.end_headers()
                self.wfile.write(data.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", seen=seen)
        finally:
            server.shutdown()


@contextmanager
def chatting(say):
    """A chat endpoint. `say(passages)` gives the reply's text or a status; for a stream, its pieces."""

    def reply(body):
        lines = body["messages"][-1]["content"].splitlines()
        said = say([json.loads(line) for line in lines if line.startswith("{")])
        if isinstance(said, int):
            return said
        if not body.get("stream"):
            return {"choices": [{"message": {"content": said}}], "usage": {"total_tokens": 10}}
        pieces = [piece and {"choices": [{"delta": {"content": piece}}]} for piece in said]
        end = [{"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"total_tokens": 10}}]
        return pieces if None in pieces else pieces + end

    with scripted(reply) as server:
        server.options = {"llm_url": server.url, "llm_model": "scripted"}
        server.arguments = ["--llm-url", server.url, "--llm-model", "scripted"]
        yield server
