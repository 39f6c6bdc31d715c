"""What an office file shows is what is indexed."""

import lzma
from datetime import date
from functools import partial
from pathlib import Path

import docx
import office
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from hypothesis import given
from hypothesis import strategies as st
from office import W, with_parts
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from churim.documents import hwp
from churim.documents.grids import Cell, spread, table_blocks
from churim.documents.markup import plain_text
from churim.documents.passages import cut

SAMPLES = Path(__file__).with_name("samples")  # older formats, as LibreOffice saves them


@pytest.fixture
def read(tmp_path):
    return partial(office.read, tmp_path)


def sample(name):
    return lzma.decompress((SAMPLES / f"{name}.xz").read_bytes())


def rows(document):
    """Each table row's header and last line."""
    cuts = [place for place in cut(document) if place.header]
    return [(place.header, document.text[place.start : place.end].splitlines()[-1]) for place in cuts]


def test_word_numbers_raised_text_and_equations(read):
    document = docx.Document()
    document.add_heading("취업규칙", 0)
    for title in ("(목적) 정한다.", "(정족수) "):
        paragraph = document.add_paragraph(title)
        paragraph._p.get_or_add_pPr().append(
            parse_xml(f'<w:numPr {W}><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>')
        )
    fraction = "<m:f><m:num><m:r><m:t>2</m:t></m:r></m:num><m:den><m:r><m:t>3</m:t></m:r></m:den></m:f>"
    math = "http://schemas.openxmlformats.org/officeDocument/2006/math"
    paragraph._p.append(parse_xml(f'<m:oMath xmlns:m="{math}">{fraction}</m:oMath>'))
    paragraph = document.add_paragraph("10")
    paragraph.add_run("-5").font.superscript = True
    paragraph.add_run(" H")
    paragraph.add_run("2").font.subscript = True
    paragraph.add_run("5만 원").font.strike = True
    level = '<w:lvl w:ilvl="0"><w:start w:val="15"/><w:numFmt w:val="decimal"/><w:lvlText w:val="제%1조"/></w:lvl>'
    numbering = (
        f'<w:numbering {W}><w:abstractNum w:abstractNumId="1">{level}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num></w:numbering>'
    )
    [found] = read("a.docx", with_parts(office.saved(document), {"word/numbering.xml": numbering}))
    assert found.text == "취업규칙\n제15조 (목적) 정한다.\n제16조 (정족수)  \\frac{2}{3}\n10⁻⁵ H₂~~5만 원~~"
    assert (found.title, cut(found)[-1].section) == ("취업규칙", ("취업규칙", "제16조 (정족수)"))


def test_word_hides_text_directly_or_by_a_style(read):
    document = docx.Document()
    document.styles.add_style("Secret", 1).font.hidden = True
    document.styles.add_style("Child", 1).base_style = document.styles["Secret"]
    document.add_paragraph("보임").add_run("원가").font.hidden = True
    document.add_paragraph("하한선", "Child").add_run("다시 보임").font.hidden = False
    [found] = read("a.docx", office.saved(document))
    assert (found.text, found.hidden) == ("보임\n다시 보임", {"pieces of text": 2})


@pytest.mark.parametrize("name", ["text.doc", "text.odt", "text.rtf"])
def test_other_text_formats_leave_out_hidden_and_deleted_text(read, name):
    [found] = read(name, sample(name))
    assert found.text == "배양 기준\n균 수는 10⁵ 이하\n기울임 굵게"
    assert found.hidden["pieces of text"] > 0


def test_a_doc_that_ends_with_an_embedded_archive_is_still_a_doc(read):
    [found] = read("text.doc", sample("text.doc") + office.zipped({"theme.xml": "<a/>"}))
    assert found.text.startswith("배양 기준")


def test_slides_keep_their_numbers_titles_and_charts_but_nothing_hidden(read):
    deck = pptx.Presentation()
    hidden, charted, untitled = [deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (5, 5, 6)]
    hidden.shapes.title.text = "내부용"
    hidden._element.set("show", "0")
    data = CategoryChartData()
    data.categories = ["대전", "광주"]
    data.add_series("반품", (37, 52))
    chart = charted.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 99, 99, data).chart
    chart.chart_title.text_frame.text = "지점별 건수"
    charted.shapes.title.text = "실적"
    charted.shapes._spTree.append(charted.shapes.title._element)
    shown, unseen = [untitled.shapes.add_textbox(0, 0, 9, 9) for _ in range(2)]
    unseen.text_frame.text = "원가"
    unseen._element[0][0].set("hidden", "1")
    shown.text_frame.text = "10"
    exponent = shown.text_frame.paragraphs[0].add_run()
    exponent.text = "5"
    exponent.font._element.set("baseline", "30000")
    [found] = read("a.pptx", office.saved(deck))
    assert found.text == "\f실적\n지점별 건수\n| 반품\n대전 | 37\n광주 | 52\f10⁵"
    assert [(place.page, place.section) for place in cut(found)] == [(2, ("실적", "지점별 건수"))] * 2 + [(3, ())]
    assert found.hidden == {"slides": 1, "shapes": 1}


