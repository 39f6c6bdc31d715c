"""Questions as people type them: repairs, synonyms, and the documents' own spelling."""

import json
import unicodedata
from datetime import date

import pytest
from conftest import Listed, Scripted, churim, ids
from hypothesis import given
from hypothesis import strategies as st

from churim import ChurimError, Document, Index, Passage, Pipeline, Settings
from churim.core.trace import find_logged
from churim.evaluation import evaluate
from churim.index.snapshot import Snapshot
from churim.retrieval.synonyms import Synonyms
from churim.text.keyboard import korean_corrections, to_hangul, to_keys

TEXTS = {
    "leave": "쓰지 않은 연차는 다음 해로 이월할 수 있다. 육아휴직은 1년 이내로 한다.",
    "card": "법인카드의 월 한도는 팀장이 정한다. 명절 상여금은 9월에 준다.",
    "licence": "의료인은 면허를 대여할 수 없다. 거래 내역은 보관한다.",
    "article": "제15조(휴일) 휴일은 일요일이다.",
    "router": "The warranty covers the firmware. Reset the password at work with the recessed button.",
    "3m": "포상금 3,000,000원은 특허 등록자에게 준다.",
    "300k": "포상금 300,000원은 제안 채택자에게 준다.",
    "30m": "포상금 3천만 원은 대상 수상자에게 준다.",
    "check": "소방 점검은 2026-07-09에 한다.",
    "notice": "결과는 문자로 알려주고 있다.",
}
HIDDEN = [
    Document("forbidden", "정리해고 명단과 severance 기준. 상여굼이라고 잘못 적었다.", allow=["hr"]),
    Document("expired", "희망퇴직 안내", valid_until=date(2020, 1, 1)),
]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("office"))
    index.add([*(Document(name, text) for name, text in TEXTS.items()), *HIDDEN])
    return index


def rewritten(index, question, synonyms=None, **asker):
    return Pipeline(index, None, synonyms=synonyms).search(question, **asker).trace.rewritten_query


@given(st.text(st.characters(min_codepoint=0xAC00, max_codepoint=0xD7A3), min_size=1, max_size=4))
def test_keys_type_the_word_that_they_came_from(word):
    assert to_hangul(to_keys(word)) == word


@pytest.mark.parametrize("typed", ["허옹", "허요", "허ㅇㅛㅇㅇ", "ㅎ용", "ㅓㅎ용", "하용"])
def test_one_slip_is_undone(typed):
    assert "허용" in korean_corrections(typed)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("dusck dldnjf", "연차 이월"),
        ("DUSCK", "연차"),
        ("dusck 이월", "연차 이월"),
        ("dbrdkgbwlrdms 1sus sjarp Tmf tn dlTskdy?", "육아휴직은 1년 넘게 쓸 수 있나요?"),
        ("wp15wh gbdlf", "제15조 휴일"),
        ("ㅈㅁㄱㄱ무쇼", "warranty"),
        ("ㅔㅁㄴㄴ잭ㅇ ㅁㅅ 재가", "password at work"),
        ("의료인 면혀를 대여", "의료인 면허를 대여"),
        ("상여굼", "상여금"),
        ("육아휴짇", "육아휴직"),
        ("연ㅊ 이월", "연차 이월"),
        (unicodedata.normalize("NFD", "연챠 이월"), "연차 이월"),
        ("warrenty", "warranty"),
        ("Pasword", "Password"),
        ("how do I reset my passwrod?", "how do I reset my password?"),
    ],
)
def test_what_matches_nothing_is_repaired(office, typed, meant):
    assert rewritten(office, typed) == meant


@pytest.mark.parametrize(
    "question",
    [
        "연차 이월이 되나요ㅎㅎ",
        "고래",  # one key from 거래
        "고래 사진 추천",
        "로또 번호 알려줘",
        "비트코인 시세 ㅋㅋㅋ",
        "mutton recipe",  # one letter from button
        "word",
        "What is the capital of Australia?",
        "How do I carry over my leave?",
        "공유기 비밀번호 초기화",
        '의료인 "면혀" 대여',
        "pasword2",
        "kubernetes",
        "",
    ],
)
def test_other_questions_stay_as_they_are(office, question):
    assert rewritten(office, question) is None


