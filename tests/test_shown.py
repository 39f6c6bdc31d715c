"""The less usual ways in which a file shows or hides something."""

import io
import struct
import zipfile
from datetime import date, datetime
from functools import partial

import docx
import office
import openpyxl
import pptx
import pytest
from office import W, with_parts
from openpyxl.chart import BarChart
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from churim.core.errors import InputError
from churim.documents.passages import cut

HIDDEN = "<w:vanish/>"
BLANK_DOCUMENT = office.saved(docx.Document())


@pytest.fixture
def read(tmp_path):
    return partial(office.read, tmp_path)


def word(body, styles="", numbering=""):
    parts = {
        "word/document.xml": f"<w:document {W}><w:body>{body}</w:body></w:document>",
        "word/styles.xml": f"<w:styles {W}>{styles}</w:styles>",
        "word/numbering.xml": f"<w:numbering {W}>{numbering}</w:numbering>",
    }
    return with_parts(BLANK_DOCUMENT, parts)


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(inside, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{inside if inside.startswith('<') else run(inside)}</w:p>"


def table(*rows, properties=""):
    return f"<w:tbl><w:tblPr>{properties}</w:tblPr>{''.join(rows)}</w:tbl>"


def row(*cells, properties=""):
    return f"<w:tr><w:trPr>{properties}</w:trPr>{''.join(f'<w:tc>{cell}</w:tc>' for cell in cells)}</w:tr>"


def in_list(list_id, depth=0):
    return f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'


def edited(content, part, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        markup = archive.read(part).decode()
    assert old in markup
    return with_parts(content, {part: markup.replace(old, new)})


LEVELS = "".join(
    f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{numerals}"/><w:lvlText w:val="{label}"/></w:lvl>'
    for depth, (numerals, label) in enumerate(
        [("decimal", "제%1조"), ("decimalEnclosedCircle", "%2"), ("ganada", "%1-%3."), ("bullet", "o")]
    )
)
# The second list continues the first, and the third begins anew.
NUMBERING = f"""<w:abstractNum w:abstractNumId="1">{LEVELS}</w:abstractNum>
<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num><w:num w:numId="2"><w:abstractNumId w:val="1"/></w:num>
<w:num w:numId="3"><w:abstractNumId w:val="1"/>
<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>"""


@pytest.mark.parametrize(
    ("places", "labels"),
    [
        ([(1, 0), (1, 1), (1, 2), (1, 2), (1, 3), (1, 1), (1, 2)], "제1조 ① 1-가. 1-나. - ② 1-가."),
        ([(1, 0), (1, 1), (2, 0), (2, 1), (3, 0), (3, 0)], "제1조 ① 제2조 ① 제1조 제2조"),
    ],
)
def test_word_numbers_in_korean_and_continues_or_restarts_a_list(read, places, labels):
    [found] = read("a.docx", word("".join(paragraph("글", in_list(*place)) for place in places), numbering=NUMBERING))
    assert found.text.splitlines() == [f"{label} 글" for label in labels.split()]


def test_word_numbers_by_style_and_in_empty_cells_but_not_what_is_gone(read):
    style = (
        f'<w:style w:type="paragraph" w:styleId="A"><w:name w:val="heading 1"/><w:pPr>{in_list(1)}</w:pPr></w:style>'
    )
    body = [
        paragraph("목적", '<w:pStyle w:val="A"/>'),
        paragraph("<w:del><w:r><w:delText>지움</w:delText></w:r></w:del>", in_list(1) + "<w:rPr><w:del/></w:rPr>"),
        paragraph(run("숨김", HIDDEN), f"{in_list(1)}<w:rPr>{HIDDEN}</w:rPr>"),
        table(row(paragraph("정의"), paragraph("", in_list(1)))),
    ]
    [found] = read("a.docx", word("".join(body), style, NUMBERING))
    assert (found.text, cut(found)[0].section) == ("제1조 목적\n정의 | 제2조", ("제1조 목적",))


@pytest.mark.parametrize(
    ("inside", "text"),
    [
        ("<w:t>010</w:t><w:noBreakHyphen/><w:t>1234</w:t>", "010-1234"),
        ('<w:t>5</w:t><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t>', "5μg"),
        (f"<w:ruby><w:rt>{run('deposit')}</w:rt><w:rubyBase>{run('보증금')}</w:rubyBase></w:ruby>", "보증금(deposit)"),
    ],
)
def test_word_keeps_signs_that_are_not_stored_as_text(read, inside, text):
    assert read("a.docx", word(paragraph(f"<w:r>{inside}</w:r>")))[0].text == text


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (paragraph("원가"), 'w:type="paragraph" w:default="1"'),
        (table(row(paragraph("원가")), properties='<w:tblStyle w:val="H"/>'), 'w:type="table"'),
        (table(row(paragraph("원가"), properties="<w:del/>")), ""),
        (paragraph(office.TEXT_BOX.replace("<wp:anchor>", '<wp:anchor><wp:docPr hidden="1"/>')), ""),
    ],
)
def test_word_leaves_out_what_any_style_hides_and_deleted_rows_and_hidden_shapes(read, body, kind):
    style = f'<w:style {kind} w:styleId="H"><w:rPr>{HIDDEN}</w:rPr></w:style><w:style w:styleId="Plain"/>'
    only_its_mark_is_hidden = paragraph("보임", f'<w:pStyle w:val="Plain"/><w:rPr>{HIDDEN}</w:rPr>')
    assert read("a.docx", word(body + only_its_mark_is_hidden, style))[0].text == "보임"