def test_a_hidden_slide_of_a_ppt_is_left_out_with_its_notes(read):
    [found] = read("slides.ppt", sample("slides.ppt"))
    assert (found.text, found.hidden) == ("하나\n- 본문 하나\n노트 하나\n셋\n- 본문 셋\n노트 셋", {"slides": 1})


@pytest.mark.parametrize(
    ("value", "pattern", "shown"),
    [
        (0.0275, "0.##%", "2.75%"),
        (2.5, "#.##", "2.5"),
        (2.5, "General", "2.5"),
        (1200, '"$"#,##0', "$1,200"),
        (1200, '[$₩-412]#,##0" 이상"', "₩1,200 이상"),
        (-1200, "#,##0;(#,##0)", "(1,200)"),
        (1_250_000, '#,##0,"천원"', "1,250천원"),
        (1000001234, "000-0000-0000", "010-0000-1234"),
        (0.00032, "0.0E+00", "3.2E-04"),
        (1e-20, "0.0E+00", "1.0E-20"),
        (1.5, "[h]:mm", "36:00:00"),
        (7, ";;;", ""),
        (date(2026, 3, 1), "mm-dd-yy", "2026-03-01"),
        ("=A1+1", "0", "=A1+1"),
        (CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "5")), "General", "10⁵"),
    ],
)
def test_a_cell_is_what_excel_shows(read, value, pattern, shown):
    [found] = read("a.xlsx", office.workbook({"B1": pattern}, Sheet1=[["값", value, "끝"]]))
    assert found.text == (f"값 | {shown} | 끝" if shown else "값 | 끝")


def test_a_sheet_has_titles_merged_cells_and_several_tables(read):
    book = openpyxl.Workbook()
    grid = [
        ["요금표"],
        ["분류", "항목", "비용", None],
        [None, None, "2025", "2026"],
        ["MRI", "뇌", 1, 2],
        [None, "목", None, 4],
    ]
    for row in [*grid, [], ["CT", "배", 5, 6], [], ["할인"], ["대상", "비율"], ["직원", 30]]:
        book.active.append(row)
    for area in ("A1:D1", "A2:A3", "B2:B3", "C2:D2", "A4:A5"):
        book.active.merge_cells(area)
    [found] = read("a.xlsx", office.saved(book))
    header = "분류 | 항목 | 비용 2025 | 비용 2026"
    assert rows(found) == [
        (header, "MRI | 뇌 | 1 | 2"),
        (header, "MRI | 목 |  | 4"),
        (header, "CT | 배 | 5 | 6"),
        ("대상 | 비율", "직원 | 30"),
    ]
    assert [cut(found)[index].section for index in (1, 3)] == [("요금표",), ("할인",)]


def test_a_csv_may_have_a_header_of_two_rows(read):
    [found] = read("a.csv", "부서,,실적,\n본부,팀,2025,2026\n경영,인사,7,9\n")
    assert rows(found) == [("부서 본부 | 팀 | 실적 2025 | 2026", "경영 | 인사 | 7 | 9")]


def test_what_a_workbook_hides_is_left_out_but_filtered_rows_are_content(read):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["품목", "원가", "판매가"], ["의자", 4, 9], ["책상", 5, 12], ["비밀", 1, 2]):
        sheet.append(row)
    sheet.auto_filter.ref = "A1:C3"
    sheet.auto_filter.add_filter_column(0, ["의자"])
    sheet.row_dimensions[3].hidden = sheet.row_dimensions[4].hidden = sheet.column_dimensions["B"].hidden = True
    book.create_sheet().append(["하한선"])
    book.worksheets[1].sheet_state = "veryHidden"
    [found] = read("a.xlsx", office.saved(book))
    assert found.text == "품목 | 판매가\n의자 | 9\n책상 | 12"
    assert found.hidden == {"sheets": 1, "rows": 1, "columns": 1}


def test_an_xls_is_read_like_an_xlsx(read):
    [found] = read("sheets.xls", sample("sheets.xls"))
    assert found.text == "예금\n구분 | 이율 | 시작일\n정기 | 2.75% | 2026-03-01\n정기 | 3.1% | 2026-04-01"
    assert found.hidden == {"sheets": 1, "rows": 1, "columns": 1}


