"""The PDF reader, OCR, and the workers that they run in."""

import errno
import io
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fpdf
import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from churim import ChurimError
from churim.documents import limits, workers
from churim.documents.blocks import Heading, ListItem, Page, Paragraph, Table
from churim.documents.ocr import check_tesseract
from churim.documents.pdf import layout, read_pdf
from churim.documents.pdf.spans import Drawing, Rule, Span
from churim.documents.pdf.wrapping import Joiner
from churim.documents.workers import isolated, read_ahead

KOREAN_FONT = "/usr/share/fonts/truetype/nanum/NanumGothic.ttf"  # from fonts-nanum
BODY = "Staff who travel by night train may claim a sleeper berth, provided that the trip is longer than six hours."
LEFT = [
    "Staff who travel by night train may",
    "claim a sleeper berth, provided that",
    "the trip is longer than six hours.",
]
RIGHT = [
    "Visitors who arrive by car must not",
    "use the basement, which is kept for",
    "delivery vans at all times of day.",
]


class Pdf(fpdf.FPDF):
    """Measured in points, from the top left."""

    def __init__(self, korean=False):
        super().__init__(unit="pt")
        if korean:
            self.add_font("nanum", fname=KOREAN_FONT)
        self.set_font("nanum" if korean else "helvetica", size=11)
        self.set_margins(60, 120)
        self.add_page()

    def lines(self, *lines, x=60, y=130, step=15):
        for number, line in enumerate(lines):
            self.text(x, y + step * number, line)
        return self

    def paragraph(self, text, size=11, style=""):
        self.set_font(size=size, style=style)
        self.multi_cell(0, size * 1.3, text, align="L", new_x="LMARGIN")
        self.ln(12)
        self.set_font(size=11, style="")
        return self

    def grid(self, rows, **options):
        with self.table(**options) as table:
            for row in rows:
                table.row(row)
        return self


@pytest.fixture
def read(tmp_path):
    def read(pdf, **options):
        path = tmp_path / "a.pdf"
        path.write_bytes(pdf if isinstance(pdf, bytes) else pdf.output())
        return read_pdf(path, **options)

    return read


def texts(content):
    return [block.text for block in content.blocks if hasattr(block, "text")]


def tables(content):
    return [block for block in content.blocks if isinstance(block, Table)]


def test_headings_get_levels_and_the_title_is_none_of_them(read):
    pdf = Pdf().paragraph("Travel Policy", 22, "B").paragraph("Rail", 16, "B").paragraph("Night trains", 11, "B")
    pdf.paragraph(BODY).paragraph("Never book a seat twice.", style="B").paragraph("Air", 16, "B").paragraph(BODY)
    content = read(pdf)
    assert content.title == "Travel Policy"
    assert content.blocks == [
        Page(1),
        Paragraph("Travel Policy"),
        Heading("Rail", 1),
        Heading("Night trains", 2),
        Paragraph(BODY),
        Paragraph("Never book a seat twice."),
        Heading("Air", 1),
        Paragraph(BODY),
    ]


def test_a_first_heading_or_the_metadata_is_no_title(read):
    pdf = Pdf().paragraph("Rail", 16).paragraph(BODY).paragraph("Air", 16).paragraph(BODY)
    pdf.set_title("Microsoft Word - draft3.doc")
    assert read(pdf).title == ""


def test_korean_words_are_made_whole_and_each_item_starts_a_block(read):
    pdf = Pdf(korean=True).lines(
        "제1조(상여) 회사는 근속 기간이 일 년을 넘은 직원에게 삼월 말일까지 상",
        "여를 지급하며, 그 금액과 방법은 이사회가 따로 정하는 기준에 따르도록",
        "정한 뒤에 그 내용을 모든 직원이 볼 수 있는 곳에 지체 없이 게시하여야 한",
        "다. 다만, 수습 기간에 있는 직원에게는 그 절반을 다음 달 말에 지급한다.",
        "② 다음 각 호의 직원에게는 제1항에도 불구하고 이를 지급하지 아니한다.",
        "1. 휴직 중인 직원",
        "2. 정직 중인 직원",
        "제2조(휴가) 휴가는 따로 정한다.",
        "• 문의는 인사팀",
    )
    _, first, *others = read(pdf).blocks
    assert first.text.startswith("제1조(상여) ")
    for words in ("말일까지 상여를 지급하며", "따르도록 정한", "한다. 다만,"):
        assert words in first.text
    assert [block.text.split()[0] for block in others] == ["②", "1.", "2.", "제2조(휴가)", "•"]
    assert others[-1] == ListItem("• 문의는 인사팀")


