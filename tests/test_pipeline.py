import json
from datetime import date

import pytest
from conftest import Listed, Scripted, ids

from churim import ChurimError, Cutoff, Document, Passage, Pipeline, Settings
from churim.core.settings import Calibration
from churim.core.trace import find_logged

CARRY_OVER = "남은 연차를 내년으로 넘길 수 있나요?"


def passages(names):
    return [Passage(name, f"text of {ord(name)}") for name in names]


def test_a_korean_question_finds_the_current_version(manuals, reranker):
    pipeline = Pipeline(manuals, reranker)
    result = pipeline.search(CARRY_OVER, top_k=3)
    assert result.hits[0].id == "휴가_규정_2026.md"
    assert "휴가_규정_2024.md" not in json.dumps(result.trace.to_dict(), ensure_ascii=False)
    assert pipeline.search(CARRY_OVER, as_of=date(2025, 6, 1)).hits[0].id == "휴가_규정_2024.md"


def test_an_answer_in_another_language_is_not_held_back_by_bm25(manuals, reranker):
    assert Pipeline(manuals, reranker).search("제품 보증 기간은 얼마나 되나요?").hits[0].id == "faq-warranty"


def test_groups_and_metadata_only_narrow(manuals):
    pipeline = Pipeline(manuals, None)
    assert "급여_밴드.md" not in ids(pipeline.search("급여 밴드", 50).hits)
    narrowed = pipeline.search("급여 밴드", 50, groups=["hr"], where={"team": "hr"}).hits
    assert set(ids(narrowed)) == {"급여_밴드.md", "휴가_규정_2026.md"}
    assert pipeline.search("급여 밴드", where={"team": []}).hits == []


def test_without_a_reranker_there_are_no_scores_and_no_thresholds(manuals):
    pipeline = Pipeline(manuals, reranker=None)
    assert {(hit.score, hit.logit) for hit in pipeline.search(CARRY_OVER).hits} == {(None, None)}
    with pytest.raises(ChurimError, match="needs a reranker"):
        pipeline.search(CARRY_OVER, cutoff=Cutoff(min_score=0))


def test_a_users_retriever_is_checked_again(tmp_path):
    listed = [
        Passage("secret", "x1", allow=["hr"]),
        Passage("expired", "x2", valid_until=date(2020, 1, 1)),
        Passage("old", "x3", series="s"),
        Passage("new", "x4", series="s", valid_from=date(2020, 1, 1)),
    ]
    scorer = Scripted({})
    result = Pipeline(None, scorer, retrievers=[Listed(listed)], log=tmp_path / "log").search("q")
    assert ids(result.hits) == ids(scorer.seen) == ["new"]
    assert result.trace.candidates[0].ranks == {"mine": 1}
    assert "secret" not in (tmp_path / "log").read_text()


def test_a_users_retriever_joins_those_of_the_index(index):
    index.add([Document("a", "refund policy")])
    hits = Pipeline(index, None, retrievers=[Listed([Passage("b", "one"), Passage("b", "two")])]).search("refund").hits
    assert sorted(ids(hits)) == ["a", "b", "b"]


@pytest.mark.parametrize(("merge", "expected"), [("naive", "adbce"), ("rrf", "cadbe")])
def test_merges(merge, expected):
    retrievers = [Listed(passages("abc"), "one"), Listed(passages("dce"), "two")]
    assert "".join(ids(Pipeline(None, None, retrievers=retrievers, merge=merge).search("q").hits)) == expected


def test_weighted_fusion_heeds_how_far_ahead_a_passage_is():
    def scored(name, **scores):
        return Listed([Passage(key, f"text of {ord(key)}", score=score) for key, score in scores.items()], name)

    retrievers = [scored("one", a=10, b=2, c=1), scored("two", b=0.9, c=0.89, a=0.88, d=0.1)]
    best = {m: Pipeline(None, None, retrievers=retrievers, merge=m).search("q").hits[0].id for m in ("weighted", "rrf")}
    assert best == {"weighted": "a", "rrf": "b"}


def test_the_prior_only_lowers_and_can_be_zero(index):
    index.add([Document("a", "연차 이월 신청 방법"), Document("b", "연차 안내"), Document("c", "주차")])
    scorer = Scripted({"a": 0, "b": 0.05, "c": -1})
    advised = Pipeline(index, scorer).search("연차 이월 신청").hits
    alone = Pipeline(index, scorer, prior_weight=0).search("연차 이월 신청").hits
    assert [(hit.id, hit.logit) for hit in advised] == [("a", 0), ("b", 0.05), ("c", -1)]
    assert advised[0].score == 0.5 > advised[1].score
    assert ids(alone) == ["b", "a", "c"]


def test_saturated_scores_make_no_ties():
    scorer = Scripted({"a": 58, "b": 60, "c": 59, "d": -900})
    hits = Pipeline(None, scorer, retrievers=[Listed(passages("abcd"))], prior_weight=0).search("q").hits
    assert [(hit.id, hit.score) for hit in hits] == [("b", 1), ("c", 1), ("a", 1), ("d", 0)]