@pytest.mark.parametrize(("is_on", "text"), [(True, "본문\n표지"), (False, "본문")])
def test_a_header_for_the_first_page_is_read_only_while_it_is_turned_on(read, is_on, text):
    document = docx.Document()
    document.add_paragraph("본문")
    document.sections[0].first_page_header.paragraphs[0].text = "표지"
    document.sections[0].different_first_page_header_footer = is_on
    assert read("a.docx", office.saved(document))[0].text == text


def test_an_embedded_document_is_not_lost_in_silence(read):
    with pytest.raises(InputError, match="open it in Word"):
        read("a.docx", word("<w:altChunk/>"))


@pytest.mark.parametrize(("number", "value", "shown"), [(31, 46082, "2026-03-01"), (32, 0.375, "09:00")])
def test_korean_date_formats_that_a_workbook_only_names_by_number(read, number, value, shown):
    book = office.workbook({"B1": "0.00"}, Sheet1=[["값", value]])
    [found] = read("a.xlsx", edited(book, "xl/styles.xml", 'numFmtId="2"', f'numFmtId="{number}"'))
    assert found.text == f"값 | {shown}"


def test_a_sheet_hides_by_width_and_by_format_and_crosses_out(read):
    book = openpyxl.Workbook()
    sheet = book.active
    for cells in (
        ["요금표"],
        ["원가", "품목", "값", "마감"],
        [4, "의자", 9, datetime(2026, 3, 1, 9)],
        [5, "비밀", 12, "-"],
    ):
        sheet.append(cells)
    sheet.merge_cells("A1:D1")
    sheet.column_dimensions["A"].width = 7
    sheet["B4"].number_format = ";;;"
    sheet["C3"].font = Font(strike=True)
    sheet["D3"].number_format = "h:mm"
    [found] = read("a.xlsx", edited(office.saved(book), "xl/worksheets/sheet1.xml", 'width="7"', 'width="0"'))
    assert found.text == "요금표\n품목 | 값 | 마감\n의자 | ~~9~~ | 09:00\n| 12 | -"
    assert found.hidden == {"columns": 1, "cells": 1}


def test_access_that_a_format_hides_still_binds_its_row(read):
    cells = [["본문", "allow"], ["급여", "hr"]]
    [found] = read("a.xlsx", office.workbook({"B1": ";;;", "B2": ";;;"}, Sheet1=cells))
    assert found.allow == ("hr",)


def test_a_sheet_gives_its_text_boxes_and_the_titles_of_its_charts(read):
    book = openpyxl.Workbook()
    chart = BarChart()
    chart.title = "지점별 건수"
    book.active.add_chart(chart)
    box = '<sp><nvSpPr><cNvPr hidden="{}"/></nvSpPr><txBody><p><r><t>{}</t></r></p></txBody></sp>'.format
    boxes = box(0, "부가세 별도") + box(1, "원가")
    [found] = read("a.xlsx", edited(office.saved(book), "xl/drawings/drawing1.xml", "</wsDr>", f"{boxes}</wsDr>"))
    assert found.text == "부가세 별도\n지점별 건수"


def test_a_slide_formats_its_charts_and_notes_and_leaves_out_what_lies_beside_it(read):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    data = CategoryChartData(number_format="0.0%")
    data.categories = [date(2026, 3, 1)]
    data.add_series("이율", [0.275])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 99, 99, data)
    slide.shapes.add_textbox(-100, 0, 99, 99).text_frame.text = "초안"
    slide.shapes.add_textbox(-50, 0, 99, 99).text_frame.text = "걸침"
    notes = slide.notes_slide.notes_text_frame
    notes.text = "10"
    exponent = notes.paragraphs[0].add_run()
    exponent.text = "5"
    exponent.font._element.set("baseline", "30000")
    [found] = read("a.pptx", office.saved(deck))
    assert (found.text, found.hidden) == ("| 이율\n2026-03-01 | 27.5%\n걸침\n10⁵", {"shapes": 1})


