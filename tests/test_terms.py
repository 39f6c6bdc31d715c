"""The analyzer: what finds what."""

import shutil
import unicodedata
from datetime import date
from pathlib import Path

import pytest
from conftest import ids
from hypothesis import given
from hypothesis import strategies as st

from churim import Document, Index, Pipeline, sync
from churim.index import migration, rows
from churim.text.hanja import readings
from churim.text.terms import query_terms, terms
from churim.text.words import normalize, word_terms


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
    assert set(query_terms(query)) & set(terms(text))


def test_a_product_code_is_the_same_with_or_without_hyphens():
    assert terms("SM-G991N")[-1] == terms("smg991n")[-1]
    assert terms("XR-200") == terms("XR200") != terms("XR-300")


def test_one_syllable_of_a_longer_word_is_no_match():
    assert not set(terms("책")) & set(terms("정책 책임"))


def test_kiwi_adds_morphemes_to_the_bigrams():
    assert not set(terms("걷다")) & set(terms("공원을 걸었다"))
    assert set(terms("걷다", "kiwi")) & set(terms("천천히 공원을 걸었다", "kiwi"))
    assert set(terms("회의\ud83d록")) <= set(terms("회의\ud83d록", "kiwi"))


SAME = [
    "300만원|3,000,000원|3백만 원|삼백만원|삼백만 원|300만 원|3백만원|3,000천원",
    "1억 2천만|1억2000만|1억 2천|1.2억|120,000,000|일억이천만 원",
    "1.5억|1억 5천만|150 million|$150M|$0.15bn",
    "$3 million|three million|3,000,000.00|300만",
    "만 원|1만원|10,000원",
    "3만 5천원|35,000원|3만5000원|삼만오천원",
    "15조 원|15 trillion|십오조원",
    "2026년 7월 9일|2026-07-09|2026. 7. 9.|2026.07.09|2026/7/9|'26. 7. 9.|26년 7월 9일|July 9, 2026|9th of July 2026",
    "2026년 7월 9일|Jul. 9 2026|9-Jul-2026|7/9/2026|9.7.2026|20260709|26.07.09|2026-07-09T10:00",
    "7월 9일|July 9|9 July|7. 9.(목)|7/9(목)",
    "2026년 7월|July 2026|2026-07|2026. 7.",
    "제15조|15조|제 15 조|Article 15|Art. 15|§ 15",
    "제15조의2|15조의2|제 15 조의 2|Article 15-2",
    "별표 1|[별표1]|별표 제1호|Annex 1",
]


@pytest.mark.parametrize("forms", SAME)
def test_every_form_holds_all_that_the_first_asks_for(forms):
    first, *others = forms.split("|")
    wanted = {term for term in query_terms(first) if term != "원" and not term.startswith("#")}
    for form in others:
        assert wanted <= set(terms(f"기준은 {form} 입니다")), form
        assert wanted <= set(query_terms(form)), form


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("300만", "500만 또는 300명"),
        ("100만", "(단위: 백만원)"),
        ("10,000", "만족도와 사원"),
        ("50,000", "5만큼"),
        ("제15조", "제15조의2와 제150조, 15일, 예산 15조 원, 15조 3천억"),
        ("제3장", "숙제 3장"),
        ("별표 1", "제1조와 별표 10"),
        ("5월", "you may go for 5개월"),
        ("7월 9일", "2026-13-09"),
        ("IT", "it is its own"),
        ("what is it", "IT팀"),
        ("who approves", "WHO"),
        ("연차 or 반차", "OR"),
        ("OR", "LOSS OR DAMAGE"),
        ("C++", "C and C#"),
        ("C", "C++ and C#"),
    ],
)
def test_what_only_looks_alike_is_no_match(question, text):
    assert not set(query_terms(question)) & set(terms(text))


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("7월", "2026-07-09"),
        ("July", "2026.7.9"),
        ("in May", "5월 1일"),
        ("2026년", "2026.7.9"),
        ("1,577", "$1,577 million"),
        ("$1,577 million", "Capital expenditure | 1,577"),
        ("17조내용", "제17조"),
        ("3조각", "조각"),
        ("200만", "100만 200만"),
        ("제15조", "제15조의 2항"),
        ("IT", "IT팀"),
        ("it팀", "IT"),
        ("it support", "I.T."),
        ("as 접수", "A/S는"),
        ("a/s", "AS"),
        ("advice of the who", "WHO"),
        ("c++", "C++17"),
        ("C#으로", "c#"),
        ("memo", "M E M O"),
        ("목적", "목  적:"),
        ("법", "法"),
    ],
)
def test_a_part_or_a_short_name_matches(question, text):
    assert set(query_terms(question)) & set(terms(text))


@pytest.mark.parametrize(
    ("hangul", "written"),
    [
        ("임대차 보증금", "賃貸借 保證金"),
        ("노동 과로사", "勞動 過勞死"),
        ("해외여행", "海外旅行"),
        ("부동산 불법", "不動産 不法"),
        ("이율 법률", "利率 法律"),
        ("출장복명서", "출 장 복 명 서"),
        ("계약서", "契 約 書"),
    ],
)
def test_hanja_and_letter_spaced_titles_hold_the_whole_word(hangul, written):
    assert set(query_terms(hangul)) <= set(terms(written))
    assert set(terms(hangul)) <= set(query_terms(written))