def test_a_hidden_or_merged_access_column_still_binds_its_rows(read):
    book = openpyxl.Workbook()
    for row in (["이름", "급여", "allow"], ["가", 100, "hr"], ["나", 200, None]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.active.column_dimensions["B"].hidden = book.active.column_dimensions["C"].hidden = True
    found = read("a.xlsx", office.saved(book))
    assert [(row.text, row.allow) for row in found] == [("이름: 가", ("hr",)), ("이름: 나", ("hr",))]
    assert [row.hidden for row in found] == [{"columns": 1}, {}]


def test_sheets_may_each_number_their_rows_from_one(read):
    header = ["ID", "질문", "답변"]
    found = read(
        "a.xlsx",
        office.workbook(환불=[header, [1, "언제?", "사흘"], [2, "얼마?", "전액"]], 배송=[header, [1, "언제?", "이틀"]]),
    )
    assert [(row.id, cut(row)[0].section) for row in found] == [
        ("a.xlsx#환불#1", ("환불",)),
        ("2", ("환불",)),
        ("a.xlsx#배송#1", ("배송",)),
    ]


HWPX_HEADER = """<head><numbering id="1"><paraHead level="1" start="15" numFormat="DIGIT">제^1조</paraHead>
<paraHead level="2" start="1" numFormat="HANGUL_SYLLABLE">^2.</paraHead></numbering>
<charPr id="1"><supscript/></charPr>
<paraPr id="1"><heading type="NUMBER" idRef="1" level="0"/></paraPr>
<paraPr id="2"><heading type="NUMBER" idRef="1" level="1"/></paraPr></head>"""


def test_hwpx_numbers_its_paragraphs(read):
    body = "".join(f'<hp:p paraPrIDRef="{shape}"><hp:run><hp:t>글</hp:t></hp:run></hp:p>' for shape in "12212")
    [found] = read("a.hwpx", with_parts(office.hwpx(body), {"Contents/header.xml": HWPX_HEADER}))
    assert found.text == "제15조 글\n가. 글\n나. 글\n제16조 글\n가. 글"


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        ('<hp:t>10</hp:t></hp:run><hp:run charPrIDRef="1"><hp:t>5</hp:t>', "10⁵"),
        ("<hp:dutmal><hp:mainText>보증금</hp:mainText><hp:subText>deposit</hp:subText></hp:dutmal>", "보증금(deposit)"),
        ('<hp:t>서명</hp:t><hp:compose composeText="인"/>', "서명인"),
        ("<hp:equation><hp:script>2 over 3</hp:script></hp:equation>", "2 over 3"),
        (
            "<hp:t>연차는 <hp:deleteBegin/>열</hp:t></hp:run></hp:p><hp:p><hp:run><hp:t>두 <hp:deleteEnd/>15일</hp:t>",
            "연차는\n15일",
        ),
        (
            f"<hp:t>글</hp:t><hp:hiddenComment><hp:subList>{office.hwpx_paragraph('메모')}</hp:subList></hp:hiddenComment>",
            "글",
        ),
        ('<hp:chart chartIDRef="Chart/chart1.xml"/>', "건수\n| 반품\n대전 | 37"),
    ],
)
def test_hwpx_objects_in_a_line(read, runs, text):
    chart = "<c><title><t>건수</t></title><ser><tx><v>반품</v></tx><cat><v>대전</v></cat><val><v>37</v></val></ser></c>"
    parts = {"Contents/header.xml": HWPX_HEADER, "Chart/chart1.xml": chart}
    assert read("a.hwpx", with_parts(office.hwpx(office.hwpx_paragraph(runs)), parts))[0].text == text


def test_the_hwp_reader_keeps_tables_apart(tmp_path):
    """Its library reads HWPX into the same tree."""
    (tmp_path / "a.hwp").write_bytes(
        office.hwpx(office.hwpx_paragraph("안내") + office.hwpx_paragraph(office.hwpx_table("수량", "12")))
    )
    *paragraphs, table = hwp.read_hwp(tmp_path / "a.hwp").blocks
    assert (plain_text(paragraphs), table.rows) == ("안내", (("수량", "12"),))


def test_a_web_page_without_its_menus_and_what_it_hides(read):
    links = "<ul><li><a>처음</a><li><a>채용</a><li><a>문의</a></ul>"
    page = f"""<style>.off, #draft {{display: none}} @media print {{.note {{display: none}}}}</style>
    <nav>메뉴</nav><div>{links}</div><main><h1>배송</h1><p class="note">10<sup>5</sup>원<span class="a off">무료</span>
    <p hidden>임시<p style="DISPLAY: none">초안<p id="draft">초안</p>{links}<ol start="3"><li>포장<li>발송</ol>
    <pre>a\n  b</pre><table><caption>요금</caption><tr><th>지역<th>크기<th>값<tr><td rowspan="2">서울<td>소<td>3
    <tr><td><td>5</table></main>"""
    [found] = read("a.html", page)
    table = "요금\n지역 | 크기 | 값\n서울 | 소 | 3\n서울 |  | 5"
    assert found.text == f"배송\n10⁵원\n- 처음\n- 채용\n- 문의\n3. 포장\n4. 발송\na\n  b\n{table}"
    assert found.hidden == {"elements": 4}


SPANS = st.tuples(st.sampled_from(["", "이름", "12", "글 " * 900]), st.integers(1, 3), st.integers(1, 3))


@given(st.lists(st.lists(SPANS, max_size=4), max_size=6))
def test_no_cell_of_any_grid_is_lost(listed):
    names = iter(range(100))
    grid = spread([(Cell(text and f"{text}<{next(names)}>"), *spans) for text, *spans in row] for row in listed)
    text = plain_text(table_blocks(grid))
    assert all(cell.text in text for row in grid for cell in row)
