import json
import os
import shutil

import pytest
from conftest import Scripted, churim
from playwright.sync_api import sync_playwright

from churim import PUBLIC, ChurimError, Document, Rule, Settings, sync
from churim.evaluation import Label, Question, evaluate

MARKUP = "</template><img src=x onerror='window.ran=1'><script>window.ran=1</script>"


@pytest.fixture
def result(index):
    index.add(
        [
            Document(f"a{MARKUP}", f"leave {MARKUP}", title=MARKUP),
            Document("b", "leave requests"),
            Document("pay", "leave pays 9,999", title="Secret bands", allow=["hr"]),
        ]
    )
    questions = [
        Question("1", f"leave {MARKUP}", (Label("b"),), tags=(MARKUP,)),
        Question("2", "a leave question", (Label("pay", quote="pays 9,999"),), groups=("hr",)),
        Question("3", "zebra", (Label("pay"),)),
    ]
    return evaluate(questions, index, reranker=Scripted({"pay": -9}), top_k=2)


def test_restricted_text_is_left_out_unless_asked(result, tmp_path):
    for show in (False, True):
        result.write_report(tmp_path / "report.html", show_restricted=show)
        page = (tmp_path / "report.html").read_text()
        assert ("9,999" in page, "Secret bands" in page) == (show, show)


def test_a_restricted_documents_sections_and_headers_are_left_out(index, tmp_path):
    (tmp_path / "files").mkdir()
    table = "| Grade | Ceiling |\n|---|---|\n| Nurse | 9,999 |\n| Clerk | 7,777 |\n"
    (tmp_path / "files" / "pay.md").write_text(f"# Bands\n\n## Layoff plan\n\n{table}")
    sync(index, tmp_path / "files", rules=[Rule("", allow=["hr"])])
    result = evaluate([Question("1", "pay", (Label("pay.md", quote="layoff plan"),))], index, groups=["hr"])
    assert result.outcomes[0].in_pool
    for show in (False, True):
        result.write_report(tmp_path / "report.html", show_restricted=show)
        page = (tmp_path / "report.html").read_text()
        assert [word in page for word in ("Bands", "Layoff", "Ceiling", "9,999")] == [show] * 4


@pytest.mark.parametrize("inject", [False, True])
@pytest.mark.parametrize(("in_index", "in_run"), [(None, ["hr"]), (PUBLIC, ["hr"]), (["hr"], None), (["hr"], "public")])
def test_text_is_left_out_if_the_run_or_the_index_restricts_it(index, tmp_path, in_index, in_run, inject):
    index.add([Document("pay", "leave pays 9,999", title="Secret bands", allow=in_index), Document("b", "open text")])
    lines = [
        {"query_id": "1", "candidates": [{"id": "pay", "allow": in_run}]},
        {"query_id": "2", "candidates": ["pay"]},
        {"query_id": "3", "candidates": ["b"]},
    ]
    (tmp_path / "run.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    questions = [Question(number, "leave", (Label("pay"),), groups=("hr", "public")) for number in "123"]
    result = evaluate(questions, index, run=tmp_path / "run.jsonl", reranker=Scripted({}), inject_positives=inject)
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("9,999" in page, "Secret bands" in page, "open text" in page) == (False, False, True)


@pytest.fixture
def inputs(index, tmp_path):
    """Every kind of file that an evaluation reads."""
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents" / "leave.md").write_text("Unused leave is carried over.")
    (tmp_path / "documents" / "pay.md").write_text("Pay day is the 25th.")
    sync(index, tmp_path / "documents")
    (tmp_path / "questions.csv").write_text("question,answer_ids\nleave,leave.md\n")
    (tmp_path / "run.trec").write_text("1 Q0 leave.md 1 1 tag\n")
    Settings(rerank=False).save(tmp_path / "settings.json")
    in_the_index = next(path for path in index.folder.rglob("*") if path.is_file())
    names = ("questions.csv", "run.trec", "settings.json", "documents/leave.md")
    return [*(tmp_path / name for name in names), in_the_index]


def test_no_output_overwrites_an_input_under_any_name(index, inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("CHURIM_SETTINGS", str(tmp_path / "settings.json"))
    result = evaluate(tmp_path / "questions.csv", index, run=tmp_path / "run.trec")
    for number, path in enumerate(inputs):
        content = path.read_bytes()
        (tmp_path / f"soft{number}").symlink_to(path)
        os.link(path, tmp_path / f"hard{number}")
        for name in (path, tmp_path / f"soft{number}", tmp_path / f"hard{number}"):
            for write in (result.export, result.write_run, result.write_report):
                with pytest.raises(ChurimError, match="would overwrite an input"):
                    write(name)
        assert path.read_bytes() == content

    result.export(tmp_path / "out")
    result.export(tmp_path / "out")
    with pytest.raises(ChurimError, match="both the export and the report"):
        result.write_report(tmp_path / "out")


def test_the_commands_refuse_such_outputs_before_they_run(index, inputs, tmp_path):
    given = tmp_path / "questions.csv", "--index", index.location, "--settings", tmp_path / "settings.json"
    assert "would overwrite" in churim("eval", *given, "--export", tmp_path / "settings.json", status=2)
    assert "both the" in churim("tune", *given, "--save", tmp_path / "out", "--report", tmp_path / "out", status=2)
    assert "at least 10" in churim("tune", *given, "--save", tmp_path / "settings.json", status=2)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_in_a_browser(result, tmp_path):
    result.write_report(tmp_path / "report.html")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "report.html").as_uri())
        questions = page.locator("#questions td button")
        assert page.locator("svg").count() == 2
        assert "2 of 3" in page.locator(".funnel").inner_text()

        page.get_by_role("button", name="Final rank").click()
        assert questions.all_inner_texts() == [f"leave {MARKUP}", "a leave question", "zebra"]
        page.get_by_role("button", name="Final rank").click()
        assert questions.first.inner_text() == "zebra"

        questions.last.press("Enter")
        detail = page.locator(".detail:visible").inner_text()
        assert "Final context" in detail
        assert f"leave {MARKUP}" in detail
        assert (page.evaluate("window.ran"), errors, len(requests)) == (None, [], 1)