def test_a_word_cut_by_a_page_break_is_made_whole(read):
    pdf = Pdf(korean=True).lines("회사는 근속 기간이 일 년을 넘은 모든 직원에게 해마다 삼월 말일까지 상")
    pdf.add_page()
    assert [text.split()[-1] for text in texts(read(pdf.lines("여를 지급한다.")))] == ["상여를", "지급한다."]


@pytest.mark.parametrize(
    ("line", "following", "elsewhere", "expected"),
    [
        ("the reim-", "bursement", "", "the reimbursement"),
        ("a well-", "known rule", "", "a well-known rule"),
        ("the de-", "icing fluid", "Stock de-icing fluid.", "the de-icing fluid"),
        ("model XR-", "200", "", "model XR-200"),
        ("한도는 ", "없다", "", "한도는 없다"),
        ("국가 예", "산의 지출", "예산의 범위", "국가 예산의 지출"),
        ("출장 여비", "정산 방법", "여비 정산은 여비 정산 규정에", "출장 여비 정산 방법"),
    ],
)
def test_line_breaks_follow_the_documents_own_spelling(line, following, elsewhere, expected):
    assert Joiner([line, following, elsewhere]).join([line, following], [True]) == expected


def test_hyphenation_and_superscripts(read):
    pdf = Pdf().lines("Staff who travel by night train may ask for the reim-", "bursement of a berth.")
    pdf.set_y(200)
    pdf.write_html("<p>At most 10<sup>5</sup> cells per m<sup>2</sup>, of H<sub>2</sub>O.</p>")
    assert texts(read(pdf)) == [
        "Staff who travel by night train may ask for the reimbursement of a berth.",
        "At most 10⁵ cells per m², of H2O.",
    ]


@pytest.mark.parametrize("by_row", [False, True])
def test_columns_are_read_one_after_the_other(read, by_row):
    pdf = Pdf()
    places = [(column, row) for column in (0, 1) for row in range(3)]
    for column, row in sorted(places, key=lambda place: place[by_row]):
        pdf.text(60 + 250 * column, 130 + 15 * row, (LEFT, RIGHT)[column][row])
    assert texts(read(pdf)) == [" ".join(LEFT), " ".join(RIGHT)]


def test_running_headers_and_page_numbers_are_dropped(read):
    pdf = Pdf()
    for number, topic in enumerate(["Rail", "Air", "Sea", "Road"], 1):
        if number > 1:
            pdf.add_page()
        pdf.text(60, 40, "ACME staff handbook")
        pdf.text(60, 80, f"Annex {number}")
        pdf.text(60, 300, f"{topic} travel")
        pdf.text(250, 800, f"Confidential, page {number} of 4")
    assert " ".join(texts(read(pdf))) == "Annex 1 Rail travel Annex 2 Air travel Annex 3 Sea travel Annex 4 Road travel"


def test_a_ruled_table_keeps_blank_cells_in_their_columns(read):
    rows = [("Item", "Deposit", "Monthly fee"), ("Locker", "40", ""), ("Parking", "", "40")]
    content = read(Pdf().paragraph("Before.").grid(rows).paragraph("After."))
    assert content.blocks == [Page(1), Paragraph("Before."), Table(rows[0], tuple(rows[1:])), Paragraph("After.")]


def test_merged_cells_are_carried_down_and_across(read):
    pdf = Pdf()
    with pdf.table(num_heading_rows=2) as table:
        table.row([{"text": "Team", "rowspan": 2}, {"text": "Limit", "colspan": 2}])
        table.row(["Day", "Night"])
        table.row([{"text": "Sales", "rowspan": 2}, "10", "20"])
        table.row([{"text": "none", "colspan": 2}])
    expected = Table(("Team", "Limit Day", "Limit Night"), (("Sales", "10", "20"), ("Sales", "none", "none")))
    assert tables(read(pdf)) == [expected]


@pytest.mark.parametrize("repeated", [0, 1])
def test_a_table_keeps_its_header_on_later_pages(read, repeated):
    rows = [(f"Room {number}", f"wing {number % 7}") for number in range(70)]
    found = tables(read(Pdf().grid([("Room", "Place"), *rows], repeat_headings=repeated)))
    assert len(found) > 1
    assert {table.header for table in found} == {("Room", "Place")}
    assert [row for table in found for row in table.rows] == rows


