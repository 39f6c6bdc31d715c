"""A passage's place, from its file to every reader of a hit."""

import json
from dataclasses import replace
from datetime import date

import office
import pytest
from conftest import churim
from hypothesis import given
from PIL import Image, ImageDraw, ImageFont
from test_passages import TEXTS

from churim import Document, Index, Passage, Pipeline, sync
from churim.evaluation import Label
from churim.index.migration import stored_text
from churim.index.rows import Entry, to_rows
from churim.index.schema import Layout

RULES = "# 인사 안내\n" + "".join(
    f"## {kind}\n### 교육비\n한도는 연 {amount}만 원이다.\n### 신청\n부서장에게 서류를 내고 승인을 받는다.\n"
    for kind, amount in (("정규직", 200), ("계약직", 80))
)
NOTICE = "직원 차량은 지하 주차장에 세운다. 내원객 구역에는 세울 수 없다."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    for name, text in {"규정.md": RULES, "본원/주차.txt": NOTICE, "해솔분원/주차.txt": NOTICE}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    rows = [["서류", "수수료"], ["진단서", 20000], ["입퇴원 확인서", 3000]]
    content = office.workbook(제증명=rows, 원가=[["비밀"]], hidden=["원가"])
    (folder / "요금.xlsx").write_bytes(content)
    (folder / "records.jsonl").write_text(json.dumps({"id": "r", "text": "환불은 7일 이내"}))
    return folder


@pytest.fixture(scope="module")
def pipeline(folder, tmp_path_factory, reranker):
    index = Index(tmp_path_factory.mktemp("index"))
    assert sync(index, folder).hidden == {"요금.xlsx": {"sheets": 1}}
    return Pipeline(index, reranker)


@pytest.mark.parametrize(("kind", "amount"), [("정규직", 200), ("계약직", 80)])
def test_a_heading_finds_the_text_below_it(pipeline, kind, amount):
    hit = pipeline.search(f"{kind} 교육비 한도").hits[0]
    assert (hit.title, hit.section) == ("인사 안내", ("인사 안내", kind, "교육비"))
    assert f"{amount}만" in hit.text and RULES[hit.start :].startswith(hit.text)
    assert all(0 <= start < end <= len(hit.text) for start, end in hit.spans)


def test_a_row_is_found_alone_under_its_header(pipeline):
    hit = pipeline.search("입퇴원 확인서 수수료").hits[0]
    assert (hit.text, hit.header, hit.section) == ("입퇴원 확인서 | 3000", "서류 | 수수료", ("제증명",))
    assert hit.title == hit.file == "요금.xlsx"


def test_a_record_from_json_does_not_carry_its_files_name(pipeline):
    hit = pipeline.search("환불").hits[0]
    assert (hit.id, hit.title, hit.file) == ("r", "", "")


def test_equal_texts_are_kept_apart_where_their_place_matters(pipeline):
    def duplicates(query, text):
        ranking = pipeline.search(query, 10).trace.ranking
        return [candidate.outcome == "duplicate" for candidate in ranking if text in candidate.passage.text]

    assert duplicates("서류 승인 신청", "부서장") == [False, False]
    assert duplicates("직원 차량", NOTICE) == [False, True]
    assert duplicates("본원과 해솔분원 직원 차량", NOTICE) == [False, False]
    assert pipeline.search("해솔분원 직원 차량").hits[0].id == "해솔분원/주차.txt"


def test_a_log_holds_no_section_or_header(pipeline):
    logged = str(pipeline.search("한도").trace.to_dict())
    assert "규정.md" in logged and "교육비" not in logged and "수수료" not in logged


def test_a_framework_gets_the_place_with_the_text(pipeline):
    from churim.integrations.langchain import ChurimRetriever

    best = ChurimRetriever(pipeline=pipeline).invoke("입퇴원 확인서 수수료")[0]
    assert best.page_content == "요금 > 제증명\n서류 | 수수료\n입퇴원 확인서 | 3000"
    assert (best.metadata["section"], best.metadata["text"]) == (["제증명"], "입퇴원 확인서 | 3000")


def test_a_quote_may_lie_in_the_title_or_section():
    passage = Passage("a", "본문", "제목", section=("제15조(연차)",))
    assert [Label("a", quote=quote).found_in(passage) for quote in ("제목", "제15조 (연차)", "목제15")] == [
        True,
        True,
        False,
    ]


def test_show_prints_passages_and_counts_what_is_hidden(folder):
    shown = churim("show", folder / "요금.xlsx", "--json")
    assert [(each["section"], each["header"]) for each in shown["passages"]] == [(["제증명"], "서류 | 수수료")] * 2
    assert shown["hidden"] == {"sheets": 1}


@given(TEXTS)
def test_a_documents_text_can_be_put_together_from_its_rows(text):
    rows = to_rows(Entry(Document("a", text)), Layout("bigram", "UTC", passage_tokens=32))
    assert stored_text(rows).rstrip() == text.rstrip()
    older = stored_text([row | {"gap": None} for row in rows])
    assert all(older[row["start"] : row["end"]] == row["text"] for row in rows)


def test_another_passage_size_cuts_everything_anew_and_keeps_access(folder, tmp_path):
    text = "## 휴가\n" + "연차는 해마다 새로 생긴다. " * 20
    direct = Document("direct", text, "제목", {"site": "서울"}, ["hr"], date(2026, 1, 1), series="휴가")
    index = Index(tmp_path)
    index.add([direct])
    sync(index, folder)
    before = index.info()

    index = Index(tmp_path, passage_tokens=64)
    report = sync(index, folder)
    assert [note.split(" anew")[0] for note in report.notes] == ["Cut 5 files", "Cut 1 directly added documents"]
    passages = [passage for passage, _ in index.existing().look_up(["direct"])["direct"]]
    assert len(passages) == 3 and " ".join(passage.text for passage in passages) == text.strip()
    assert {passage.section for passage in passages} == {("휴가",)}
    assert all(vars(replace(direct, text=each.text)).items() <= vars(each).items() for each in passages)
    assert (index.info()["restricted"], Index(tmp_path).info()["passage_tokens"]) == (before["restricted"], 64)
    again = sync(Index(tmp_path), folder)
    assert (again.written, again.notes) == (0, [])


def test_terms_of_another_analyser_are_made_anew(tmp_path):
    index = Index(tmp_path)
    index.add([Document("direct", "경조 휴가")])
    writer = index.writer()
    writer.table.update("number = 0", {"terms": "stale"})
    writer.set_layout(replace(index.existing().layout, analyzer_version=0))
    search = Pipeline(index, None, retrieval="bm25").search
    assert not search("경조").hits
    assert "search terms anew" in index.migrate()[0]
    assert [hit.id for hit in search("경조").hits] == ["direct"]


def test_a_folder_remembers_ocr(tmp_path):
    (tmp_path / "scans").mkdir()
    page = Image.new("L", (1240, 1754), 255)
    ImageDraw.Draw(page).text((100, 200), "Parking is free for visitors", font=ImageFont.load_default(40))
    page.save(tmp_path / "scans" / "a.pdf", resolution=150)
    index = Index(tmp_path / "index")
    assert "--ocr" in sync(index, tmp_path / "scans").skipped["a.pdf"]
    assert sync(index, tmp_path / "scans", ocr=True).written == sync(index, tmp_path / "scans").unchanged == 1
    assert Pipeline(index, None).search("parking").hits[0].text == "Parking is free for visitors"
