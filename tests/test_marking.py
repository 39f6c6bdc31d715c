"""The sentence or row that answers."""

import json
import time
import unicodedata

import pytest
from conftest import Listed, Scripted
from hypothesis import given
from hypothesis import strategies as st

from churim import Chain, Passage, Pipeline
from churim.core.trace import Trace
from churim.evaluation.score_cache import CachedScorer
from churim.report.candidates import highlighted, side_by_side
from churim.rerank.marking import answer_sentences

FEE = "방문객은 한 시간에 2,000원을 냅니다."
NOTICE = f"주차 요금 안내\n주차장은 지하 2층에 있습니다. {FEE} 전기차 충전기는 입구 옆에 있습니다."
PARKING = Passage("parking", NOTICE, section=("주차 요금 안내",))


def search(scorer, question, passage=PARKING):
    return Pipeline(None, scorer, retrievers=[Listed([passage])]).search(question)


def marked(hit):
    return hit.text[slice(*hit.highlight)]


@pytest.mark.parametrize("question", ["주차 요금은 얼마인가요?", "How much does parking cost?"])
def test_the_reranker_marks_the_answer_although_other_sentences_share_more_words(reranker, question):
    result = search(reranker, question)
    [hit] = result.hits
    assert marked(hit) == FEE
    assert highlighted(question, hit)[1] == side_by_side(result.trace)[0]["parts"][1] == FEE
    assert Trace.from_dict(json.loads(json.dumps(result.trace.to_dict()))).context[0].highlight == hit.highlight


def test_a_mark_counts_in_the_text_as_written(reranker):
    decomposed = Passage("parking", unicodedata.normalize("NFD", NOTICE))
    [hit] = search(reranker, "How much does a visitor pay to park?", decomposed).hits
    assert unicodedata.normalize("NFC", marked(hit)) == FEE


def test_a_text_longer_than_the_model_reads_is_marked_too(reranker):
    long = Passage("long", "표는 분기마다 검토합니다. " * 100 + FEE)
    assert marked(search(reranker, "방문객은 얼마를 내나요?", long).hits[0]) == FEE


def test_a_row_is_marked_whole_and_never_its_header():
    row = "주차 | 첫 시간은 무료. 그 뒤 2,000원"
    passage = Passage("fees", f"항목 | 요금\n{row}", header="항목 | 요금")
    assert [passage.text[start:end] for start, end in answer_sentences(passage)] == [row]


def test_an_abbreviation_does_not_end_a_sentence():
    sentences = ["Wash with soap after C. difficile, e.g. in ward 3.", "Gel is enough otherwise."]
    passage = Passage("hands", " ".join(sentences))
    assert [passage.text[start:end] for start, end in answer_sentences(passage)] == sentences


@given(st.text("가a1.# \n", max_size=30), st.sampled_from(["", "가", "a"]))
def test_sentences_are_trimmed_ordered_and_lose_nothing_but_headings(text, heading):
    spans = answer_sentences(Passage("a", text, section=(heading,) if heading else ()))
    parts = [text[start:end] for start, end in spans]
    assert all(part and part == part.strip() for part in parts)
    assert "".join(text.split()).endswith("".join("".join(parts).split()))
    assert bool(spans) == bool(text.strip())


def test_a_chain_marks_with_whichever_scorer_can(reranker):
    assert marked(search(Chain(reranker, Scripted({})), "주차 요금은 얼마인가요?").hits[0]) == FEE


def test_without_a_mark_word_overlap_is_shown_and_evaluation_pays_nothing(reranker):
    for scorer in (None, Scripted({}), CachedScorer(reranker)):
        [hit] = search(scorer, "전기차 충전기").hits
        assert hit.highlight is None
        assert highlighted("전기차 충전기", hit)[1].strip() == "전기차 충전기는 입구 옆에 있습니다."


def test_out_of_time_nothing_is_marked(reranker):
    assert reranker.mark("주차 요금은?", [PARKING], deadline=time.monotonic()) == [None]
