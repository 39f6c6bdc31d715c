import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from churim.documents.passages import MAX_TOKENS, split, split_pages
from churim.text.sentences import estimate_tokens
from churim.text.terms import terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("계약서", "계약서를 보냈다"),
        ("책", "책을 빌렸다"),
        ("눈이", "눈 온 날"),
        ("법", "이 법에서는"),
        ("계약서", unicodedata.normalize("NFD", "계약서를")),
        ("refunding", "Refunds"),
        ("XR200", "the XR-200 router"),
        ("xr-200", "XR200을"),
        ("ＸＲ２００", "XR 200"),
        ("3000", "3,000원"),
    ],
)
def test_a_query_finds_its_other_spellings(query, text):
    assert set(terms(query)) & set(terms(text))


def test_a_product_code_is_the_same_with_or_without_hyphens():
    assert terms("SM-G991N")[-1] == terms("smg991n")[-1]
    assert terms("XR-200") == terms("XR200") != terms("XR-300")


def test_one_syllable_of_a_longer_word_is_no_match():
    assert not set(terms("책")) & set(terms("정책 책임"))


def test_kiwi_adds_morphemes_to_the_bigrams():
    assert not set(terms("걷다")) & set(terms("공원을 걸었다"))
    assert set(terms("걷다", "kiwi")) & set(terms("천천히 공원을 걸었다", "kiwi"))
    assert set(terms("회의\ud83d록")) <= set(terms("회의\ud83d록", "kiwi"))


PIECES = ["연차는 15일이다. ", "It is free. ", "\n\n", "\n", " ", "x" * 300, "가" * 200, "2026. 3. 1. ", "\f"]


@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(1, 40)), max_size=10))
def test_passages_hold_all_the_text_in_order_and_within_their_size(runs):
    text = "".join(piece * count for piece, count in runs)
    spans = split_pages(text)
    assert "".join("".join(text[start:end] for start, end, _ in spans).split()) == "".join(text.split())
    assert all(first[1] <= second[0] for first, second in pairwise(spans))
    assert all(0 <= estimate_tokens(text[start:end]) <= MAX_TOKENS for start, end, _ in spans)


def test_passages_end_at_paragraphs_and_else_at_sentences():
    paragraph = "연차는 해마다 새로 생긴다. " * 25
    assert [end for _, end in split(f"{paragraph}\n\n{paragraph}")] == [len(paragraph) - 1, 2 * len(paragraph) + 1]
    text = paragraph * 5
    assert all(text[start:end].endswith("생긴다.") for start, end in split(text))


def test_form_feeds_number_the_pages():
    assert split_pages("one\f\fthree") == [(0, 3, 1), (5, 10, 3)]
    assert split_pages("one") == [(0, 3, None)]
