import json
import shutil
import subprocess
import sys
import unicodedata
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import lancedb
import numpy as np
import pytest
from conftest import ids
from hypothesis import given, settings
from hypothesis import strategies as st

from churim import PUBLIC, ChurimError, Document, Index, Pipeline, sync
from churim.index import maintenance
from churim.index.schema import Layout
from churim.runtime.embedder import LocalEmbedder


def find(index, query, top_k=100, retrieval="bm25", **asker):
    return ids(Pipeline(index, None, retrieval=retrieval).search(query, top_k, **asker).hits)


def test_replacing_and_deleting_leave_nothing_of_the_old_text(index):
    index.add([Document("a", "연차는 해마다 새로 생긴다. " * 90 + "주차는 무료"), Document("b", "주차 안내")])
    assert index.info()["passages"] > 3
    index.add([Document("a", "짧은 새 판")])
    assert (find(index, "주차"), index.info()["passages"]) == (["b"], 2)
    assert index.delete(["b", "never"]) == 1
    assert find(index, "주차") == []


def test_every_version_holds_a_document_whole(index):
    index.add([Document("a", "Old sentence here. " * 300)])
    old, first = index.info()["passages"], index.info()["version"]
    index.add([Document("a", "New.")])
    database = lancedb.connect(index.location)
    versions = range(first, index.info()["version"] + 1)
    assert {database.open_table("passages", version=version).count_rows() for version in versions} == {old, 1}


def test_hits_give_the_text_as_written_with_its_place(index):
    text = unicodedata.normalize("NFD", "서문입니다. " * 150 + "\f계약서를 보냈다.")
    index.add([Document("a", text, title="제목", metadata={"day": date(2026, 1, 2), "bad": "\ud83d"})])
    [hit] = Pipeline(index, None).search("계약서", 1).hits
    assert (hit.text, hit.page, hit.title) == (text[hit.start :], 2, "제목")
    assert hit.metadata == {"day": "2026-01-02", "bad": "\ufffd"}


@pytest.mark.parametrize(
    "query", ['"refund', "refund AND NOT", "refund: (x OR", "refund' --", "-refund", "refund\ud83d*"]
)
def test_a_question_is_never_query_syntax(index, query):
    index.add([Document("a", "refund policy"), Document("b", "other")])
    assert find(index, query) == ["a"]


def test_empty_things(index):
    with pytest.raises(ChurimError, match="no index"):
        find(index, "a")
    index.add([])
    index.add([Document("a", ""), Document("b", " ")])
    assert find(index, "text") == find(index, "") == find(index, "?!") == []
    assert index.info()["skipped"] == {"a": "no text", "b": "no text"}


def test_access_widens_only_when_someone_says_so(index):
    index.add([Document("a", "급여", allow=["hr"])])
    index.add([Document("a", "")])
    index.add([Document("a", "급여 개정")])
    assert (find(index, "급여"), find(index, "급여", groups=["hr"])) == ([], ["a"])
    index.add([Document("a", "급여", allow=PUBLIC)])
    assert find(index, "급여") == ["a"]


def test_a_running_reader_sees_a_withdrawn_permission(index):
    index.add([Document("a", "급여")])
    reader = Index(index.location)
    assert find(reader, "급여") == ["a"]
    index.add([Document("a", "급여", allow=[])])
    assert find(reader, "급여", groups=["hr"]) == []


def test_two_versions_from_one_day_are_refused(index):
    index.add([Document("a", "x", series="s")])
    with pytest.raises(ChurimError, match="same valid_from"):
        index.add([Document("c", "fine"), Document("b", "x", series="s")])
    assert index.info()["documents"] == 1


def test_the_day_is_that_of_the_indexs_time_zone(tmp_path):
    today = datetime.now(ZoneInfo("Pacific/Kiritimati")).date()  # always a day ahead of Pago Pago
    for zone, expected in (("Pacific/Kiritimati", ["a"]), ("Pacific/Pago_Pago", [])):
        Index(tmp_path / zone, timezone=zone).add([Document("a", "notice", valid_from=today)])
        assert find(Index(tmp_path / zone), "notice") == expected


