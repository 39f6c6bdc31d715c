import json
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from conftest import Scripted, churim
from playwright.sync_api import expect, sync_playwright
from servers import Stuck, chatting, eventually, hosting, serving

from churim import Document, Settings
from churim.server.keys import read_keys

MARKUP = "</li><img src=x onerror='window.ran=1'><script>window.ran=1</script>"
KEYS = """
- {key: staff, groups: [staff]}
- {key: hr, groups: hr}
- {key: seoul, groups: [hr], where: {site: seoul}}
- {key: gateway, gateway: true}
- {key: admin, admin: true}
"""


@pytest.fixture
def filled(index):
    index.add(
        [
            Document("open", "leave requests are open", metadata={"site": "seoul"}),
            Document(f"a{MARKUP}", f"leave {MARKUP}", title=MARKUP, metadata={"site": "busan"}),
            Document("SECRET-id", "leave SECRET text", "SECRET title", {"site": "SECRET"}, ["hr"], series="pay"),
            Document("old", "leave as it was", valid_until=date(2020, 1, 1)),
        ]
    )
    return index


@pytest.fixture
def keys(tmp_path):
    (tmp_path / "keys.yaml").write_text(KEYS)
    return tmp_path / "keys.yaml"


@pytest.fixture
def client(filled, keys, tmp_path):
    scorer = Scripted({"open": 3, "SECRET-id": 30}, -3)
    with hosting(scorer, index=filled.location, keys=read_keys(keys), log=str(tmp_path / "log")) as client:
        yield client


def call(client, key, path="/search", **body):
    return client.post(path, json=body, headers={"authorization": f"bearer {key}"})


def found(client, key, **body):
    return [hit["id"][:6] for hit in call(client, key, query="leave", **body).json()["hits"]]


def test_groups_and_filters_come_from_the_key(client):
    assert found(client, "staff") == ["open", "a</li>"]
    assert found(client, "hr") == ["SECRET", "open", "a</li>"]
    assert found(client, "seoul") == found(client, "seoul", where={"site": ["seoul", "SECRET"]}) == ["open"]
    assert found(client, "seoul", where={"site": "SECRET"}) == []
    assert found(client, "gateway", groups=["hr"], top_k=1) == ["SECRET"]
    assert "old" in found(client, "gateway", as_of="2019-01-01")
    for claim in ({"groups": ["hr"]}, {"as_of": "2019-01-01"}):
        assert [call(client, key, query="leave", **claim).status_code for key in ("staff", "admin")] == [403, 403]
    assert call(client, "wrong", query="leave").status_code == client.post("/rerank").status_code == 401
    assert "wehre" in call(client, "staff", query="leave", wehre={}).json()["message"]


def test_nothing_shows_a_forbidden_document(client, tmp_path):
    replies = [call(client, "staff", path, query="leave", trace=True) for path in ("/search", "/inspect", "/retrieval")]
    assert [reply.status_code for reply in replies] == [200] * 3
    assert len(replies[0].json()["trace"]["candidates"]) == 2
    tie = call(client, "admin", "/documents", documents=[{"id": "new", "text": "leave", "series": "pay"}])
    assert tie.status_code == 409
    log = (tmp_path / "log").read_text()
    assert json.loads(log.splitlines()[0])["request_id"] == replies[0].json()["request_id"]
    assert "SECRET" not in log + "".join(
        reply.text for reply in [*replies, tie, client.get("/metrics"), client.get("/")]
    )


def test_only_an_administrator_writes(client):
    new = {"documents": [{"id": "hr/새 문서.md", "text": "leave anew", "allow": ["staff"]}]}
    assert [call(client, key, "/documents", **new).status_code for key in ("hr", "gateway", "admin")] == [403, 403, 200]
    assert ("hr/새 문" in found(client, "staff"), "hr/새 문" in found(client, "hr")) == (True, False)
    for key, status, left in (("staff", 403, 3), ("admin", 204, 2), ("admin", 204, 2)):
        assert client.delete("/documents/hr/새 문서.md", headers={"authorization": key}).status_code == status
        assert len(found(client, "staff")) == left


def test_without_keys_it_reads_public_documents_and_writes_nothing(filled):
    with hosting(index=filled.location) as client:
        assert sorted(found(client, "any")) == ["a</li>", "open"]
        assert call(client, "any", query="leave", groups=["hr"]).status_code == 403
        assert call(client, "any", "/documents", documents=[]).status_code == 403
        assert client.delete("/documents/open").status_code == 403