def test_a_gap_in_an_hwpx_chart_shifts_no_value(read):
    categories = '<cat><pt idx="0"><v>대전</v></pt><pt idx="1"><v>광주</v></pt></cat>'
    values = '<val><formatCode>0%</formatCode><pt idx="1"><v>0.37</v></pt></val>'
    file = office.hwpx(office.hwpx_paragraph('<hp:chart chartIDRef="Chart/1.xml"/>'))
    [found] = read("a.hwpx", with_parts(file, {"Chart/1.xml": f"<c><ser>{categories}{values}</ser></c>"}))
    assert found.text == "대전\n광주 | 37%"


@pytest.mark.parametrize("is_compressed", [True, False])
def test_the_controls_of_a_binary_hwp(read, is_compressed):
    comment = office.hwp_record(72, 2, struct.pack("<I30x", 1)) + office.hwp_paragraph("하한선", level=2)
    body = office.hwp_paragraph(
        (23, b"tdut", office.hwp_text("보증금") + office.hwp_text('"deposit"') + bytes(20), b""),
        (15, b"tcmt", b"", comment),
        " 서명",
        (23, b"tcps", office.hwp_text("인") + bytes(4), b""),
    )
    [found] = read("a.hwp", office.hwp(body + office.hwp_paragraph("010\x181234\x185678"), is_compressed))
    assert (found.text, found.hidden) == ('보증금("deposit") 서명인\n010-1234-5678', {"pieces of text": 1})


@pytest.mark.parametrize(
    ("sheet", "text"),
    [
        (".box .tab {display: none}", ""),
        ("section > p {display: none}", "하나 둘"),
        ("div > p.tab.on {visibility: hidden}", "둘"),
        (".tab.on {display: block} .tab {display: none}", "하나"),
        (".tab.on {display: block} .tab {display: none !important}", ""),
        ('p[data-draft="1"] {display: none}', "하나"),
        ("@media screen {.on {display: none}}", "둘"),
        ("@media (max-width: 600px) {p {display: none}} p:hover, p::before {display: none}", "하나 둘"),
        ('</style><style media="print">p {display: none}', "하나 둘"),
    ],
)
def test_a_style_sheet_hides_as_in_a_browser(read, sheet, text):
    page = f'<style>{sheet}</style><section class=box><div><p class="tab on">하나<p class=tab data-draft=1>둘'
    assert read("a.html", page)[0].text.split() == text.split()


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<dialog>초안</dialog><iframe>안내</iframe><input type=hidden value=1><input value=12>", "12"),
        ("<html><body>하나</body></html><p>둘", "하나\n둘"),
        ("<ol type=I><li>가<ol reversed><li>나<li>다</ol><li>라</ol>", "I. 가\n2. 나\n1. 다\nII. 라"),
        ("<ruby>보증금<rt>deposit</rt></ruby>", "보증금(deposit)"),
        ('<span style="text-decoration: line-through">5</span>4', "~~5~~4"),
        ("<math><mfrac><mn>2</mn><msup><mn>10</mn><mn>5</mn></msup></mfrac></math>", "(2)/(10^(5))"),
        ("<table><tfoot><tr><td>합<td>3</tr></tfoot><tbody><tr><td>가<td>3</table>", "가 | 3\n합 | 3"),
    ],
)
def test_a_web_page_is_what_a_browser_shows(read, markup, text):
    assert read("a.html", markup)[0].text == text


@pytest.mark.parametrize("opening", ["<pre>" + "<b>" * 2000, "<table>" + "<form><tbody>" * 1000, "<mfrac><mn/>" * 2000])
def test_deep_nesting_anywhere_in_a_page_is_refused(read, opening):
    with pytest.raises(InputError, match="nested"):
        read("a.html", opening + "글")


def test_a_comment_in_indented_code_is_no_heading(read):
    [found] = read("a.md", "# 설치\n\n    # 관리자 권한으로\n    make install\n")
    assert [place.section for place in cut(found)] == [("설치",)]


def test_an_rtf_that_is_cut_short_is_refused(read):
    with pytest.raises(InputError, match="cut short"):
        read("a.rtf", r"{\rtf1 {\b The limit is} 1")


def test_only_the_style_rules_that_a_page_uses_count_towards_the_limit(read):
    assert read("a.html", f"<style>{'.unused p {display: none}' * 1001}</style><p>글")[0].text == "글"
    with pytest.raises(InputError, match="1,000 rules"):
        read("a.html", f"<style>{'p {display: none}' * 1001}</style><p>글")


def test_hwpx_counts_on_past_the_last_letter(read):
    levels = '<paraHead level="1" start="14" numFormat="HANGUL_SYLLABLE">^1.</paraHead>'
    shape = '<paraPr id="1"><heading type="NUMBER" idRef="1"/></paraPr>'
    header = f'<head><numbering id="1">{levels}</numbering>{shape}</head>'
    body = '<hp:p paraPrIDRef="1"><hp:run><hp:t>글</hp:t></hp:run></hp:p>' * 2
    assert read("a.hwpx", with_parts(office.hwpx(body), {"Contents/header.xml": header}))[0].text == "하. 글\n거. 글"
