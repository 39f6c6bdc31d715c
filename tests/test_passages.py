import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from churim import ChurimError, Document, Passage
from churim.core.places import MAX_HEADER, MAX_HEADING, MAX_SECTION_DEPTH, in_place
from churim.documents.blocks import Code, Content, Heading, ListItem, Page, Paragraph, Table
from churim.documents.layout import file_document
from churim.documents.passages import cut
from churim.text.sentences import estimate_tokens


def passages(source, size=200):
    """Each passage's section and text, for a text or for blocks."""
    document = Document("a", source) if isinstance(source, str) else file_document("a", Content(source))
    return [(place.section, document.text[place.start : place.end]) for place in cut(document, size)]


def sections(source):
    return [section for section, _ in passages(source)]


def check_nothing_is_lost(document, size):
    cuts = cut(document, size)
    texts = [document.text[place.start : place.end] for place in cuts]
    assert "".join("".join(texts).split()) == "".join(document.text.split())
    assert all(first.end <= second.start for first, second in pairwise(cuts))
    assert all(text and estimate_tokens(text) <= size and "\f" not in text for text in texts)
    assert all(place.page in (None, document.text.count("\f", 0, place.start) + 1) for place in cuts)
    assert all(len(place.section) <= MAX_SECTION_DEPTH + 1 and len(place.header) <= MAX_HEADER for place in cuts)
    assert all(0 < len(heading) <= MAX_HEADING for place in cuts for heading in place.section)


PIECES = [
    "연차는 15일이다. ", "It is free. ", "\n\n", "\n", "\r\n", " ", "x" * 300, "가" * 200, "2026. 3. 1. ",
    "\f", "\n# 안내\n", "\n### ", "\n제1조(목적) ", "\n제2장 총칙\n", "\n1. 개요\n", "\n2. 방법\n",
    "\n가. ", "\n□ 현황\n", "\n```\n", "\n===\n", "\na | b\n-|-\n", "1 | 2\n", "\u2028", "\x1c",
]  # fmt: skip
TEXTS = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 2, 30])), max_size=14).map(
    lambda runs: "".join(piece * count for piece, count in runs)
)
ROWS = st.lists(st.tuples(TEXTS, TEXTS), max_size=3).map(tuple)
BLOCKS = st.one_of(
    st.builds(Heading, TEXTS, st.integers(1, 9)),
    st.builds(Paragraph, TEXTS),
    st.builds(ListItem, TEXTS),
    st.builds(Code, TEXTS),
    st.builds(Table, st.just(()) | st.tuples(TEXTS, TEXTS), ROWS, TEXTS),
)


@given(TEXTS, st.sampled_from([32, 200]))
def test_passages_hold_all_of_a_text_in_order_and_within_their_size(text, size):
    check_nothing_is_lost(Document("a", text), size)


@given(st.lists(st.lists(BLOCKS, max_size=4), max_size=3), st.sampled_from([32, 200]))
def test_passages_hold_all_of_any_blocks(pages, size):
    blocks = [block for number, page in enumerate(pages, 1) for block in (Page(2 * number), *page)]
    check_nothing_is_lost(file_document("a", Content(blocks)), size)


def test_markdown_headings_begin_passages():
    text = "# 인사\n## 정규직\n7일\n\n## 계약직 ##\n5일\n\n파견직\n---\n3일"
    assert passages(text) == [
        (("인사", "정규직"), "# 인사\n## 정규직\n7일"),
        (("인사", "계약직"), "## 계약직 ##\n5일"),
        (("인사", "파견직"), "파견직\n---\n3일"),
    ]


def test_a_statute_is_cut_at_its_articles_and_not_at_their_items_or_at_references():
    text = """제1장 총칙 <개정 2020.1.1>
제1조(목적) ① 이 법은
제50조에 따른 시간과
제3조(정의)에 따른 말을 정한다.
1. 근로자
가. 정규직
2. 사용자
가. 사업주
제1조의2 삭제 <2020.1.1>
제2장 휴가
제1절 연차
제15조(일수(日數))연차는 15일이다.
부 칙
제1조 이 법은 공포한 날부터 시행한다.
[별표 1] 여비 지급표
일비는 2만 원"""
    assert sections(text) == [
        ("제1장 총칙", "제1조(목적)"),
        ("제1장 총칙", "제1조의2"),
        ("제2장 휴가", "제1절 연차", "제15조(일수(日數))"),
        ("부 칙", "제1조"),
        ("[별표 1] 여비 지급표",),
    ]


def test_decomposed_hangul_is_numbered_like_composed():
    text = "안내\n제1장 총칙\n제1조(목적) 정한다.\n붙임 1\n가. 국내\n늘었다.\n나. 국외\n줄었다."
    found = passages(unicodedata.normalize("NFD", text))
    assert len(found) == 4
    assert unicodedata.normalize("NFC", str(found)) == str(passages(text))


def test_an_outline_nests():
    text = "Ⅰ. 사업 개요\n1. 배경\n가. 국내\n□ 현황\n○ 늘었다.\n나. 국외\n줄었다.\n2. 목표\n늘린다.\nⅡ. 예산\n3억 원"
    assert sections(text) == [
        ("Ⅰ. 사업 개요", "1. 배경", "가. 국내", "□ 현황"),
        ("Ⅰ. 사업 개요", "1. 배경", "나. 국외"),
        ("Ⅰ. 사업 개요", "2. 목표"),
        ("Ⅱ. 예산",),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "준비물\n1. 신분증\n2. 도장\n3. 통장 사본\n\n창구에 낸다.",
        "1. Open the lid.\nWait a minute.\n2. Close it.\nWait again.",
        "□ 동의\n□ 동의하지 않음\n□ 모름\n위와 같이 답한다.",
        "2026. 3. 1. 시행\n본문\n2026. 4. 1. 개정\n본문",
        "붙임 계획서 1부\n끝",
    ],
)
def test_lists_and_dates_are_no_headings(text):
    assert passages(text) == [((), text)]


