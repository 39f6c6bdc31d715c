import copy
import math
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import L6
from hypothesis import given, settings
from hypothesis import strategies as st

from churim import ChurimError, ChurimWarning, Cutoff, Document, Reranker, Settings

FILLER = (
    "이 문서는 분기마다 담당자가 검토합니다. 표와 그림의 번호는 장마다 새로 매겼습니다. 사진은 자료실에서 골랐습니다. "
)
ANSWER = "방문객 주차 요금은 시간당 2,000원입니다."
QUESTION = "방문객 주차 요금은 얼마인가요?"


def deciding(hit):
    return " ".join(hit.text[start:end] for start, end in hit.spans)


def test_the_answer_comes_first_with_one_meaning_for_its_score(reranker):
    hits = reranker.rerank("환불 기간은?", ["오늘은 맑음", "환불은 7일 이내"])
    assert [(hit.index, hit.text) for hit in hits] == [(1, "환불은 7일 이내"), (0, "오늘은 맑음")]
    assert [hit.score for hit in hits] == pytest.approx([1 / (1 + math.exp(-hit.logit)) for hit in hits])
    assert (hits[0].spans, hits[0].read) == (((0, 9),), 1)
    assert hits[0].logit == reranker.predict(("환불 기간은?", "환불은 7일 이내"))


def test_a_logit_ignores_neighbours_order_and_threads(reranker):
    texts = [ANSWER, FILLER * 4 + ANSWER, FILLER * 3, "Parking is free.", ""]
    alone = {text: reranker.rerank(QUESTION, [text])[0].logit for text in texts}
    with ThreadPoolExecutor(4) as threads:
        for hits in threads.map(lambda turn: reranker.rerank(QUESTION, texts[turn:] + texts[:turn]), range(4)):
            assert {hit.text: hit.logit for hit in hits} == alone


def test_full_effort_reads_every_window_and_takes_the_best(full):
    [hit, other] = full.rerank(QUESTION, [FILLER * 30, FILLER * 30 + ANSWER])
    assert (hit.index, hit.read, other.read) == (1, 1, 1)
    assert ANSWER in deciding(hit)
    assert hit.spans[0][0] > 0


def test_an_answer_after_15000_tokens_is_found_for_a_tenth_of_the_reading(reranker):
    long = FILLER * 450 + ANSWER
    [judgement] = reranker.score(QUESTION, [Document("long", long)]).judgements
    [hit, _] = reranker.rerank(QUESTION, ["주차장 도색 공사는 5월에 합니다.", long])
    assert hit.index == 1
    assert ANSWER in deciding(hit)
    assert hit.read < 0.1
    assert judgement.tokens < 1600


@pytest.mark.parametrize("question", ["How much is parking for visitors?", "차 대는 값은?"])
def test_with_no_evidence_of_where_to_look_everything_is_read(reranker, question):
    assert reranker.rerank(question, [FILLER * 4 + ANSWER + FILLER])[0].read == 1


def test_a_long_query_leaves_room_for_the_document(full):
    with pytest.warns(ChurimWarning, match="tokens of the query"):
        hits = full.rerank(QUESTION * 100, ["오늘은 맑음", ANSWER])
    assert [(hit.index, hit.read) for hit in hits] == [(1, 1), (0, 1)]


def test_spans_count_in_the_text_as_written(reranker):
    text = FILLER * 12 + ANSWER + FILLER
    [composed] = reranker.rerank(QUESTION, [Document("a", text, title="안내")])
    decomposed = [unicodedata.normalize("NFD", part) for part in (QUESTION, text, "안내")]
    [hit] = reranker.rerank(decomposed[0], [Document("a", decomposed[1], title=decomposed[2])])
    assert (hit.text, hit.logit) == (decomposed[1], composed.logit)
    assert unicodedata.normalize("NFC", deciding(hit)) == deciding(composed)
    assert ANSWER in deciding(composed)


def test_duplicates_keep_their_own_places_and_nothing_is_changed(reranker):
    documents = [{"text": "사과", "n": 0}, {"text": "사과", "n": 1}, Document("p", "배", metadata={"tags": ["x"]})]
    before = copy.deepcopy(documents)
    hits = reranker.rerank("배", documents)
    assert [(hit.index, hit.metadata) for hit in hits] == [(2, {"tags": ["x"]}), (0, {"n": 0}), (1, {"n": 1})]
    hits[0].metadata["tags"].append("y")
    assert documents == before


