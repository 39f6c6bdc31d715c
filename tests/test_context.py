import random

import pytest
from conftest import Listed, Scripted, ids
from hypothesis import given
from hypothesis import strategies as st

from churim import ChurimError, Cutoff, Passage, Pipeline
from churim.context import duplicates
from churim.context.duplicates import DuplicateFinder, near_duplicates

CLOSE, SPLIT = [0.93, 0.88, 0.84, 0.81, 0.79], [0.95, 0.91, 0.66, 0.62, 0.59]


@pytest.mark.parametrize(
    ("scores", "cutoff", "kept"),
    [
        (CLOSE, Cutoff(min_normalized=0.5), 2),
        (CLOSE, Cutoff(gap=True), 5),
        (SPLIT, Cutoff(gap=True), 2),
        (CLOSE, Cutoff(gap=0.05), 1),
        (CLOSE, Cutoff(min_score=0.84), 3),
        (SPLIT, Cutoff(gap=True, min_score=0.92), 1),
        ([0.5, 0.0], Cutoff(min_score=0), 2),
        ([0.5, None], Cutoff(min_score=0), 1),
        ([0.5, 0.5, 0.4], Cutoff(gap=0), 2),
        ([0.5, -0.5], Cutoff(min_logit=0), 1),
        ([0.4] * 3, Cutoff(min_normalized=1, gap=True), 3),
        ([0.1], Cutoff(min_normalized=0.9, gap=True), 1),
        ([], Cutoff(min_normalized=0.9, gap=True), 0),
    ],
)
def test_cutoffs(scores, cutoff, kept):
    assert cutoff.reasons(scores, scores).count(None) == kept


@given(st.lists(st.floats(0, 1)), st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_a_cutoff_keeps_a_prefix_and_relative_rules_keep_the_best(scores, least, share, gap):
    scores.sort(reverse=True)
    kept = [reason is None for reason in Cutoff(min_score=least, min_normalized=share, gap=gap).reasons(scores, scores)]
    assert kept == sorted(kept, reverse=True)
    assert not any(Cutoff(min_normalized=share, gap=gap).reasons(scores, scores)[:1])


@pytest.mark.parametrize("fields", [{"min_score": 5}, {"top_k": -1}, {"min_logit": float("nan")}, {"least": 1}])
def test_a_wrong_cutoff_is_named(fields):
    with pytest.raises(ChurimError, match=next(iter(fields))):
        Cutoff(**fields)


def search(passages, logits, **options):
    return Pipeline(None, Scripted(logits), retrievers=[Listed(passages)], prior_weight=0).search("q", **options)


def test_near_duplicates_collapse_unless_a_fact_differs():
    text = "Unused leave of up to 10 days is carried over to the next year, and has to be taken before the summer. " * 2
    texts = [text, text.upper().replace(",", " ,"), text.replace("10", "12"), text.replace(" is ", " is not ", 1)]
    result = search([Passage(str(place), variant) for place, variant in enumerate(texts)], {})
    assert ids(result.hits) == ["0", "2", "3"]
    assert result.trace.candidates[1].outcome == "duplicate"


@pytest.mark.parametrize(("other", "expected"), [(2, "aaab"), (-6, "aaaa")])
def test_one_document_fills_the_context_only_if_no_other_is_relevant(other, expected):
    passages = [Passage("a", f"part {number}", number=number) for number in range(5)] + [Passage("b", "another")]
    result = search(passages, {"a": 3, "b": other}, top_k=4)
    assert "".join(ids(result.hits)) == expected
    assert result.trace.candidates[3].outcome == ("document_limit" if other > 0 else "delivered")


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(-5, 5)), max_size=12), st.integers(0, 6))
def test_the_context_is_as_full_as_it_may_be_and_stays_in_order(specs, top_k):
    passages = [Passage(name, f"part {number}", number=number) for number, (name, _) in enumerate(specs)]
    result = search(passages, {p.key: logit for p, (_, logit) in zip(passages, specs, strict=True)}, top_k=top_k)
    logits = [hit.logit for hit in result.hits]
    assert len(logits) == min(top_k, len(specs))
    assert logits == sorted(logits, reverse=True)
    assert logits[:1] == sorted((logit for _, logit in specs), reverse=True)[: min(top_k, 1)]


def random_letters(generator, length):
    return "".join(generator.choices("abcdefghijklm", k=length))


@given(st.integers(0, 1000), st.integers(0, 400))
def test_the_duplicate_finder_agrees_with_comparing_every_pair(seed, length):
    generator = random.Random(seed)
    text = random_letters(generator, length)
    finder = DuplicateFinder()
    finder.add(0, text)
    for _ in range(30):
        # Edits of about a tenth, so that variants fall on both sides of the threshold.
        removed, added = generator.choices(range(length // 8 + 2), k=2)
        variant = text[removed:] + random_letters(generator, added)
        assert finder.has_duplicate(variant) == near_duplicates(text, variant)
    finder.remove(0)
    assert not finder.has_duplicate(text)


def test_a_long_context_does_not_compare_every_pair(monkeypatch):
    comparisons = []
    monkeypatch.setattr(duplicates, "_are_alike", lambda *pair: comparisons.append(pair))
    generator = random.Random(0)
    passages = [Passage(str(number), random_letters(generator, 500)) for number in range(400)]
    assert len(search(passages, {}, top_k=400).hits) == 400
    assert len(comparisons) < 400
