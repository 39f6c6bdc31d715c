import csv
import io
import json
from datetime import date, datetime

import office
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from churim import PUBLIC, ChurimError, Document
from churim.documents.candidates import read_candidates
from churim.documents.readers import ENDINGS, read_file
from churim.documents.records import Refusal
from churim.evaluation import load_questions
from churim.text.cells import parse_day


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@pytest.fixture(scope="module")
def read(saved):
    return lambda name, content, **columns: list(read_file(saved(name, content), "f", columns))


PAGE = """<title>안내</title><style>p{}</style><script>var x</script><p>첫째
 <b>둘</b>째<!-- x --> &amp; 셋째<table><tr><td>수량<td> 12</td>\n<td><p>34</table><ul><li>하나<li>둘<br>셋</ul>"""


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.docx", office.word, "주문 안내\n부가세 별도\n반품 불가\n수량 | 12 | 34\n안쪽 | 56\n머리말"),
        ("a.pptx", office.slides, "분기 실적\f\f반품 불가\n수량 | 12 | 34\n부가세 별도"),
        ("a.hwpx", office.hangul, "첫째\t둘째\n부가세 별도\n반품 불가\n수량 | 12 | 34\n안쪽 | 56"),
        ("a.HWP", lambda: office.hwpx(office.hwpx_paragraph("이름만 HWP")), "이름만 HWP"),
        ("a.pdf", lambda: office.pdf("First page", "", "Third page"), "First page\f\fThird page"),
        ("a.html", lambda: PAGE.encode("cp949"), "첫째 둘째 & 셋째\n수량 | 12 | 34\n- 하나\n- 둘\n셋"),
        ("a.csv", lambda: "품목;수량\n\n사과;007\n", "품목 | 수량\n사과 | 007"),
        (
            "a.xlsx",
            lambda: office.workbook(
                {"B2": "000", "C2": "0.00", "D2": "#,##0원", "E2": "0.0%"},
                장부=[["날짜", "내용"], [datetime(2026, 3, 1), 7, 2.5, 12000, 0.125, "NA"]],
            ),
            "장부\n날짜 | 내용\n2026-03-01 | 007 | 2.50 | 12,000원 | 12.5% | NA",
        ),
    ],
)
def test_text_comes_once_and_in_order(read, name, content, text):
    assert [document.text for document in read(name, content())] == [text]


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), stream := io.BytesIO())
    return stream.getvalue()


RECORD = {"id": "007", "title": "NA", "text": "연차, 이월", "allow": ["hr"], "valid_from": "2026-03-01", "값": "2.50"}
HEADER, ROW = ["ID", "제목", "본문", "allow", "시행일", "값"], ["007", "NA", "연차, 이월", "hr", "2026. 3. 1.", "2.50"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'Doc ID,TITLE,Text,Allow,Valid From,값\n007,NA,"연차, 이월",hr,1 Mar 2026,2.50'),
        ("a.csv", ("규정 목록\r\n;;\r\n" + "\r\n\r\n".join(map(";".join, [HEADER, ROW, HEADER]))).encode("cp949")),
        ("a.tsv", "\r".join(map("\t".join, [HEADER, ROW])).encode("utf-16")),
        ("a.xlsx", office.workbook(규정=[["규정 목록"], [], HEADER, [*ROW[:4], datetime(2026, 3, 1), "2.50"]])),
        ("a.json", json.dumps({"documents": [RECORD]}, indent=1)),
        ("a.json", json.dumps(RECORD, indent=1)),
        ("a.jsonl", json.dumps(RECORD).encode("utf-8-sig")),
        ("a.parquet", parquet([RECORD | {"valid_from": date(2026, 3, 1)}])),
    ],
)
def test_a_record_is_the_same_however_it_was_saved(read, saved, name, content):
    expected = Document("007", "연차, 이월", "NA", {"값": "2.50"}, ["hr"], date(2026, 3, 1))
    for [found] in (read(name, content), read_candidates(saved(name, content), {})):
        assert vars(expected).items() <= vars(found).items()


