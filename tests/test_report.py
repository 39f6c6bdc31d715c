import shutil

import pytest
from conftest import Scripted
from playwright.sync_api import sync_playwright

from churim import Document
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
        Question("3", "zebra", (Label("b"),)),
    ]
    return evaluate(questions, index, reranker=Scripted({"pay": -9}), top_k=2)


def test_restricted_text_is_left_out_unless_asked(result, tmp_path):
    for show in (False, True):
        result.write_report(tmp_path / "report.html", show_restricted=show)
        page = (tmp_path / "report.html").read_text()
        assert ("9,999" in page, "Secret bands" in page) == (show, show)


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