def test_difys_external_knowledge(client):
    def records(threshold=0, **more):
        setting = {"top_k": 5, "score_threshold": threshold}
        reply = call(client, "staff", "/retrieval", knowledge_id="k", query="leave", retrieval_setting=setting, **more)
        return reply.json().get("records", reply.status_code)

    [record] = records(0.5)
    assert record == {
        "content": "leave requests are open",
        "score": pytest.approx(0.9, abs=0.1),
        "title": "open",
        "metadata": {"site": "seoul", "document_id": "open"},
    }
    condition = {"name": ["site"], "comparison_operator": "is", "value": "busan"}
    assert [record["title"] for record in records(metadata_condition={"conditions": [condition]})] == [MARKUP]
    assert records(metadata_condition={"conditions": [condition | {"comparison_operator": "is not"}]}) == 422
    assert client.post("/retrieval", headers={"authorization": "Bearer staff"}).json() == {"records": []}


def test_answers_over_http(filled):
    with (
        chatting(lambda _: ["They are ", "open [1]."]) as llm,
        hosting(Scripted({"open": 3}), Settings(**llm.options), index=filled.location) as client,
    ):
        whole = call(client, "any", "/ask", query="leave").json()
        assert (whole["answer"], [cited["id"] for cited in whole["citations"]]) == ("They are open [1].", ["open"])
        lines = call(client, "any", "/ask", query="leave", stream=True).text.split("\n")
        assert lines[::3] == ["event: text", "event: text", "event: done", ""]
        assert json.loads(lines[7].removeprefix("data: "))["citations"] == whole["citations"]
        assert "SECRET" not in str([request.body for request in llm.seen])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {key: a, group: hr}", "entry 1: group"),
        ("- {key: hidden-key}\n- {key: hidden-key}", "entry 2"),
        ("- {key: hidden-key, admin: true, where: {a: b}}", "could not confine"),
        ("[]", "must be a list"),
        ("- {key: hidden-key", "not YAML"),
    ],
)
def test_a_faulty_key_file_stops_the_start_and_shows_no_key(tmp_path, text, message):
    (tmp_path / "keys").write_text(text)
    output = churim("serve", "--keys", tmp_path / "keys", status=2)
    assert message in output
    assert "hidden-key" not in output


def test_the_schema_tells_the_truth(filled, keys, tmp_path):
    config = {"index": filled.location, "keys": read_keys(keys)}
    with chatting(lambda _: ["[1]"]) as llm, hosting(Scripted({}), Settings(**llm.options), **config) as client:
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json"]
        command += ["-H", "Authorization: Bearer admin", "--checks", f"{checks},ignored_auth", "--seed", "0"]
        command += ["--max-examples", "20", "--phases", "fuzzing", "--suppress-health-check", "all"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_inspection_page_by_keyboard(filled, keys):
    options = "--index", filled.location, "--keys", keys, "--no-auto-cut"
    with serving(*options) as server, sync_playwright() as playwright:
        page, asked = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(server.url)
        page.get_by_label("API key").fill("staff")
        page.get_by_label("Question").focus()
        page.keyboard.type("leave requests\n")
        candidates, context = page.locator(".candidates").nth(0), page.locator(".candidates").nth(1)
        expect(context.locator("li")).to_have_count(2, timeout=30_000)
        expect(context).to_contain_text(MARKUP)
        expect(context.locator("mark").first).to_have_text("leave requests are open")
        expect(page.locator(".stages")).to_contain_text("rerank")
        for key in ("Tab", "Tab", "Tab", "1", "Tab"):
            page.keyboard.press(key)
        expect(context.locator("li")).to_have_count(1, timeout=30_000)
        expect(candidates).to_contain_text("below the top k")
        assert page.evaluate("window.ran") is None
        assert all(url.startswith(server.url) for url in asked)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_inspection_page_drops_restricted_text_with_its_key(filled, keys):
    scorer = Stuck()
    with hosting(scorer, index=filled.location, keys=read_keys(keys)) as client, sync_playwright() as playwright:
        assert client.get("/").headers["cache-control"] == "no-store"
        with_cache = ["--disable-back-forward-cache"]  # Playwright turns off the cache that users' browsers have
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), ignore_default_args=with_cache)
        page = browser.new_page()
        page.goto(str(client.base_url))
        key = page.get_by_label("API key")

        def search():
            key.fill("hr")
            page.get_by_label("Question").fill("leave")
            page.get_by_role("button", name="Search").click()

        def leave_and_go_back():
            page.goto(f"{client.base_url}/health")
            page.go_back(wait_until="commit")
            expect(key).to_have_value("")

        def be_kept_for_back():  # as a browser does that keeps even a no-store page
            page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
            expect(key).to_have_value("")

        search()
        eventually(lambda: scorer.waiting)
        key.fill("staff")
        eventually(lambda: scorer.dropped)  # the reply that was on its way can no longer arrive
        scorer.release.set()

        for leave in (lambda: key.press("x"), key.clear, be_kept_for_back, leave_and_go_back):
            search()
            expect(page.locator("#result")).to_contain_text("SECRET text", timeout=30_000)
            leave()
            assert "SECRET" not in page.content()