NAMES = ["hr", "HR", "o'brien", 'a"b\\', "x') OR true --", "인사", "%", "public", "\\'"]
DAYS = [date(2026, 1, 1) + timedelta(days) for days in range(4)]


@st.composite
def corpora(draw):
    documents, taken = [], set()
    for number in range(draw(st.integers(1, 10))):
        since, series = draw(st.sampled_from([None, *DAYS])), draw(st.sampled_from([None, *NAMES[2:4]]))
        until = draw(st.sampled_from([None, *(day for day in DAYS if day >= (since or day))]))
        allow = draw(st.just(PUBLIC) | st.lists(st.sampled_from(NAMES), max_size=3))
        metadata = draw(st.dictionaries(st.sampled_from(NAMES[3:5]), st.sampled_from([*NAMES[2:5], NAMES[2:4]])))
        if not series or (series, since) not in taken:
            taken.add((series, since))
            name = f"{NAMES[number % len(NAMES)]}{number}"
            documents.append(Document(name, f"급여 {number}", "", metadata, allow, since, until, series))
    return documents


def brute_force(documents, groups, day, where):
    def start(document):
        return document.valid_from or date.min

    def values(value):
        return set(value if isinstance(value, list) else [value])

    return {
        d.id
        for d in documents
        if (d.allow is PUBLIC or set(d.allow) & set(groups))
        and start(d) <= day <= (d.valid_until or date.max)
        and not any(d.series and other.series == d.series and start(d) < start(other) <= day for other in documents)
        and all(values(wanted) & values(d.metadata.get(key, [])) for key, wanted in where.items())
    }


@pytest.fixture(scope="module")
def reused(tmp_path_factory):
    return Index(tmp_path_factory.mktemp("reused"))


ASKERS = st.tuples(
    st.lists(st.sampled_from(NAMES), max_size=4),
    st.sampled_from(DAYS),
    st.dictionaries(st.sampled_from(NAMES[3:5]), st.lists(st.sampled_from(NAMES[2:5]), max_size=2), max_size=1),
)


@settings(max_examples=40)
@given(corpora(), st.lists(ASKERS, min_size=3, max_size=3))
def test_filters_equal_brute_force_in_the_store_itself(reused, documents, askers):
    reused.delete(f"{name}{number}" for name in NAMES for number in range(10))
    reused.add(documents)
    snapshot, vector = reused.snapshot(), reused.embedder.query("급여")
    for groups, day, where in askers:
        expected = brute_force(documents, groups, day, where)
        eligibility = Pipeline(reused, None).eligibility(groups, day, where)
        assert set(ids(snapshot.match(["급여"], eligibility, 100))) == expected
        assert set(ids(snapshot.nearest(vector, eligibility, 100))) == expected
        assert {d.id for d in documents if not eligibility.knowing(documents).refusal(d)} == expected


@pytest.mark.parametrize("retrieval", ["bm25", "dense", "hybrid"])
def test_filters_come_before_any_top_k(tmp_path, retrieval):
    index = Index(tmp_path)
    index.add(
        [Document(f"h{n}", "급여 급여 급여", allow=["hr"]) for n in range(150)] + [Document("v", "급여 지급일 안내")]
    )
    assert find(index, "급여", 3, retrieval) == ["v"]


def test_the_vector_index_builds_itself_and_respects_a_narrow_filter(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(20, 384))[random.integers(20, size=3000)] + random.normal(size=(3000, 384))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype("f4")
    monkeypatch.setattr(LocalEmbedder, "passages", lambda _, texts: vectors[[int(text) for text in texts]])
    monkeypatch.setattr(maintenance, "VECTOR_INDEX_FROM", 2000)
    index = Index(tmp_path)
    index.add(Document(str(n), str(n), allow=["all", "few"][: 1 + (n % 300 == 0)]) for n in range(3000))
    assert ["vector"] in [each.columns for each in lancedb.connect(tmp_path).open_table("passages").list_indices()]
    everyone, few = (Pipeline(index, None).eligibility([group], None) for group in ("all", "few"))
    nearest = set(map(str, np.argsort(-vectors @ vectors[7])[:50]))
    assert len(nearest.intersection(ids(index.snapshot().nearest(vectors[7], everyone, 50)))) >= 47
    assert len(index.snapshot().nearest(vectors[7], few, 50)) == 10