def test_a_repair_is_decided_by_what_the_asker_may_see(office):
    for typed, meant in {"정리해거": "정리해고", "wjdflgorh": "정리해고", "sevrance": "severance"}.items():
        assert rewritten(office, typed) is None
        assert rewritten(office, typed, groups=["hr"]) == meant
        assert rewritten(office, typed, groups=["hr"], where={"team": "other"}) is None
    assert rewritten(office, "희망퇴짇") is None
    assert rewritten(office, "희망퇴짇", as_of=date(2019, 1, 1)) == "희망퇴직"
    # Nor does a hidden document give itself away by preventing a repair.
    assert rewritten(office, "상여굼") == "상여금"
    assert rewritten(office, "상여굼", groups=["hr"]) is None


def test_a_word_that_another_retriever_finds_is_no_typo(office):
    pipeline = Pipeline(office, None, retrievers=[Listed([Passage("wiki", "Warrenty Ltd")])])
    assert pipeline.search("warrenty").trace.rewritten_query is None


def test_the_reranker_reads_the_repair_and_the_log_keeps_both(office, reranker, tmp_path):
    pipeline = Pipeline(office, reranker, log=tmp_path / "log")
    result = pipeline.search("dusck dldnjf")
    assert result.hits == pipeline.search("연차 이월").hits
    logged = find_logged(tmp_path / "log", "dusck dldnjf")
    assert logged.rewritten_query == "연차 이월"
    assert logged.notes[0].startswith("Searched for “연차 이월”, since nothing matches dusck, dldnjf.")


def test_repairs_cost_ordinary_questions_no_search_and_any_question_few(office, monkeypatch):
    searches = []
    match = Snapshot.match
    monkeypatch.setattr(Snapshot, "match", lambda *arguments, **named: searches.append(1) or match(*arguments, **named))
    rewritten(office, "남은 연차를 내년으로 넘길 수 있나요?")
    rewritten(office, "How long does the warranty last?")
    assert len(searches) == 2
    rewritten(office, " ".join(f"xqzv{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"))
    assert len(searches) <= 3 + 8


@pytest.mark.parametrize(
    ("typed", "meant", "answer"),
    [
        ("포상금 300만원", "포상금 3,000,000원", "3m"),
        ("포상금 삼십만 원", "포상금 300,000원", "300k"),
        ("포상금 30,000,000원", "포상금 3천만원", "30m"),
        ("2026년 7월 9일 점검", "2026-07-09 점검", "check"),
        ("포상금 3,000,000원", None, "3m"),
    ],
)
def test_the_reranker_reads_a_value_as_the_documents_write_it(office, reranker, typed, meant, answer):
    result = Pipeline(office, reranker).search(typed)
    assert (result.trace.rewritten_query, result.hits[0].id) == (meant, answer)


def test_a_value_is_not_respelt_in_another_language(office):
    assert rewritten(office, "Who gets the award of 30 million?") is None


@pytest.mark.parametrize(
    "line",
    [
        "법카, 법인카드",
        "법카=법인카드  # 재무팀",
        "법카: 법인카드",
        "법카\t법인카드\t\t",
        '"법카";"법인카드"',
        "- 법카 -> 법인카드",
        "1. 법카 → 법인카드",
        "법카 <-> 법인카드",
        "법인카드(법카)",
        "법카 - 법인카드",
        "| 법카 | 법인카드 |\n|---|---|",
        unicodedata.normalize("NFD", "법카，법인카드"),
    ],
)
def test_synonyms_are_read_however_they_are_typed(line):
    assert Synonyms(f"# 약어\n\n{line}\n").expand("법카로 결제") == "법카로 (법인카드) 결제"


@pytest.mark.parametrize(
    ("question", "expanded"),
    [
        ("법인 카드는", "법인 카드는 (법카)"),
        ("법카사용", "법카사용 (법인카드)"),
        ("방법카드 법카페", "방법카드 법카페"),
        ("법카와 법인카드", "법카와 법인카드"),
        ("육휴하면", "육휴하면 (육아휴직)"),
        ("육아휴직", "육아휴직"),
        ("my pto를 laptop", "my pto를 (paid time off) laptop"),
        ("is it IT", "is it IT (전산)"),
        ("C# or C", "C# (시샵) or C"),
    ],
)
def test_synonyms_match_whole_words_with_their_particles(question, expanded):
    synonyms = Synonyms("법카, 법인카드\n육휴 -> 육아휴직\nPTO, paid time off\nIT, 전산\nC#, 시샵")
    assert synonyms.expand(question) == expanded