def test_an_unruled_statement_is_read_row_by_row(read):
    pdf = Pdf().lines("", "", "Current assets:", "Cash", "Receivables, net of", "allowances", "Goodwill")
    pdf.lines("Year ended December 31,", x=340)
    for right, values in ((360, ["2023", "", "1,200", "", "(35)", ""]), (470, ["2022", "", "900", "", "41", "7"])):
        for row, value in enumerate(values, 1):
            pdf.text(right - pdf.get_string_width(value), 130 + 15 * row, value)
        pdf.text(right - 50, 175, "$")
    [table] = tables(read(pdf))
    assert table.header == ("", "Year ended December 31, 2023", "Year ended December 31, 2022")
    assert table.rows == (
        ("Current assets:", "", ""),
        ("Cash", "$ 1,200", "$ 900"),
        ("Receivables, net of allowances", "(35)", "41"),
        ("Goodwill", "", "7"),
    )


def test_a_page_that_is_drawn_sideways_is_read_upright(read):
    pdf = Pdf()
    with pdf.rotation(90, 300, 400):
        pdf.lines("First line.", "Second line.", x=200, y=400, step=40)
    assert texts(read(pdf)) == ["First line.", "Second line."]


def test_invisible_text_is_left_out_and_counted(read):
    pdf = Pdf().lines("Shown")
    with pdf.local_context(text_mode="INVISIBLE"):
        pdf.text(60, 200, "unpainted")
    pdf.text(-300, 220, "outside")
    pdf.rect(50, 285, 200, 22, "F")
    pdf.set_text_color(255)
    pdf.text(60 + pdf.get_string_width("Shown"), 130, "white")
    pdf.text(60, 300, "White on black")
    content = read(pdf)
    assert texts(content) == ["Shown", "White on black"]
    assert content.hidden == {"pieces of text": 3}


def test_the_invisible_layer_of_a_scan_is_content(read):
    pdf = Pdf()
    pdf.image(Image.new("L", (20, 20), 250), 0, 0, 595, 842)
    pdf.text_mode = "INVISIBLE"
    content = read(pdf.paragraph(BODY))
    assert (texts(content), content.hidden, content.unread_pages) == ([BODY], {}, [])


def scanned(pdf, original):
    """Fills the last page with a picture of the original."""
    picture = pypdfium2.PdfDocument(io.BytesIO(original.output()))[0].render(scale=3, grayscale=True).to_pil()
    pdf.image(picture, 0, 0, 595, 842)
    return pdf


@pytest.fixture(scope="module")
def scan():
    """A page of text, a scanned one, and a blank one."""
    original = Pdf(korean=True).lines("연차 휴가는 해마다 15일을 준다.", "Receipts go to the finance desk.", step=40)
    pdf = Pdf().lines("Cover")
    pdf.add_page()
    scanned(pdf, original)
    pdf.add_page()
    return bytes(pdf.output())


def test_a_scanned_page_is_named(read, scan):
    content = read(scan)
    assert content.blocks == [Page(1), Paragraph("Cover"), Page(2), Page(3)]
    assert content.unread_pages == [2]


def test_ocr_reads_korean_and_english(read, scan):
    content = read(scan, ocr=True)
    assert content.blocks[2:] == [
        Page(2),
        Paragraph("연차 휴가는 해마다 15일을 준다."),
        Paragraph("Receipts go to the finance desk."),
        Page(3),
    ]
    assert content.unread_pages == []


def test_ocr_reads_the_cells_of_a_ruled_table(read):
    rows = [("Item", "Deposit", "Fee"), ("Locker", "400", "150"), ("Parking", "250", "375")]
    assert tables(read(scanned(Pdf(), Pdf().grid(rows)), ocr=True)) == [Table(rows[0], tuple(rows[1:]))]


def test_ocr_keeps_columns_apart(read):
    content = read(scanned(Pdf(), Pdf().lines(*LEFT).lines(*RIGHT, x=310)), ocr=True)
    assert texts(content) == [" ".join(LEFT), " ".join(RIGHT)]


@pytest.mark.parametrize(
    ("variable", "message"), [("PATH", "program `tesseract`"), ("TESSDATA_PREFIX", "data for kor")]
)
def test_a_missing_tesseract_or_language_says_what_to_install(monkeypatch, tmp_path, variable, message):
    monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(ChurimError, match=f"{message}.*tesseract-ocr-kor"):
        check_tesseract()


