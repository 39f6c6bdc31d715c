"""Files that an earlier release wrote."""

from pathlib import Path

import pytest
from conftest import Listed, churim

from churim import ChurimWarning, Cutoff, Passage, Pipeline, Reranker, Settings
from churim.core.trace import find_logged

FORMATS = Path(__file__).with_name("formats")


def test_a_format_1_log_can_be_explained():
    found = churim("explain", "환불 기간은?", "--trace", FORMATS / "trace-1.jsonl", "--expect", "b", "--json")
    assert [(row["id"], row["outcome"]) for row in found["candidates"]] == [("a", "delivered"), ("b", "top_k")]


def test_a_format_2_log_opens():
    trace = find_logged(FORMATS / "trace-2.jsonl", "환불 기간은?")
    assert [(candidate.passage.id, candidate.outcome) for candidate in trace.ranking] == [
        ("a", "delivered"),
        ("b", "top_k"),
    ]
    assert trace.ranking[0].spans == ((0, 9),)
    assert trace.stages["rerank"].tokens > 0
    assert trace.score_kinds == {}


def test_format_1_settings_load_and_their_old_calibration_is_set_aside(reranker):
    settings = Settings.load(FORMATS / "settings-1.json").with_changes(cutoff=Cutoff(min_logit=99))
    with pytest.warns(ChurimWarning, match="churim tune"):
        [hit] = Reranker(settings=settings).rerank("환불 기간은?", ["환불은 7일 이내"])
    assert (settings.pool, hit.probability) == (20, None)
    found = Listed([Passage("a", "환불은 7일 이내")])
    result = Pipeline(None, reranker, retrievers=[found], settings=settings).search("환불 기간은?")
    assert [hit.probability for hit in result.hits] == [None]
    assert "churim tune" in result.trace.notes[0]
