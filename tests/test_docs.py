import re
from pathlib import Path

import pytest
from conftest import EXAMPLES
from servers import chatting

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
BLOCKS = {
    f"{page.name}-{number}": code
    for page in sorted(PAGES)
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("name", BLOCKS)
def test_python_examples_run(name, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HAYSTACK_TELEMETRY_ENABLED", "False")
    with chatting(lambda _: ["Yes [1]."]) as llm:
        exec(BLOCKS[name].replace("http://localhost:11434/v1", llm.url), {})


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
