"""The manual's examples run as they are written."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import EXAMPLES, churim
from servers import chatting, serving

from churim import Pipeline
from churim.core.cache import cache_folder

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MANUAL = [page for page in PAGES if page.name.startswith("README") or page.parent.name == "docs"]
LLM_URL = "http://localhost:11434/v1"

# Every other shell command must run. `pytest -rs` lists the ones that these rules skip.
CANNOT_RUN_HERE = {
    r"^(pip|make|tar|export) |HF_HOME=": "installs or builds the project",
    r"benchmarks/": "is a benchmark",
    r"--ray |s3://|--opensearch ": "needs a cluster; see tests/cluster",
    r"^churim train |my-reranker": "trains a model; see test_training.py",
}

# The files that the examples take to be the reader's own.
READERS_FILES = {
    "keys.yaml": "- {key: secret, groups: [staff]}",
    "questions.csv": (EXAMPLES / "questions.csv").read_text("utf-8"),
    "their-candidates.trec": "1 Q0 환불_정책.txt 1 2.0 theirs\n1 Q0 휴가_규정_2026.md 2 1.0 theirs\n",
    "BEIR_FOLDER/corpus.jsonl": '{"_id": "a", "text": "Refunds take a week."}\n{"_id": "b", "text": "It is sunny."}\n',
    "BEIR_FOLDER/queries.jsonl": '{"_id": "1", "text": "How long do refunds take?"}\n',
    "BEIR_FOLDER/qrels/test.tsv": "query-id\tcorpus-id\tscore\n1\ta\t1\n",
    "shared-folder/주차.md": "방문객 주차는 무료입니다.",
    "shared/인사/급여.md": "급여는 매월 25일에 지급합니다.",
    "shared/공지/점심.md": "점심시간은 12시부터입니다.",
    "manifest.csv": "path,groups\n인사/,hr\n공지/,public\n",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def shell_examples():
    """Each page's commands that can run, as one test, and a skipped test for each of the others."""
    seen = []
    for page in MANUAL:
        lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
        commands = []
        for line in filter(str.strip, lines):
            reason = next((reason for rule, reason in CANNOT_RUN_HERE.items() if re.search(rule, line)), None)
            if reason:
                yield pytest.param([], id=f"{page.name}-skipped", marks=pytest.mark.skip(f"`{line}` {reason}"))
            else:
                commands.append(shlex.split(line, comments=True))
        if commands and commands not in seen:  # a translation has the same commands
            seen.append(commands)
            yield pytest.param(commands, id=page.name)


PYTHON_EXAMPLES = {
    f"{page.name}-{number}": code for page in PAGES for number, code in enumerate(blocks(page, "python"))
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def readers_cache(tmp_path_factory):
    """Outlives each test, so that two pages that evaluate the same questions score them once."""
    cache = tmp_path_factory.mktemp("readers-cache")
    (cache / "models").symlink_to(cache_folder("models"))
    return cache


@pytest.mark.parametrize("name", PYTHON_EXAMPLES)
def test_python_examples_run(name, folder, monkeypatch):
    monkeypatch.setenv("HAYSTACK_TELEMETRY_ENABLED", "False")
    with chatting(lambda _: ["Yes [1]."]) as llm:
        exec(PYTHON_EXAMPLES[name].replace(LLM_URL, llm.url), {})


@pytest.mark.parametrize("commands", list(shell_examples()))
def test_shell_examples_run(commands, folder, manuals, tiny_model, readers_cache, monkeypatch):
    monkeypatch.setenv("CHURIM_CACHE", str(readers_cache))
    for name, text in READERS_FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    logged = Pipeline(manuals, None).search("연차 이월").trace
    (folder / "requests.jsonl").write_text(json.dumps(logged.to_dict() | {"request_id": "REQUEST_ID"}) + "\n")
    if not any(command[:2] == ["churim", "index"] for command in commands):
        shutil.copytree(manuals.location, folder / "my-index")
    if any("splade:my-splade" in command for command in commands):
        (folder / "my-splade").symlink_to(tiny_model("BertForMaskedLM"))

    with ExitStack() as running, chatting(lambda _: "[1]") as llm:
        stand_ins = {LLM_URL: llm.url, "0.0.0.0": "127.0.0.1"}
        for command in commands:
            for documented, stand_in in stand_ins.items():
                command = [word.replace(documented, stand_in) for word in command]
            match command:
                case ["churim", "serve", *arguments]:
                    server = running.enter_context(serving(*arguments))
                    assert server.client.get("/health").is_success
                    stand_ins.setdefault("localhost:8000", server.url.removeprefix("http://"))
                case ["churim", *arguments]:
                    assert "has no effect" not in churim(*arguments)
                case ["mv", old, new]:
                    shutil.move(old, new)
                case ["curl", *arguments]:
                    assert any(stand_ins["localhost:8000"] in word for word in arguments)
                    assert subprocess.check_output(["curl", "--silent", "--fail", *arguments])
                case _:
                    pytest.fail(f"Neither a way to run {command} nor a rule that skips it.")


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
