from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from churim.documents.passages import MAX_TOKENS, split, split_pages
from churim.text.sentences import estimate_tokens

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