def test_a_change_of_access_embeds_nothing(tmp_path):
    index, progress = Index(tmp_path), []
    index.add([Document("a", "급여 안내")], lambda *step: progress.append(step))
    index.add([Document("a", "급여 안내", allow=["hr"])], lambda *step: progress.append(step))
    assert progress == [(1, 1)]
    assert find(index, "salary", retrieval="dense", groups=["hr"]) == ["a"]


def test_two_writers_lose_nothing(index):
    script = (
        "import sys; from churim import Document, Index; index = Index(sys.argv[1])\n"
        "for n in range(8): index.add([Document(f'{sys.argv[2]}{n}', 'text'), Document('shared', sys.argv[2])])"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, index.location, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert index.info()["passages"] == 17


def test_a_newer_format_or_other_options_are_refused(index, tmp_path):
    index.add([Document("a", "x")])
    with pytest.raises(ChurimError, match="analyzer=bigram"):
        Index(index.location, analyzer="kiwi")
    newer = (
        Layout("bigram", "UTC").schema().remove(21).with_metadata({"churim": json.dumps({"format": 99, "novelty": 1})})
    )
    lancedb.connect(tmp_path / "newer").create_table("passages", schema=newer)
    with pytest.raises(ChurimError, match="Upgrade Churim"):
        Index(tmp_path / "newer")


def test_another_embedder_is_refused(manuals, tiny_model):
    with pytest.raises(ChurimError, match="other weights"):
        find(Index(manuals.location, embedder=str(tiny_model("BertModel"))), "연차", retrieval="dense")


def test_the_kiwi_option_stays_with_the_index(tmp_path):
    Index(tmp_path, analyzer="kiwi").add([Document("a", "천천히 공원을 걸었다")])
    assert find(Index(tmp_path), "걷다") == ["a"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i: Document("a", "x", allow="hr"), "list of group names"),
        (lambda i: Document("a", "x", valid_from="2026-01-01"), "datetime.date"),
        (lambda i: Document("a", None), "text"),
        (lambda i: i.add(["text"]), "Document objects"),
        (lambda i: i.add([Document("a", "x"), Document("a", "y")]), "more than one"),
        (lambda i: find(i, "x", groups="hr"), "list of group names"),
        (lambda i: find(i, "x", where={"year": {"$gt": 1}}), "no operators"),
        (lambda i: i.info(), "no index"),
    ],
)
def test_bad_input_is_named(index, call, message):
    with pytest.raises(ChurimError, match=message):
        call(index)


def test_an_index_of_format_1_opens_whole_and_takes_changes(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("formats") / "index-1.zip", tmp_path)
    index = Index(tmp_path)
    assert (index.info()["format"], index.info()["skipped"]) == (1, {"scan.pdf": "unsupported format"})
    assert (find(index, "이월"), find(index, "이월", groups=["hr"])) == ([], ["leave.md"])
    assert find(index, "refund", where={"team": "cs"}) == ["faq"]
    index.add([Document("leave.md", "이월은 없다")])
    assert (find(index, "이월"), find(index, "없다", groups=["hr"])) == ([], ["leave.md"])


def test_purging_takes_deleted_text_off_the_disk(index, tmp_path):
    def on_disk():
        return any(b"xyzzyplugh" in file.read_bytes() for file in index.folder.rglob("*") if file.is_file())

    (file := tmp_path / "b.txt").write_text("xyzzyplugh. " * 300)
    sync(index, file)
    file.write_text("\0")
    sync(index, file)
    index.add([Document("a", "xyzzyplugh"), *(Document(str(number), "kept") for number in range(30))])
    index.delete(["a"])
    assert on_disk()
    index.purge()
    assert (on_disk(), index.info()["documents"], len(find(index, "kept", 1))) == (False, 30, 1)


