"""Finding the best few from drafts."""

import json

import numpy as np
import pytest
from conftest import L6, Listed, Scripted, ids
from hypothesis import given
from hypothesis import strategies as st
from servers import hosting

from churim import ChurimWarning, Cutoff, Document, Judgement, LogitScale, Passage, Pipeline, Reranker
from churim.core.trace import Trace
from churim.evaluation.score_cache import CachedScorer
from churim.protocols import Draft, ScoreResult
from churim.rerank import drafting

QUESTION = "방문객 주차 요금은 얼마인가요?"
ANSWER = "방문객 주차 요금은 시간당 2,000원입니다."
FILLER = "이 문서는 분기마다 담당자가 검토합니다. 표와 그림의 번호는 장마다 새로 매겼습니다. "
TOPICS = [
    "식당은 정오에 엽니다.",
    "주차장 도색 공사는 5월에 합니다.",
    "회의실은 예약해야 합니다.",
    "The lift is out of order.",
]
OTHERS = [f"{place} {topic}" for place in ("본관", "별관", "연수원") for topic in TOPICS]
TEXTS = [*OTHERS, "", FILLER * 8 + ANSWER, ANSWER]


class Drafting(Scripted):
    """A scorer whose drafts are chosen too."""

    scale = LogitScale(0, 10)

    def __init__(self, drafts, logits):
        super().__init__(logits)
        self.drafts = Scripted(drafts)

    def draft(self, query, candidates, deadline=None, cancel=None):
        return Draft(self.drafts.score(query, candidates), lambda *request: ScoreResult(self.score(*request)))


def numbered(values):
    return {str(place): value for place, value in enumerate(values)}


def search(scorer, texts, **options):
    passages = [Passage(str(place), text) for place, text in enumerate(texts)]
    return Pipeline(None, scorer, retrievers=[Listed(passages)], prior_weight=0).search(QUESTION, **options)


@pytest.mark.parametrize("kept_bytes", [0, drafting._KEPT_BYTES])
def test_the_best_few_are_the_same_hits_for_less_reading(reranker, monkeypatch, kept_bytes):
    monkeypatch.setattr(drafting, "_KEPT_BYTES", kept_bytes)
    best = reranker.rerank(QUESTION, TEXTS, top_k=2)
    assert best == reranker.rerank(QUESTION, TEXTS)[:2]
    ranking, _ = reranker.ranking(QUESTION, [Passage(str(n), text) for n, text in enumerate(TEXTS)], wanted=2)
    drafted = [candidate for candidate in ranking if candidate.draft is not None]
    assert len(drafted) > len(TEXTS) / 2
    assert all(candidate.logit is None and candidate.score is None for candidate in drafted)


def test_a_draft_is_close_to_the_logit_and_ignores_its_neighbours(reranker):
    documents = [Document(str(place), text) for place, text in enumerate(TEXTS)]
    drafts = [judgement.logit for judgement in reranker.draft(QUESTION, documents).judgements]
    logits = [judgement.logit for judgement in reranker.score(QUESTION, documents).judgements]
    alone = [reranker.draft(QUESTION, [document]).judgements[0].logit for document in documents]
    assert drafts == pytest.approx(alone, abs=0.1)
    assert np.corrcoef(drafts, logits)[0, 1] > 0.9


def test_a_text_in_another_language_is_drafted_to_its_end(reranker):
    long = "The committee reviews this page every quarter. " * 70 + "Visitors pay 2,000 won an hour for parking."
    assert reranker.rerank(QUESTION, [*OTHERS, long], top_k=1)[0].text == long