def test_the_synonym_that_the_passages_use_replaces_the_phrase():
    synonyms = Synonyms("법카, 법인카드, 회사카드")
    assert synonyms.choose("법카로", ["법인 카드 안내"]) == "법인카드로"
    assert synonyms.choose("법카로", ["법인카드", "법카"]) == "법카로 (법인카드)"
    assert synonyms.choose("법인카드로", ["법인카드"]) == "법인카드로"
    assert synonyms.choose("법카로", ["corporate card"]) == "법카로 (법인카드, 회사카드)"


def test_a_particle_agrees_with_the_synonym():
    synonyms = Synonyms("육휴, 육아휴직\n떡값, 상여\n야근, 주말")
    chosen = synonyms.choose("육휴는 육휴로 떡값을 야근으로 야근이", ["육아휴직 상여 주말"])
    assert chosen == "육아휴직은 육아휴직으로 상여를 주말로 주말이"


def test_synonyms_reach_every_stage_and_follow_their_file(office, reranker, tmp_path):
    file = tmp_path / "synonyms.txt"
    file.write_text("법카, 법인카드\n", "cp949")
    pipeline = Pipeline(office, reranker, synonyms=file)
    result = pipeline.search("법카 한도")
    assert result.hits == Pipeline(office, reranker).search("법인카드 한도").hits
    assert result.trace.notes == ["Searched for “법인카드 한도”."]
    assert pipeline.search("qjqzk").trace.rewritten_query == "법인카드"

    file.write_text("육휴 = 육아휴직\n", "utf-8")
    assert [pipeline.search(word).trace.rewritten_query for word in ("법카", "육휴")] == [None, "육아휴직"]
    file.write_text("육휴 육아휴직\n", "utf-8")
    result = pipeline.search("연차 이월")
    assert result.hits[0].id == "leave"
    assert result.trace.notes[0].startswith(
        "The synonyms were not used. Cannot read the synonyms in synonyms.txt: line 1"
    )


def test_synonyms_need_no_index(tmp_path):
    (tmp_path / "synonyms.txt").write_text("법카, 법인카드", "utf-8")
    retrievers = [Listed([Passage("card", "법인카드 안내")])]
    result = Pipeline(None, Scripted({}), retrievers=retrievers, synonyms=tmp_path / "synonyms.txt").search("법카")
    assert (result.trace.rewritten_query, ids(result.hits)) == ("법인카드", ["card"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        ("a, b\n법카 법인카드", "line 2 must be like"),
        ("법카 ->", "line 1 must be like"),
        (",".join(map(str, range(30))), "more than 20"),
        ("a, b\n" * 300_000, "larger than 1 MB"),
    ],
    ids=range(5),
)
def test_a_wrong_synonyms_file_is_refused_at_once(office, tmp_path, text, message):
    if text:
        (tmp_path / "synonyms.txt").write_text(text, "utf-8")
    with pytest.raises(ChurimError, match=message):
        Pipeline(office, None, synonyms=tmp_path / "synonyms.txt")


def test_saved_settings_find_the_synonyms_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Settings(synonyms="synonyms.txt").save("settings.json")
    monkeypatch.chdir("/")
    assert Settings.load(tmp_path / "settings.json").synonyms == tmp_path / "synonyms.txt"


def test_the_terminal_says_what_was_searched_for(office, tmp_path):
    (tmp_path / "synonyms.txt").write_text("법카, 법인카드", "utf-8")
    output = churim("search", "법카 gkseh", "--index", office.location, "--synonyms", tmp_path / "synonyms.txt")
    assert "Searched for “법인카드 한도”, since nothing matches gkseh." in output


def test_a_report_counts_rewritten_questions_without_their_words(office, tmp_path):
    rows = "question,answer_ids,groups\n정리해거,forbidden,hr\ndusck,leave,\n연차,leave,\n"
    (tmp_path / "questions.csv").write_text(rows, "utf-8")
    evaluation = evaluate(tmp_path / "questions.csv", index=office)
    evaluation.write_report(tmp_path / "report.html")
    assert any(note.startswith("On 2 of 3 questions") for note in evaluation.notes)
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "정리해고" not in report
    assert json.dumps("정리해고").strip('"') not in report