def test_an_outline_goes_on_after_a_quoted_article():
    text = "1. 근거\n제4조(지급) 매월 지급한다.\n1. 아동\n2. 보호자\n2. 경과\n2023년 시행"
    assert sections(text) == [("1. 근거", "제4조(지급)"), ("2. 경과",)]


def test_numbers_fill_in_the_levels_that_styles_leave_out():
    blocks = [
        Heading("제1장 총칙", 1),
        Paragraph("제1조(목적) 정한다."),
        Paragraph("제2장 휴가"),
        Heading("제2조(연차)", 2),
    ]
    assert sections([*blocks, Paragraph("15일")]) == [("제1장 총칙", "제1조(목적)"), ("제2장 휴가", "제2조(연차)")]


def test_a_heading_set_as_a_table_of_one_row():
    blocks = [Table((), (("Ⅰ", "배경"),)), Paragraph("늘었다."), Table((), (("Ⅱ", "대책"),)), Paragraph("줄인다.")]
    assert sections(blocks) == [("Ⅰ 배경",), ("Ⅱ 대책",)]


def test_headings_without_a_body_are_kept_together():
    assert passages("# 차례\n## 가\n## 나\n# 본문\n글") == [
        (("차례",), "# 차례\n## 가\n## 나"),
        (("본문",), "# 본문\n글"),
    ]


@pytest.mark.parametrize(
    "source",
    [
        "(단위: 원)\n\n항목 | 보증금 | 월세\n-|-|-\n사물함 | 40\n주차 |  | 40\n\n끝",
        [
            Paragraph("(단위: 원)"),
            Table(("항목", "보증금", "월세"), (("사물함", "40", ""), ("주차", "", "40"))),
            Paragraph("끝"),
        ],
    ],
)
def test_a_row_stands_alone_under_its_caption_and_header(source):
    document = Document("a", source) if isinstance(source, str) else file_document("a", Content(source))
    first, second, after = cut(document)
    assert document.text[second.start : second.end] == "주차 |  | 40"
    assert (first.section, first.header) == (second.section, second.header) == (("(단위: 원)",), "항목 | 보증금 | 월세")
    assert (after.section, after.header) == ((), "")


def test_passages_end_at_paragraphs_and_else_at_sentences():
    paragraph = ("연차는 해마다 새로 생긴다. " * 15).strip()
    assert [text for _, text in passages(f"{paragraph}\n\n{paragraph}")] == [paragraph] * 2
    assert all(text.endswith("생긴다.") for _, text in passages(f"{paragraph} " * 5))


def test_a_list_is_cut_between_its_outermost_items():
    item = "① 다음을 지킨다.\n" + "".join(f"{number}. 문을 닫고 불을 끄고 나간다.\n" for number in range(1, 6))
    assert [text[0] for _, text in passages(item * 5)] == ["①"] * len(passages(item * 5))


@pytest.mark.parametrize("size", range(32, 60, 3))
def test_a_marker_stays_with_its_item(size):
    text = " ".join(f"{marker}. 담당자는 서류를 받아 대장에 적는다." for marker in "가나다라마바사" * 3)
    assert all(text.endswith("적는다.") for _, text in passages(text, size))


@pytest.mark.parametrize("sentences", range(1, 14))
def test_short_code_stays_whole(sentences):
    code = "```sh\n" + "svc stop ledger\n\n# then verify\n" * 8 + "```"
    prose = "Each step is signed off by the person on duty. " * sentences
    assert any(code in text for _, text in passages(f"# Restore\n{prose}\n\n{code}\n\n{prose}", 100))


def test_form_feeds_number_the_pages_and_a_section_goes_on_across_them():
    cuts = cut(Document("a", "# A\none\f\fthree"))
    assert [(place.start, place.page, place.section) for place in cuts] == [(0, 1, ("A",)), (9, 3, ("A",))]
    assert cut(Document("a", "one"))[0].page is None


def test_a_size_that_holds_no_sentence_is_refused():
    with pytest.raises(ChurimError, match="32 tokens or more"):
        cut(Document("a", "text"), 0)


def test_models_read_a_passage_below_its_place_and_nothing_twice():
    def read(text, title="", **place):
        return in_place(Passage("a", text, title, **place))

    place = {"file": "공지/본원/편의_안내.docx", "title": "이용 안내", "section": ("이용 안내", "1. 주차")}
    assert read("월 4만 원", **place) == "공지 > 본원 > 편의 안내 > 이용 안내 > 1. 주차\n월 4만 원"
    assert read("1. 주차\n월 4만 원", **place) == "공지 > 본원 > 편의 안내 > 이용 안내\n1. 주차\n월 4만 원"
    assert read("1 | 2", "a.csv", file="a.csv", header="x | y") == "a\nx | y\n1 | 2"
    assert read("text") == "text"
    assert len(read("", "t" * 5000, file="d/" * 500 + "f" * 500, section=("h" * 100, "g" * 100, "i" * 100))) < 700