def test_readings_from_the_first_to_the_last_hanja():
    assert [readings(character) for character in "伽樂女詰a"] == [
        ("가",),
        ("낙", "락", "악", "요"),
        ("녀", "여"),
        ("힐",),
        ("a",),
    ]


def spelt_in_korean(number):
    words = ""
    for large_unit, size in (("조", 10**12), ("억", 10**8), ("만", 10**4), ("", 1)):
        group = f"{number // size % 10**4:04}"
        for digit, small_unit in zip(group, ("천", "백", "십", ""), strict=True):
            if digit != "0":
                words += " 일이삼사오육칠팔구"[int(digit)] + small_unit
        if group != "0000":
            words += large_unit + " "
    return words.strip()


@given(st.integers(1, 10**10), st.integers(0, 9999))
def test_an_amount_in_words_has_its_value(ten_thousands, rest):
    number = ten_thousands * 10**4 + rest
    if ten_thousands % 10**4:  # 1억 2천 is read as 1억 2천만
        assert query_terms(f"{spelt_in_korean(number)} 원") == query_terms(f"{number:,}원")


@given(st.dates(date(1950, 1, 1), date(2049, 12, 31)))
def test_a_day_is_the_same_in_every_form(day):
    korean = f"{day.year}년 {day.month}월 {day.day}일"
    for form in (f"{day}", f"{day:%B %d, %Y}", f"{day:%d %b %Y}", f"{day:'%y.%m.%d.}"):
        assert query_terms(form) == query_terms(korean)


PIECES = [
    *"0159 .,-/'$§#+제조의만억천백원년월일삼法\n\ud83d٣",
    "2026",
    "may",
    "million",
    "별표",
    "단위",
    "article",
    "IT",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_plain_terms_and_finds_itself_in_an_older_index(text):
    assert all(term.split() == [term] for term in terms(text) + query_terms(text))
    assert set(word_terms(normalize(text).casefold())) <= set(query_terms(text, version=1))


def test_only_a_heading_that_opens_with_an_article_belongs_to_it():
    [in_heading] = set(query_terms("제15조")) - set(terms("제15조"))
    assert in_heading in terms("", headings=["제2장 휴가", "제15조(연차)"])
    assert in_heading not in terms("", headings=["제16조(제15조의 예외)", "개정된 제15조", "제15조의2"])


def test_amounts_and_dates_are_told_apart_in_an_index(index):
    texts = ["포상금 3,000,000원", "포상금 300,000원", "포상금 500만원", "2026-07-09 점검", "2026년 7월 19일 점검"]
    index.add([Document(text, text) for text in texts])
    pipeline = Pipeline(index, None, retrieval="bm25")
    questions = ["포상금 300만원", "포상금 삼십만 원", "포상금 5,000,000원", "2026년 7월 9일 점검", "July 19, 2026"]
    assert [pipeline.search(question).hits[0].id for question in questions] == texts


def test_texts_that_differ_only_in_a_programming_language_are_all_delivered(index):
    index.add([Document(name, f"채용 우대: {name} 경력자") for name in ("C", "C++", "C#")])
    assert sorted(ids(Pipeline(index, None).search("채용 우대").hits)) == ["C", "C#", "C++"]


STATUTE = """제14조(적용) 제15조와 제15조의2는 수습 직원에게도 적용한다. 제15조의 기간은 제15조에 따라 센다.

제15조(연차 휴가) 사용자는 1년간 80퍼센트 이상 출근한 근로자에게 유급휴가를 주어야 한다.

제15조의2(휴가의 이월) 제15조의 휴가는 다음 해로 넘길 수 있다.

제16조(예외) 제15조는 임원에게 적용하지 않는다.
"""


def test_an_article_comes_before_those_that_cite_it(index, reranker):
    index.add([Document("rules", STATUTE, "취업규칙")])
    pipeline = Pipeline(index, reranker)
    questions = {"제15조": "제15조(", "취업규칙 15조": "제15조(", "제 15 조 내용": "제15조(", "15조의2": "제15조의2("}
    for question, heading in questions.items():
        for searcher in (pipeline, Pipeline(index, None)):
            assert searcher.search(question).hits[0].section[-1].startswith(heading), question


def test_an_older_index_is_searched_as_it_is_and_then_analyzed_anew(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("formats") / "index-1.zip", tmp_path / "index")
    with pytest.MonkeyPatch.context() as version_1:
        version_1.setattr(migration, "ANALYZER_VERSION", 1)
        version_1.setattr(rows, "terms", lambda text, *_, **__: word_terms(normalize(text).casefold()))
        Index(tmp_path / "index").add([Document("added", "C++ 수당은 300만원", allow=["hr"])])

    def found(question, groups=("hr",)):
        return ids(Pipeline(Index(tmp_path / "index"), None, retrieval="bm25").search(question, groups=groups).hits)

    assert (found("C++"), found("300만원"), found("3000000")) == (["added"], ["added"], [])
    (tmp_path / "notice.txt").write_text("주차 안내", "utf-8")
    sync(Index(tmp_path / "index"), tmp_path / "notice.txt")
    assert (found("C++"), found("3000000"), found("3000000", groups=[])) == (["added"], ["added"], [])