CELLS = st.text(st.sampled_from('ab가 ,;\t|"\n\u2028'), max_size=8).map(lambda cell: f"x{cell}x")


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_cells_survive_any_separator(read, rows, separator):
    csv.writer(stream := io.StringIO(), delimiter=separator).writerows([("title", "text"), *rows])
    assert [(row.title, row.text) for row in read("a.csv", stream.getvalue())] == rows


def test_an_access_column_binds_a_table_that_has_no_text_column(read):
    first, second, third = read("a.csv", "이름,급여,allow\n가,100,hr\n나,200,공개\n다,300,\n")
    assert (first.text, first.allow, second.allow, type(third)) == ("이름: 가\n급여: 100", ("hr",), PUBLIC, Refusal)


def test_an_open_quotation_mark_never_carries_a_restricted_row_into_a_public_one(read):
    found = read("a.csv", 'allow,text\npublic,"open\nhr,secret\n')
    assert [row for row in found if isinstance(row, Document)] == []


def test_named_columns_win(read):
    [document] = read("a.csv", "text,설명,부서\nx,본문이다,hr\n", text="설명", allow="부서")
    assert (document.text, document.allow) == ("본문이다", ("hr",))
    with pytest.raises(ChurimError, match="no column '부서'"):
        read("a.csv", "설명,팀\n본문이다,hr\n", text="설명", allow="부서")


@pytest.mark.parametrize(
    "text",
    ["2026-03-13", "2026. 3. 13.(금)", "2026년 3월 13일", "20260313", "13/03/2026", "3/13/2026", "March 13, 2026"],
)
def test_dates_as_people_write_them(text):
    assert parse_day(text, "day") == parse_day("2026-03-13 09:30", "day") == date(2026, 3, 13)


@pytest.mark.parametrize(
    "text", ["01/02/2026", "26.3.1", "2026-03", "March 2026", "46082", "2026-13-01", "2026-02-28T15:00Z"]
)
def test_dates_that_need_a_guess_are_refused(text):
    with pytest.raises(ChurimError, match=text):
        parse_day(text, "day")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", lambda: office.pdf(None, None), "scanned"),
        ("a.pdf", lambda: office.pdf("x", password="secret"), "encrypted"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
        ("a.hwpx", lambda: office.zipped({"META-INF/manifest.xml": "<encryption-data/>"}), "encrypted"),
        ("a.docx", lambda: office.zipped({"word/document.xml": bytes(257 << 20)}), "larger than 256 MB"),
        ("a.html", lambda: "<div>" * 5000 + "deep", "nested"),
        ("a.hwpx", lambda: office.hwpx("<a>" * 5000 + "</a>" * 5000), "depth"),
        ("a.json", lambda: "[" * 100_000, "nested"),
    ],
)
def test_an_unreadable_file_gives_its_cause(read, name, content, cause):
    with pytest.raises(ChurimError, match=cause):
        read(name, content())


@pytest.mark.parametrize("ending", ENDINGS)
def test_rubbish_is_refused_by_every_reader(read, ending):
    with pytest.raises(ChurimError):
        read(f"a{ending}", b"PK\3\4\0\0" + bytes(range(256)))


def test_candidates_and_questions_use_the_same_readers(saved):
    pages = read_candidates(saved("a.pdf", office.pdf("One", "Two")), {})
    assert [(page.id, page.page, page.text) for page in pages] == [("0", 1, "One"), ("1", 2, "Two")]
    assert [line.text for line in read_candidates(b"a, b\ntext\n", {})] == ["a, b", "text"]
    [question] = load_questions(saved("q.xlsx", office.workbook(s=[["평가"], ["질문", "정답"], ["이월?", "007"]])))
    assert (question.text, question.labels[0].id) == ("이월?", "007")
