import math
import random
import time
from dataclasses import replace

import pytest

from churim import ChurimError, Cutoff, Judgement, LogitScale, Passage, Pipeline, Settings
from churim.evaluation import Label, Question, tune
from churim.evaluation.calibration import fit_calibration, reliability, threshold_for

QUESTIONS = [Question(str(number), str(number), (Label(f"d{number % 25}"),)) for number in range(60)]


class Shelf:
    """Holds the answers to the first 15 of every 25 questions, at ranks 1 to 15."""

    name = "shelf"

    def retrieve(self, query, eligibility, limit):
        return [Passage(f"d{number}", f"text {number}") for number in range(15)]


class Judge:
    name, order_only = "judge", False

    def __init__(self, skill=8, seconds=0.0):
        self.skill, self.seconds, self.identity, self.pairs = skill, seconds, f"judge {skill}", 0

    def score(self, query, candidates, deadline=None, cancel=None):
        self.pairs += len(candidates)
        time.sleep(self.seconds * len(candidates))
        return [Judgement(self.skill * (c.id == f"d{int(query) % 25}") - 4 + int(query) / 100) for c in candidates]


def test_tuning_finds_the_pool_scores_each_pair_once_and_can_return_nothing(tmp_path):
    judge = Judge()
    result = tune(QUESTIONS, retrievers=[Shelf()], reranker=judge, pools=(5, 15), min_precision=0.95)
    assert (result.settings.rerank, result.settings.pool, result.settings.top_k) == (True, 15, 1)
    assert result.findings["held_out"]["gain"]["low"] > 0
    assert result.findings["fitted_on"] + result.findings["held_out"]["queries"] == 60
    assert judge.pairs == 60 * 15 + 7 * (5 + 15)  # and a sample of 7, timed afresh
    assert result.findings["calibration"]["brier"] < result.findings["calibration"]["base_rate_brier"]

    result.settings.save(tmp_path / "settings.json")
    pipeline = Pipeline(None, judge, retrievers=[Shelf()], settings=Settings.load(tmp_path / "settings.json"))
    assert pipeline.search("58").hits[0].probability > 0.9
    assert pipeline.search("20").hits == []


@pytest.mark.parametrize(("judge", "latency_ms"), [(Judge(skill=-8), None), (Judge(seconds=0.02), 90)])
def test_no_reranker_is_recommended_when_it_harms_or_is_too_slow(judge, latency_ms):
    result = tune(QUESTIONS[:12], retrievers=[Shelf()], reranker=judge, pools=(5,), latency_ms=latency_ms)
    assert (result.settings.rerank, result.settings.calibration) == (False, None)


def test_too_few_distinct_questions_are_refused():
    repeated = [Question(str(number), "1", (Label("d1"),)) for number in range(30)]
    with pytest.raises(ChurimError, match="at least 10 different"):
        tune(repeated, retrievers=[Shelf()], reranker=Judge())


def test_calibration_recovers_a_known_curve():
    chance = random.Random(0)
    logits = [chance.uniform(-10, 10) for _ in range(40000)]
    hits = [(logit, chance.random() < 1 / (1 + math.exp(-0.5 * logit - 1))) for logit in logits]
    calibration = fit_calibration(hits[:20000], "model")
    assert (calibration.slope, calibration.intercept) == pytest.approx((0.5, 1), abs=0.1)
    assert reliability(calibration, hits[:20000], hits[20000:])["error"] < 0.03
    assert fit_calibration([(1, True), (2, True)], "model") is None


def test_the_threshold_is_the_lowest_that_keeps_the_precision():
    hits = [(5, True), (4, False), (3, True), (2, True), (1, False)]
    assert [threshold_for(hits, precision) for precision in (1, 0.75, 0.6)] == [5, 2, 1]
    assert threshold_for([(1, False)], 0.5) is None


def test_a_setting_that_is_given_is_not_swept():
    given = {"pool": 7, "merge": "rrf", "prior_weight": 0.25, "top_k": 4}
    settings = tune(QUESTIONS, retrievers=[Shelf()], reranker=Judge(), **given).settings
    assert {name: getattr(settings, name) for name in given} == given


def test_the_datasets_own_splits_are_kept():
    questions = [replace(question, split="train" if int(question.id) < 20 else "test") for question in QUESTIONS]
    findings = tune(questions, retrievers=[Shelf()], reranker=Judge(), pools=[5]).findings
    assert (findings["fitted_on"], findings["held_out"]["queries"]) == (20, 40)


