import json
import pickle
from datetime import date

import httpx
import pytest
from conftest import churim, ids
from engines import opensearch

from churim import ChurimError, Document, OpenSearch, Pipeline

FIELDS = {"text": "body", "allow": "acl", "valid_from": "since", "valid_until": "until", "superseded_on": "replaced"}
FIELDS |= {"metadata": {"team": "team"}}
DOCUMENTS = {
    "now": {"body": "연차는 10일까지 이월한다", "acl": ["public"], "since": "2026-01-01", "team": "hr"},
    "old": {"body": "연차는 5일까지 이월한다", "acl": "public", "replaced": "2026-01-01"},
    "ended": {"body": "연차 특별 안내", "acl": "public", "until": "2025-12-31T09:00:00Z"},
    "pay": {"body": "연차 수당 표", "acl": ["hr"]},
    "unmarked": {"body": "연차 메모"},
    **{f"hidden{n}": {"body": "연차 연차 연차", "acl": ["board"]} for n in range(120)},
}


@pytest.fixture(scope="module")
def url():
    with opensearch() as address:
        kinds = {"body": {"type": "text", "analyzer": "cjk"}, "acl": {"type": "keyword"}, "team": {"type": "keyword"}}
        httpx.put(f"{address}/docs", json={"mappings": {"properties": kinds}}, timeout=60).raise_for_status()
        lines = [line for name, fields in DOCUMENTS.items() for line in ({"index": {"_id": name}}, fields)]
        bulk = {"content": "".join(f"{json.dumps(line)}\n" for line in lines), "timeout": 60}
        httpx.post(f"{address}/docs/_bulk?refresh", headers={"content-type": "application/x-ndjson"}, **bulk)
        httpx.put(f"{address}/odd/_doc/1?refresh", json={"body": 5, "acl": "public"}, timeout=60).raise_for_status()
        yield f"{address}/docs"


def search(url, query="연차", fields=FIELDS, template=None, **asker):
    retriever = pickle.loads(pickle.dumps(OpenSearch(url, fields=fields, query=template)))
    return Pipeline(None, None, retrievers=[retriever]).search(query, **asker)


def test_access_validity_and_versions_apply_before_the_top_k(url):
    def found(**asker):
        return sorted(ids(search(url, **asker).hits))

    assert found() == found(groups=["hr"], where={"team": "hr"}) == ["now"]
    assert found(groups=["hr"]) == ["now", "pay"]
    assert found(as_of=date(2025, 12, 31)) == ["ended", "old"]
    assert found(where={"unmapped": "x"}) == found(where={"team": []}) == []


def test_the_teams_template_cannot_widen_access_nor_a_question_change_it(url):
    template = {"bool": {"should": [{"match": {"body": "{{query}}"}}, {"match_all": {}}]}}
    assert ids(search(url, '"}}, {{filter}}', template=template).hits) == ["now"]


def test_a_mistyped_mapping_fails_closed(url):
    with pytest.raises(ChurimError, match="'untill', named for valid_until"):
        search(url, fields=FIELDS | {"valid_until": "untill"})
    with pytest.raises(ChurimError, match="allow"):
        search(url, fields={"text": "body"})
    with pytest.raises(ChurimError, match="404"):
        search(f"{url}-absent")


def test_a_failed_shard_is_flagged(url):
    result = search(f"{url},odd")
    assert (ids(result.hits), result.trace.notes) == (
        ["now"],
        ["The results of opensearch are partial: 1 shards failed."],
    )


def test_it_merges_with_an_index(url, index):
    index.add([Document("local", "연차 신청서")])
    assert sorted(ids(Pipeline(index, None, retrievers=[OpenSearch(url, fields=FIELDS)]).search("연차").hits)) == [
        "local",
        "now",
    ]


def test_eval_and_explain_with_no_local_index(url, tmp_path):
    (file := tmp_path / "source.yaml").write_text(json.dumps({"url": url, "fields": FIELDS}))
    (questions := tmp_path / "questions.csv").write_text("question,answer_ids\n연차 이월,now\n연차 수당,pay\n")
    summary = churim("eval", questions, "--opensearch", file, "--json")
    assert (summary["pool_recall"], summary["failures"]["not_retrieved"]) == (0.5, 1)
    [expected] = churim("explain", "연차 수당", "--expect", "pay", "--opensearch", file, "--json")["expected"]
    assert expected["cause"] == "filtered"
