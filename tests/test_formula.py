"""The ranking formula, and the default cut."""

import math

import pytest
from conftest import EXAMPLES, Listed, Scripted, churim, ids
from hypothesis import given
from hypothesis import strategies as st
from servers import chatting

from churim import Document, LogitScale, Passage, Pipeline, RetrievalResult, sync
from churim.evaluation import load_questions
from churim.retrieval.names import named_share

OFF_TOPIC = ["로또 당첨번호", "How do I bake sourdough bread?", "김치찌개 끓이는 법"]


def scored(kind, name="mine", **scores):
    retriever = Listed([Passage(key, f"text {key}", score=score) for key, score in scores.items()], name)
    retriever.score_kind = kind
    return retriever


def on_a_scale(logits, stretch=1.0, shift=0.0):
    scorer = Scripted({name: stretch * logit + shift for name, logit in logits.items()})
    scorer.scale = LogitScale(shift - 7 * stretch, shift + 11 * stretch)
    return scorer


def test_the_formula_can_be_checked_by_hand():
    retrievers = [scored("bm25", "words", a=9.0, b=3.0), scored("cosine", "vectors", b=0.8, a=0.4)]
    trace = Pipeline(None, on_a_scale({"a": 1, "b": 2}), retrievers=retrievers).search("annual leave").trace
    unit = math.sqrt(2 * math.log(10_002))
    expected = {
        "a": 8 + 2.5 * (math.log(1 + 9 / unit) - 1) + 6 * -0.1,
        "b": 9 + 2.5 * (math.log(1 + 3 / unit) - 1) + 6 * 0.3,
    }
    assert {each.passage.id: each.relevance for each in trace.pool} == pytest.approx(expected)


def test_scores_count_by_their_kind_and_not_by_the_retrievers_name():
    def order(kind, name):
        retriever = scored(kind, name, a=0.9, b=0.1)
        return ids(Pipeline(None, Scripted({"b": 2}), retrievers=[retriever]).search("q").hits)

    assert order("cosine", "qdrant") == order("cosine", "dense") == ["a", "b"]
    assert order("order", "dense") == ["b", "a"]


def test_an_embedder_with_a_narrow_range_gets_the_same_say():
    def relevances(zero):
        passages = [Passage(key, key, score=zero + (1 - zero) * value) for key, value in {"a": 0.7, "b": 0.2}.items()]
        retriever = Listed(RetrievalResult(passages, unrelated_cosine=zero))
        retriever.score_kind = "cosine"
        return [
            each.relevance for each in Pipeline(None, on_a_scale({}), retrievers=[retriever]).search("q").trace.pool
        ]

    assert relevances(0.75) == pytest.approx(relevances(0))


@given(
    st.fixed_dictionaries(dict.fromkeys("abcd", st.integers(-9, 9))),
    st.sampled_from([0.05, 1, 30]),
    st.integers(-50, 50),
)
def test_nothing_depends_on_the_scorers_units(logits, stretch, shift):
    def outcomes(scorer):
        trace = Pipeline(None, scorer, retrievers=[scored("cosine", a=0.91, b=0.62, c=0.33, d=0.04)]).search("q").trace
        return [(each.passage.id, each.outcome) for each in trace.ranking]

    assert outcomes(on_a_scale(logits, stretch, shift)) == outcomes(on_a_scale(logits))


@pytest.mark.parametrize(
    ("logits", "options", "outcomes"),
    [
        ({"a": 5, "b": 2, "c": 0}, {}, ["delivered", "delivered", "far_below_best"]),
        ({"a": -6.5, "b": -7, "c": -8}, {}, ["not_relevant"] * 3),
        ({"a": -6.5, "b": -7, "c": -18}, {"auto_cut": False}, ["delivered"] * 3),
        ({"a": 5, "b": 5, "c": 5}, {"top_k": 1}, ["delivered", "top_k", "top_k"]),
    ],
)
def test_the_cut_is_named_in_the_trace(logits, options, outcomes):
    pipeline = Pipeline(None, on_a_scale(logits), retrievers=[scored("order", a=3, b=2, c=1)], prior_weight=0)
    assert [each.outcome for each in pipeline.search("q", **options).trace.ranking] == outcomes