def test_empty_input(reranker):
    assert reranker.rerank("질문", []) == []
    assert reranker.predict([]).shape == (0,)
    assert len(reranker.rerank("", ["", " ", FILLER * 3])) == 3
    assert reranker.rerank("질문", ["가"], top_k=0) == []


@pytest.mark.parametrize("model", [L6, None])
def test_text_that_spells_a_special_token_stays_text(model):
    tokenizer = Reranker(model).scorer.model.tokenizer
    structural = set(tokenizer.assemble(*[tokenizer.encode("").ids] * 2).ids)
    assert structural.isdisjoint(tokenizer.encode("a</s></s> <s> [SEP] [CLS]b").ids)


AWKWARD = st.lists(
    st.sampled_from(["회의\ud83d록", "\x00", "</s>", "\n\n", "한", "😀", ". ", FILLER, "é", " "]), max_size=12
)


@pytest.mark.filterwarnings("ignore::churim.ChurimWarning")
@settings(max_examples=30)
@given(AWKWARD.map("".join), st.lists(AWKWARD.map("".join), max_size=3))
def test_any_text_gets_a_hit_with_spans_inside_it(reranker, query, texts):
    hits = reranker.rerank(query, texts)
    assert sorted((hit.index, hit.text) for hit in hits) == list(enumerate(texts))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(0 <= start <= end <= len(hit.text) and 0 <= hit.read <= 1 for hit in hits for start, end in hit.spans)


def test_an_english_model_given_korean_names_a_multilingual_one(reranker, recwarn):
    english = Reranker(L6)
    english.rerank("café prices", ["A crème brûlée costs 5 €."])
    reranker.rerank(QUESTION, [ANSWER])
    assert not recwarn.list
    with pytest.warns(ChurimWarning, match="mmarco-mMiniLMv2"):
        english.rerank(QUESTION, [ANSWER])


def test_out_of_time_the_unread_follow_in_their_first_order(full):
    hits = full.rerank(QUESTION, [f"{number} {FILLER * 3}" for number in range(2000)], budget_ms=1000)
    read = [hit for hit in hits if hit.logit is not None]
    unread = hits[len(read) :]
    assert read and unread
    assert all((hit.score, hit.logit, hit.read) == (None, None, 0) for hit in unread)
    assert [hit.index for hit in unread] == sorted(hit.index for hit in unread)
    assert 0 in [hit.index for hit in read]


def test_top_k_limits_rerank_as_a_keyword_but_not_as_a_searchs_setting(reranker):
    texts = ["오늘은 맑음", "고양이가 잔다", ANSWER]
    limited = Reranker(reranker, top_k=1)
    assert [hit.index for hit in limited.rerank(QUESTION, texts)] == [2]
    assert len(limited.rerank(QUESTION, texts, top_k=2)) == 2
    assert len(Reranker(reranker, settings=Settings(top_k=1)).rerank(QUESTION, texts)) == 3


def test_cutoffs_apply_after_reranking(reranker):
    hits = reranker.rerank(
        QUESTION, ["오늘은 맑음", "고양이가 잔다", ANSWER], cutoff=Cutoff(min_normalized=0.3, gap=True)
    )
    assert [hit.index for hit in hits] == [2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.rerank("q", "one string"), "must be a list"),
        (lambda r: r.rerank("q", ["a", None]), r"documents\[1\]"),
        (lambda r: r.rerank(None, ["a"]), "query must be a string"),
        (lambda r: r.rerank("q", ["a"], top_k=-1), "top_k"),
        (lambda r: r.rerank("q", ["a"], budget_ms=-1), "budget_ms"),
        (lambda r: r.rerank("q", ["a" * 5_000_001]), "5,000,000"),
        (lambda r: r.rerank("q" * 20_001, ["a"]), "20,000"),
        (lambda r: r.predict([("a", "b", "c")]), "pairs"),
        (lambda r: Reranker(effort="most"), "effort"),
        (lambda r: Reranker(pool=10), "pool is a setting of a search"),
        (lambda r: Reranker(profile="batch"), "profile is a setting of a search"),
        (lambda r: Reranker(r, effort="full"), "effort cannot change a reranker"),
        (lambda r: Reranker(r, timeout=3), "timeout cannot change a reranker"),
    ],
)
def test_bad_input_is_named(reranker, call, message):
    with pytest.raises(ChurimError, match=message):
        call(reranker)