class Lucky(Judge):
    """Puts the answer first for every third question, but is sure only of question 0."""

    def score(self, query, candidates, deadline=None, cancel=None):
        number = int(query)
        favourite = f"d{number % 25}" if number % 3 == 0 else f"d{(number + 1) % 15}"
        logit = 30 if number == 0 else 20 - number / 100
        return [Judgement(logit if candidate.id == favourite else -4) for candidate in candidates]


def test_a_threshold_that_returns_almost_nothing_is_refused(tmp_path):
    questions = [replace(question, split="train" if int(question.id) < 30 else "test") for question in QUESTIONS]
    result = tune(questions, retrievers=[Shelf()], reranker=Lucky(), rerank=True, pools=[15], min_precision=0.9)
    threshold = result.findings["calibration"]["threshold"]
    assert (threshold["refused"], threshold["held_out"]["context_recall"]) == (True, 0)
    assert result.settings.cutoff.min_logit is None
    assert result.findings["held_out"]["context_recall"] > 0
    result.write_report(tmp_path / "report.html")
    assert "almost nothing" in (tmp_path / "report.html").read_text()
    with pytest.raises(ChurimError, match="almost nothing"):
        tune(QUESTIONS, retrievers=[Shelf()], reranker=Judge(), pools=[15], cutoff=Cutoff(min_logit=50))


class Generous(Judge):
    """Gives its favourite a logit that passes the default floor, even if the question has no answer."""

    scale = LogitScale(-8, 10)

    def score(self, query, candidates, deadline=None, cancel=None):
        has_answer = int(query) < 100
        favourite = f"d{int(query) % 15}"
        return [Judgement((9 if has_answer else 2) if c.id == favourite else -8) for c in candidates]


@pytest.mark.parametrize(("unanswerable", "moves"), [(0, False), (2, False), (30, True)])
def test_the_floor_moves_only_if_enough_questions_ask_for_it(unanswerable, moves):
    questions = [Question(str(number), str(number), (Label(f"d{number % 15}"),)) for number in range(30)]
    questions += [Question(str(number), str(number), ()) for number in range(100, 100 + unanswerable)]
    result = tune(questions, retrievers=[Shelf()], reranker=Generous(), pools=[15])
    held_out = result.findings["held_out"]
    assert list(result.findings["changed"]) == (["min_relevance"] if moves else [])
    assert held_out["context_recall"] == 1
    if moves:
        assert (result.findings["held_out_before"]["abstained"], held_out["abstained"]) == (0, 1)


class Witness:
    """Scores either the answer highest, or the passage after it."""

    def __init__(self, score_kind, offset, high):
        self.name = self.score_kind = score_kind
        self.offset, self.high = offset, high

    def retrieve(self, query, eligibility, limit):
        order = [(int(query) + self.offset + step) % 15 for step in range(15)]
        return [Passage(f"d{n}", f"text {n}", score=self.high if n == order[0] else 0.0) for n in order]


def test_a_weight_that_clearly_misleads_is_changed():
    questions = [Question(str(number), str(number), (Label(f"d{number % 15}"),)) for number in range(30)]
    retrievers = [Witness("bm25", 1, 10.0), Witness("cosine", 0, 0.5)]
    result = tune(questions, retrievers=retrievers, reranker=Judge(skill=0), pools=[15], prior_weight=1)
    assert result.settings.bm25_weight < Settings().bm25_weight
    assert list(result.findings["changed"]) == ["bm25_weight"]
    assert (result.findings["held_out_before"]["first_is_right"], result.findings["held_out"]["first_is_right"]) == (
        0,
        1,
    )


@pytest.mark.parametrize(("deep_answers", "pool"), [(1, 2), (12, 15)])
def test_a_slower_pool_needs_a_clear_gain(deep_answers, pool):
    numbers = [25 * n + (14 if n < deep_answers else 0) for n in range(24)]
    questions = [
        Question(str(n), str(n), (Label(f"d{n % 25}"),), split="train" if position < 18 else "test")
        for position, n in enumerate(numbers)
    ]
    judge, start = Judge(seconds=0.01), Settings(pool=2)
    result = tune(questions, retrievers=[Shelf()], reranker=judge, rerank=True, pools=[2, 15], settings=start)
    assert result.settings.pool == pool