def test_nothing_is_cut_without_a_known_scale_or_when_time_ran_out():
    out_of_time = on_a_scale({"a": -9})
    out_of_time.logits["b"] = None
    for scorer in (None, Scripted({"a": -50, "b": -90}), out_of_time):
        assert ids(Pipeline(None, scorer, retrievers=[scored("order", a=2, b=1)]).search("q").hits) == ["a", "b"]


def test_each_retrievers_best_reach_the_pool():
    words = scored("bm25", "words", **{f"w{n}": 50 - n / 10 for n in range(50)})
    trace = Pipeline(None, None, retrievers=[words, scored("cosine", "vectors", v=0.3)], pool=6).search("q").trace
    assert [each.passage.id for each in trace.pool] == ["w0", "w1", "w2", "w3", "w4", "v"]


@pytest.mark.parametrize(
    ("question", "path", "share"),
    [
        ("Adobe's revenue in FY2016", "ADOBE_2016_10K.pdf", 0.5),
        ("Did American Water Works grow?", "americanwaterworks.pdf", 1),
        ("해솔분원의 주차 요금은?", "공지/해솔분원/주차.docx", 2 / 3),
        ("C++ 교육", "c.txt", 0),
        ("C#교육", "C#/교육.txt", 1),
        ("anything", "", 0),
    ],
)
def test_a_question_names_a_file_by_its_words(question, path, share):
    assert named_share(question, path) == pytest.approx(share)


def test_a_named_file_is_found_in_a_crowd_and_only_by_those_who_may_see_it(index, tmp_path):
    (share := tmp_path / "share").mkdir()
    crowd = "".join(f"# Part {number}\nTotal revenue, total revenue growth.\n" for number in range(110))
    (share / "GLOBEX_2016.md").write_text(crowd)
    for name, allow in (("BLUESKY_2015", "public"), ("BLUESKY_2016", "[board]")):
        (share / f"{name}.md").write_text(f"---\nallow: {allow}\n---\n# Board\nNames.\n# Results\nSales were $4m.")
    sync(index, share)
    pipeline = Pipeline(index, None, name_weight=20)
    question = "Blue Sky total revenue growth in 2016"
    assert pipeline.search(question, groups=["board"]).hits[0].id == "BLUESKY_2016.md"
    assert "BLUESKY_2016.md" not in {each.passage.id for each in pipeline.search(question).trace.candidates}


def test_the_only_passage_with_the_word_comes_first(index, reranker):
    texts = [
        "상여금은 설과 추석에 기본급의 60%를 지급한다.",
        "김민수, 이서연, 박지훈, 최유진",
        "휴가는 사흘 전에 신청한다.",
    ]
    index.add(Document(str(number), text) for number, text in enumerate(texts))
    assert ids(Pipeline(index, reranker).search("상여금").hits) == ["0"]


def test_the_examples_questions_get_their_answer_first_in_a_short_context(manuals, reranker):
    pipeline = Pipeline(manuals, reranker)
    results = [
        (question, pipeline.search(question.text, groups=question.groups, as_of=question.as_of).trace.context)
        for question in load_questions(EXAMPLES / "questions.csv")
        if question.answers
    ]
    first = [bool(context) and question.answered_by(context[0].passage) for question, context in results]
    assert sum(first) >= len(results) - 3  # the examples stage three misses, for `explain` to name
    assert sum(len(context) for _, context in results) <= 2 * len(results)
    assert [pipeline.search(question).hits for question in OFF_TOPIC] == [[]] * len(OFF_TOPIC)


def test_with_nothing_relevant_the_user_is_told_and_no_llm_is_called(manuals, reranker):
    assert "--no-auto-cut" in churim("search", OFF_TOPIC[0], "--index", manuals.location)
    assert len(churim("search", OFF_TOPIC[0], "--index", manuals.location, "--no-auto-cut", "--json")["hits"]) == 5
    with chatting(lambda _: pytest.fail("The LLM was called.")) as llm:
        answer = Pipeline(manuals, reranker, llm_url=llm.url, llm_model="any").ask(OFF_TOPIC[0])
        assert (answer.text, answer.hits) == ("관련된 문서를 찾지 못했습니다.", [])