def test_a_page_whose_font_does_not_map_to_unicode_is_named(read):
    data = bytes(Pdf(korean=True).lines("연차 휴가는 해마다 보름을 준다").output())
    content = read(data.replace(b"/ToUnicode", b"/NoUnicode"))
    assert (texts(content), content.unread_pages) == ([], [1])


def test_files_that_cannot_be_read_say_why(read, tmp_path):
    pdf = Pdf().lines("Secret")
    pdf.set_encryption("owner", "user")
    with pytest.raises(ChurimError, match="encrypted"):
        read(pdf)
    with pytest.raises(ChurimError, match="damaged"):
        read(b"%PDF-1.4 and no more")
    with pytest.raises(FileNotFoundError):
        read_pdf(tmp_path / "gone.pdf")


def test_a_page_that_would_lose_text_is_read_as_plain_lines(monkeypatch):
    monkeypatch.setattr(layout, "split_tables", lambda rows, rules: rows[0])
    drawing = Drawing(842, [Span("One", 60, 90, 200, 11), Span("Two", 60, 90, 300, 11)])
    assert layout.lay_out([drawing]).pages == [[Paragraph("One"), Paragraph("Two")]]


WORDS = [
    "12",
    "(3.5)",
    "$",
    "2024",
    "1.",
    "•",
    "-",
    "가.",
    "제3조(목적)",
    "상",
    "net in-",
    "Total ",
    "and so on for a good while " * 2,
]
steps = st.integers(0, 9)
spans = st.builds(
    lambda text, x, y, size, bold: Span(text, 50 * x, 50 * x + len(text) * size / 2, 200 + 14 * y, size, bold),
    st.sampled_from(WORDS),
    steps,
    steps,
    st.sampled_from([7, 10, 10, 14]),
    st.booleans(),
)
strokes = st.lists(st.tuples(steps, st.integers(0, 2), st.integers(3, 9)), max_size=6).map(sorted)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(spans, max_size=30), strokes, strokes)
def test_no_arrangement_of_text_and_rules_loses_a_letter(spans, across, down):
    horizontals = [Rule(189 + 14 * y, 50 * start - 2, 50 * end - 2) for y, start, end in across]
    verticals = [Rule(50 * x - 2, 189 + 14 * start, 189 + 14 * end) for x, start, end in down]
    drawn = Counter(filter(str.isalnum, "".join(span.text for span in spans)))
    [parts] = layout.lay_out([Drawing(842, spans, [], horizontals, verticals)]).pages
    kept = ""
    for part in parts:
        if isinstance(part, Table):
            assert len({len(row) for row in (part.header, *part.rows) if row}) == 1
            kept += "".join(cell for row in (part.header, *part.rows) for cell in row)
        else:
            kept += part.text
    raised = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
    assert not drawn - Counter(kept.translate(raised))


@pytest.fixture
def two_workers(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(workers, "thread_count", lambda: 2)
        workers._forget_workers()
        yield
    workers._forget_workers()


def test_a_crash_fails_only_its_own_file(two_workers, tmp_path):
    def wait_for(path):
        (path.parent / "started").touch()
        while not path.exists():
            time.sleep(0.01)
        return "read"

    def crash(path):
        while not (path.parent / "started").exists():
            time.sleep(0.01)
        os.abort()

    with ThreadPoolExecutor() as threads:
        other = threads.submit(isolated, wait_for, tmp_path / "go")
        with pytest.raises(ChurimError, match="crashed"):
            isolated(crash, tmp_path / "bad")
        (tmp_path / "go").touch()
        assert other.result() == "read"


def test_a_reader_that_hangs_is_stopped(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ChurimError, match="needed more than"):
        patch.setattr(limits, "MAX_READER_SECONDS", 0.2)
        isolated(lambda _: time.sleep(600), Path("a"))
    assert isolated(lambda path, suffix: path.name + suffix, Path("a"), "b") == "ab"


def test_a_disk_that_times_out_is_not_taken_for_a_bad_file():
    def time_out(_):
        raise OSError(errno.ETIMEDOUT, "timed out")

    with pytest.raises(TimeoutError):
        isolated(time_out, Path("a"))


def test_reading_ahead_keeps_order_and_errors_apart_and_is_bounded(two_workers):
    items = iter(range(-2, 1000))
    results = read_ahead(lambda number: 4 // number, items)
    first = [next(results) for _ in range(4)]
    assert [(item, future.exception() is None and future.result()) for item, future in first] == [
        (-2, -2),
        (-1, -4),
        (0, False),
        (1, 4),
    ]
    assert next(items) < 20