def test_small_changes_leave_the_index_small(index):
    def size():
        return sum(file.stat().st_size for file in index.folder.rglob("*") if file.is_file())

    index.add(Document(str(number), f"text {number}") for number in range(400))
    before = size()
    for number in range(60):
        index.add([Document(str(number), f"new text {number}")])
    assert size() < 5 * before


def test_a_reader_survives_a_rebuilt_index_moved_into_place(index, tmp_path):
    index.add([Document("a", "leave")])
    Index(tmp_path / "next").add([Document("a", "leave", allow=["hr"])])
    assert find(index, "leave") == ["a"]
    index.folder.rename(tmp_path / "previous")
    (tmp_path / "next").rename(index.folder)
    assert (find(index, "leave"), find(index, "leave", groups=["hr"])) == ([], ["a"])


def test_a_search_survives_its_version_being_cleaned_up(index):
    index.add([Document("a", "leave"), Document("b", "other")])
    writes = [lambda: (Index(index.location).delete(["b"]), Index(index.location).purge())]

    def read(snapshot):
        while writes:
            writes.pop()()
        return [row["id"] for row in snapshot.rows("number = 0", ["id", "text"])]

    assert Index(index.location).read(read) == ["a"]


def test_large_metadata_and_titles_are_stored_once_and_still_filter(index):
    metadata = {"html": "<p>" * 5000, "tags": [f"tag{number}" for number in range(500)], "team": "hr"}
    index.add([Document("a", "Filler text here. " * 300 + "The parking is free.", "title " * 200, metadata)])
    rows = index.snapshot().rows("number > 0", ["title", "metadata", "facets"])
    assert rows and max(len(str(row)) for row in rows) < 4000
    for where in ({"tags": "tag499"}, {"team": "hr", "html": metadata["html"]}):
        [hit] = Pipeline(index, None, retrieval="bm25").search("parking", where=where).hits
        assert hit.metadata == metadata
    assert find(index, "parking", where={"tags": "tag500"}) == []


def test_an_embedder_can_be_any_object_with_the_protocol(tmp_path):
    class Letters:
        name, identity, dimensions = "letters", "letters-1", 2

        def query(self, text):
            return np.array([1, 0] if "x" in text else [0, 1], "f4")

        def passages(self, texts):
            return np.array([self.query(text) for text in texts])

    Index(tmp_path, embedder=Letters()).add([Document("a", "box"), Document("b", "bag")])
    assert find(Index(tmp_path, embedder=Letters()), "xylophone", 1, "dense") == ["a"]
    Letters.identity = "letters-2"
    with pytest.raises(ChurimError, match="other weights, pooling or prompts"):
        find(Index(tmp_path, embedder=Letters()), "xylophone", 1, "dense")


def test_an_index_of_format_2_opens_whole_and_keeps_its_rules(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("formats") / "index-2.zip", tmp_path)
    index, share = Index(tmp_path / "index"), tmp_path / "share"

    def visible():
        return [sorted(find(index, "salary", groups=groups)) for groups in ([], ["hr"], ["board"])]

    assert index.info()["format"] == 2
    assert visible() == [
        ["hr/typed", "notes.jsonl#2"],
        ["hr/pay.txt", "hr/typed", "notes.jsonl#1", "notes.jsonl#2"],
        ["hr/typed", "minutes", "notes.jsonl#2"],
    ]
    (share / "notes.jsonl").write_text('{"text": "salary day"}\n{"text": "salary bands"}\n')
    report = sync(index, share, moved_from=next(iter(index.info()["folders"])))
    assert [note.split(" anew")[0] for note in report.notes if "anew" in note] == [
        "Cut 2 files",
        "Cut 2 directly added documents",
        "Made the search terms",
    ]
    assert index.info()["format"] == 3
    assert visible() == [
        ["notes.jsonl#1"],
        ["hr/pay.txt", "hr/typed", "notes.jsonl#1", "notes.jsonl#2"],
        ["minutes", "notes.jsonl#1"],
    ]


def test_a_store_that_fails_during_a_search_is_a_clear_error(index):
    index.add([Document("a", "leave")])
    shutil.rmtree(index.folder / "passages.lance" / "data")
    with pytest.raises(ChurimError, match="cannot be used"):
        Pipeline(index, None).search("leave")