def test_depth_is_chosen_for_each_model_and_full_effort_makes_no_draft(reranker, full, tiny_model):
    depths = [each.scorer.model.facts["draft"]["depth"] for each in (reranker, Reranker(L6))]
    assert depths == [6, 2]
    for exact in (full, Reranker(tiny_model())):
        assert exact.draft(QUESTION, [Document("a", ANSWER)]) is None


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 10)), max_size=30), st.integers(0, 12))
def test_every_returned_hit_has_its_exact_logit(pairs, top_k):
    logits = [logit for _, logit in pairs]
    scorer = Drafting(numbered(draft for draft, _ in pairs), numbered(logits))
    hits = Reranker(scorer).rerank("q", ["text"] * len(pairs), top_k)
    assert len(hits) == min(top_k, len(pairs))
    assert [hit.logit for hit in hits] == sorted((logits[hit.index] for hit in hits), reverse=True)
    assert len(set(ids(scorer.seen))) == len(scorer.seen)


def test_a_draft_near_the_best_score_is_finished_too():
    scorer = Drafting(numbered([5, 5, 4, 3, *[0] * 6]), numbered([5, 1, 9, 8]))
    assert ids(Reranker(scorer).rerank("q", ["text"] * 10, top_k=1)) == ["2"]
    assert ids(scorer.seen) == ["0", "1", "2"]


def test_the_first_stages_advice_helps_to_pick_the_contenders():
    scorer = Drafting({}, {"9": 9})
    passages = [Passage(str(place), "text", advice=0 if place == 9 else 5) for place in range(10)]
    Reranker(scorer).ranking("q", passages, wanted=1)
    assert ids(scorer.seen) == ["9", "0"]


def test_a_threshold_on_the_range_of_scores_has_every_candidate_scored():
    scorer = Drafting({"0": 9}, {"0": 9})
    Reranker(scorer).rerank("q", ["text"] * 10, top_k=1, cutoff=Cutoff(min_normalized=0.5))
    assert len(scorer.seen) == 10


def test_out_of_time_a_contender_keeps_its_place_and_the_undrafted_are_still_tried():
    scorer = Drafting({"3": 9, "8": None, "9": None}, {"3": None, "0": 5, "8": 6, "9": None})
    with pytest.warns(ChurimWarning, match="Time ran out before 1 of the contenders"):
        ranking = Reranker(scorer).rerank("q", ["text"] * 10, top_k=1)
    assert ids(ranking) == ["8"]


def test_the_trace_shows_who_got_only_a_draft():
    values = numbered(range(30, 0, -1))
    trace = search(Drafting(values, values), [f"text {number}" for number in range(30)]).trace
    logged = Trace.from_dict(json.loads(json.dumps(trace.to_dict())))
    assert [(each.logit, each.draft) for each in logged.ranking[11:13]] == [(19, None), (None, 18)]


def test_copies_among_the_contenders_never_leave_a_hit_unscored():
    values = numbered([*[9] * 15, *[7] * 15])
    hits = search(Drafting(values, values), ["the same text"] * 15 + [f"text {n}" for n in range(15)]).hits
    assert [hit.logit for hit in hits] == [9, 7, 7, 7, 7]


def test_the_score_cache_keeps_drafts_and_scores_apart():
    scorer = Drafting({"0": 9, "1": 8}, {"0": 9, "1": 7, "5": 3})
    texts = [f"text {number}" for number in range(10)]
    first, again = (Reranker(CachedScorer(scorer)).rerank("q", texts, top_k=1) for _ in range(2))
    assert first == again
    assert (len(scorer.drafts.seen), len(scorer.seen)) == (10, 2)
    assert [hit.logit for hit in Reranker(CachedScorer(scorer)).rerank("q", texts)[:3]] == [9, 7, 3]
    assert CachedScorer(Scripted({"0": Judgement(1)})).draft("q", [Document("0", "new")]) is None


def test_the_rerank_route_scores_only_what_top_n_needs():
    scorer = Drafting({"4": 9, "2": 8}, {"4": 9, "2": 7})
    with hosting(scorer) as client:
        body = {"query": "q", "texts": ["text"] * 10, "top_n": 1, "raw_scores": True}
        assert [(item["index"], item["score"]) for item in client.post("/rerank", json=body).json()] == [(4, 9)]
    assert len(scorer.seen) == 2