def test_nan_is_an_error_and_an_ordering_has_no_scores():
    with pytest.raises(ChurimError, match="finite"):
        Pipeline(None, Scripted({"b": float("nan")}), retrievers=[Listed(passages("ab"))]).search("q")
    ordering = Scripted({"b": 1})
    ordering.order_only = True
    hits = Pipeline(None, ordering, retrievers=[Listed(passages("ab"))]).search("q").hits
    assert [(hit.id, hit.score, hit.logit) for hit in hits] == [("b", None, None), ("a", None, None)]


def test_the_trace_accounts_for_every_candidate_and_survives_the_log(manuals, reranker, tmp_path):
    pipeline = Pipeline(manuals, reranker, pool=4, auto_cut=False, log=tmp_path / "log")
    trace = pipeline.search(CARRY_OVER, top_k=2, groups=["hr"]).trace
    outcomes = [candidate.outcome for candidate in trace.candidates]
    assert (outcomes.count("delivered"), outcomes.count("top_k"), set(outcomes[4:])) == (2, 2, {"beyond_pool"})
    assert list(trace.stages) == ["bm25", "dense", "fusion", "rewriting", "rerank", "context"]
    assert trace.stages["rerank"].tokens > 0
    assert (trace.groups, trace.model, trace.index_version) == (["hr"], reranker.name, manuals.info()["version"])
    assert find_logged(tmp_path / "log", trace.request_id).to_dict() == trace.to_dict()
    assert "10일까지" not in (tmp_path / "log").read_text()


def test_out_of_time_the_first_order_stands_and_is_flagged(manuals, reranker):
    result = Pipeline(manuals, reranker).search(CARRY_OVER, budget_ms=0)
    assert ids(result.hits) == ids(Pipeline(manuals, None).search(CARRY_OVER).hits)
    assert "not read in time" in result.trace.notes[0]


def test_profiles():
    chosen = {name: Settings(budget_ms=5).with_changes(profile=name) for name in ("realtime", "interactive", "batch")}
    assert [(settings.pool, settings.budget_ms) for settings in chosen.values()] == [
        (30, 1000),
        (100, 3000),
        (300, None),
    ]
    with pytest.raises(ChurimError, match="20 to 50"):
        Settings().with_changes(profile="realtime", pool=500)


def test_saved_settings_reach_every_pipeline(tmp_path, monkeypatch):
    Settings(top_k=1, rerank=False).save(tmp_path / "settings.json")
    monkeypatch.setenv("CHURIM_SETTINGS", str(tmp_path / "settings.json"))
    assert ids(Pipeline(retrievers=[Listed(passages("ab"))]).search("q").hits) == ["a"]


def test_a_calibration_is_tied_to_its_scorer(reranker, full):
    settings = Settings(calibration=Calibration(scorer=reranker.identity, slope=0, intercept=0))
    retrievers = [Listed(passages("a"))]
    assert Pipeline(None, reranker, retrievers=retrievers, settings=settings).search("q").hits[0].probability == 0.5
    other = Pipeline(None, full, retrievers=retrievers, settings=settings).search("q")
    assert other.hits[0].probability is None
    assert "set aside" in other.trace.notes[0]


def test_a_product_code_counts_across_languages(manuals):
    assert Pipeline(manuals, None).search("AP-310 E4").hits[0].id == "공기청정기_AP-310.md"


def test_a_product_code_outweighs_a_slightly_higher_logit(index):
    index.add([Document(code, f"{code} 공유기 설명서") for code in ("XR-200", "XR-300")])
    assert Pipeline(index, Scripted({"XR-300": 0.5})).search("XR200").hits[0].id == "XR-200"


def test_both_retrievers_together_beat_either_alone(manuals):
    # The embedder misses exact words, and BM25 misses another language.
    answers = {
        "4357": "vpn_guide.md",
        "recessed": "router_XR-200.md",
        "hotel costs on a business trip": "출장비_안내.md",
    }

    def found(retrieval):
        pipeline = Pipeline(manuals, None, retrieval=retrieval, top_k=1)
        return {question for question, answer in answers.items() if answer in ids(pipeline.search(question).hits)}

    assert found("hybrid") == set(answers)
    assert found("dense") < set(answers)
    assert found("bm25") < set(answers)


def test_top_k_above_the_pool_is_honoured():
    retrievers = [Listed([Passage(str(number), f"text {number}") for number in range(200)])]
    pipeline = Pipeline(None, Scripted({}), retrievers=retrievers, pool=10)
    hits = pipeline.search("q", top_k=150).hits
    assert [hit.logit for hit in hits] == [0] * 150
    assert len(pipeline.search("q").trace.pool) == 10


def test_an_index_is_searched_as_deep_as_top_k_asks(index):
    index.add([Document(str(number), f"salary {number}") for number in range(130)])
    assert len(Pipeline(index, None).search("salary", top_k=120).hits) == 120


def test_declared_score_kinds_reach_the_trace_and_the_log(manuals, tmp_path):
    declared = Listed(passages("a"), "qdrant")
    declared.score_kind = "cosine"
    pipeline = Pipeline(manuals, None, retrievers=[declared, Listed(passages("b"))], log=tmp_path / "log")
    expected = {"bm25": "bm25", "dense": "cosine", "qdrant": "cosine", "mine": "order"}
    assert pipeline.search("연차").trace.score_kinds == expected
    assert find_logged(tmp_path / "log", "연차").score_kinds == expected
    declared.score_kind = "distance"
    with pytest.raises(ChurimError, match="bm25, cosine or order"):
        pipeline.search("연차")
