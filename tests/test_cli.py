import json
import subprocess
import sys

import pytest
from conftest import EXAMPLES, churim
from rich.cells import cell_len

from churim import Pipeline
from churim.core.settings import DEFAULT_EMBEDDER

CARRY_OVER = "남은 연차를 내년으로 넘길 수 있나요?"


def test_the_main_job_in_one_step():
    shown = churim("search", CARRY_OVER, EXAMPLES / "manuals", "--top-k", 2)
    assert "휴가_규정_2026.md" in shown.splitlines()[2]
    assert "이월할 수 있다" in " ".join(shown.split())
    assert len({cell_len(line) for line in shown.splitlines()}) == 1


def test_index_search_info_and_delete(tmp_path):
    at = "--index", tmp_path / "index"
    made = churim("index", EXAMPLES / "manuals", *at, "--json")
    assert (made["written"], made["restricted"], made["embedder"]) == (12, 1, DEFAULT_EMBEDDER)
    asking = "-k", 2, "--no-auto-cut", "--group", "hr", "--where", "team=hr", "--as-of", "2025. 1. 1.", "--json"
    assert [hit["id"] for hit in churim("search", "급여 밴드 연차", *at, *asking)["hits"]] == [
        "급여_밴드.md",
        "휴가_규정_2024.md",
    ]
    assert "Deleted 1 of 2" in churim("delete", "급여_밴드.md", "typo", *at, status=1)
    assert "11 documents (11 public, 0 restricted)" in churim("info", *at)


def test_a_skipped_file_is_named_and_sets_the_status(tmp_path):
    (tmp_path / "a.txt").write_text("text")
    (tmp_path / "[red]b.bin").write_bytes(b"\0")
    shown = churim("index", tmp_path, "--index", tmp_path / "index", status=1)
    assert "Skipped [red]b.bin: unsupported format" in shown
    assert "1 written" in shown


@pytest.mark.parametrize(
    "given",
    [
        "오늘은 맑음\r\n\r\n환불은 7일 이내\r\n".encode("cp949"),
        json.dumps(["오늘은\ud83d 맑음", "환불은 7일 이내"], indent=1).encode(),
        '{"text": "오늘은 맑음"}\n{"id": "r", "text": "환불은 7일 이내"}'.encode(),
    ],
)
def test_rerank_reads_standard_input(given):
    hits = churim("rerank", "환불 기간은?", "--json", stdin=given)["hits"]
    assert [hit["index"] for hit in hits] == [1, 0]
    assert hits[0]["text"] == "환불은 7일 이내"


def test_rerank_honours_a_column_or_refuses_it():
    [hit] = churim("rerank", "q", "--column", "text=설명", "--json", stdin="설명\n환불".encode())["hits"]
    assert hit["text"] == "환불"
    assert "no table with that column" in churim("rerank", "q", "--column", "text=설명", stdin=b"a\nb", status=2)


def test_rerank_shows_movement_and_text_stays_text():
    shown = churim("rerank", "환불 기간은?", stdin="[/bold] \x1b[2J맑음\n환불은 7일 이내".encode())
    assert "▲1" in shown
    assert "[/bold]" in shown
    assert "\x1b" not in shown


def test_explain_searches_or_reads_a_log(manuals, tmp_path):
    at, log = ("--index", manuals.location), tmp_path / "log.jsonl"
    shown = churim("explain", CARRY_OVER, "--expect", "휴가_규정_2024.md", *at, "--no-rerank")
    assert "not_retrieved (filtered)" in shown
    assert "superseded" in shown
    assert "Final context" in shown
    found = churim("search", CARRY_OVER, *at, "--log", log, "--top-k", 1, "--json")
    for request, source in ((found["trace"]["request_id"], at), (CARRY_OVER, ())):
        told = churim("explain", request, "--expect", "출장비_안내.md", "--trace", log, *source, "--json")
        assert (told["expected"][0]["cause"], told["request_id"]) == ("scored_low", found["trace"]["request_id"])


def test_eval_and_tune(manuals, tmp_path):
    study = EXAMPLES / "questions.csv", "--index", manuals.location
    files = "--report", tmp_path / "r.html", "--export", tmp_path / "r.csv", "--write-run", tmp_path / "r.trec"
    summary = churim("eval", *study, *files, "--json")
    assert {"nDCG@10", "MRR@10", "MAP"} <= set(summary["before"]) & set(summary["after"])
    assert (summary["queries"], summary["pool_recall"], summary["failures"]["not_retrieved"]) == (14, 12 / 14, 2)
    again = churim("eval", *study, "--run", tmp_path / "r.trec", "--no-rerank", "--json")
    assert again["before"] == summary["after"]

    saved = tmp_path / "settings.json"
    assert "Recommended:" in churim("tune", *study, "--pool", 5, "--save", saved, "--report", tmp_path / "t.html")
    assert "<svg" in (tmp_path / "t.html").read_text()
    shown = churim("eval", *study, CHURIM_SETTINGS=str(saved))
    assert f"context of at most {json.loads(saved.read_text())['top_k']} " in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "q"], "either a folder"),
        (["search", "q", "no-such-folder"], "does not exist"),
        (["search", "q", "--index", "no-such-index"], "no index"),
        (["search", "q", ".", "--as-of", "01/02/26"], "not a whole date"),
        (["search", "q", ".", "--top-k", "-1"], "top_k"),
        (["rerank", "q", "no-such-file"], "Cannot use no-such-file"),
        (["rerank", "q", "--model", "./no/such/model"], "not a folder"),
        (["eval", EXAMPLES], "test.tsv is missing"),
        (["eval", EXAMPLES / "questions.csv"], "--index"),
        (["serve", "--log", "requests.jsonl"], "nothing to search"),
        (["serve", "--anonymous", "--keys", "keys.yaml"], "either --anonymous or API keys"),
        (["serve", "--replicas", "2"], "--ray"),
    ],
)
def test_mistakes_get_a_message(arguments, message):
    assert message in churim(*arguments, status=2)


def test_a_log_is_appended_to_no_other_file(manuals, tmp_path):
    inputs = {"keys.yaml": "- {key: secret}", "settings.json": '{"format": 1}', "note.md": "연차"}
    for name, text in inputs.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link").hardlink_to(tmp_path / "settings.json")
    at = "--index", manuals.location
    for *arguments, log in (
        ("serve", *at, "--keys", tmp_path / "keys.yaml", "keys.yaml"),
        ("search", "q", *at, "--settings", tmp_path / "settings.json", "link"),
        ("ask", "q", tmp_path, "note.md"),
    ):
        assert "not a request log" in churim(*arguments, "--log", tmp_path / log, status=2)
    assert {name: (tmp_path / name).read_text() for name in inputs} == inputs

    Pipeline(manuals, None, log=tmp_path / "log").search("연차")
    shown = churim("search", "q", *at, "--no-rerank", "--effort", "full", "--log", tmp_path / "log")
    assert "--effort has no effect without reranking" in shown
    assert len((tmp_path / "log").read_text().splitlines()) == 2


def test_help_loads_no_heavy_library():
    script = "import sys, churim.cli; print({'onnxruntime', 'lancedb', 'tokenizers', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
    assert "explain" in churim("--help")
