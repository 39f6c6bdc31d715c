from datetime import date

import office
import pytest
from conftest import churim, ids

from churim import PUBLIC, ChurimError, Document, Index, Pipeline, Rule, sync
from churim.evaluation import Label, explain


@pytest.fixture
def share(tmp_path):
    for number, name in enumerate(["notice.txt", "HR/pay.txt", "HR/open/lunch.txt", "HRM/other.txt"]):
        (file := tmp_path / "share" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"policy {number}")
    return tmp_path / "share"


def seen(index, *groups, **asker):
    return set(ids(Pipeline(index, None, retrieval="bm25").search("policy", 100, groups=groups, **asker).hits))


def test_the_nearest_rule_is_remembered_for_new_and_renamed_files(index, share):
    sync(index, share, rules=[Rule("hr/**", ["hr"]), Rule("./HR\\open", PUBLIC)])
    (share / "HR/new.txt").write_text("policy 9")
    (share / "notice.txt").rename(share / "HR/moved.txt")
    sync(Index(index.location), share)
    assert seen(index) == {"HR/open/lunch.txt", "HRM/other.txt"}
    assert seen(index, "hr") - seen(index) == {"HR/pay.txt", "HR/new.txt", "HR/moved.txt"}


def test_a_rule_holds_whichever_way_its_files_come_in(index, share):
    sync(index, share, rules=[Rule("HR", ["hr"])])
    sync(index, share / "HR", prefix="again/")
    sync(index, share / "HR/pay.txt", prefix="single/")
    index.add([Document("HR/typed.txt", "policy 8")])
    assert seen(index) == {"notice.txt", "HRM/other.txt"}


def test_a_rule_for_one_folder_binds_direct_adds_and_no_other_folder(index, share):
    sync(index, share / "HR", rules=[Rule("", ["hr"])])
    sync(index, share / "HRM")
    index.add([Document("typed", "policy 8")])
    assert (seen(index), seen(index, "hr") - seen(index)) == ({"other.txt"}, {"pay.txt", "open/lunch.txt", "typed"})


def test_forgetting_rules_widens_nothing(index, share):
    sync(index, share, rules=[Rule("", ["staff"])])
    sync(index, share, forget=True)
    assert seen(index) == set()
    sync(index, share, rules=[Rule("", PUBLIC)])
    assert len(seen(index)) == 4


def test_a_mistyped_rule_stops_the_run(index, share):
    with pytest.raises(ChurimError, match="names no file"):
        sync(index, share, rules=[Rule("RH", ["hr"])])
    with pytest.raises(ChurimError, match="wildcards"):
        Rule("*.pdf", ["hr"])
    assert index.snapshot() is None


def test_a_manifest_gives_access_dates_and_series_and_must_cover_each_file(index, share):
    rows = "권한 목록\n\n파일명;그룹;시행일;시리즈\nnotice.txt;공개;2024. 1. 1.;s\nHR\\pay.txt;hr;2026년 3월 1일;s\n"
    (manifest := share / "access.csv").write_bytes(f"{rows}HR/open;;;\n".encode("cp949"))
    skipped = sync(index, share, manifest=manifest).skipped
    assert "does not cover" in skipped["HRM/other.txt"] and "line 6" in skipped["HR/open/lunch.txt"]
    assert (seen(index, as_of=date(2025, 1, 1)), seen(index), seen(index, "hr")) == (
        {"notice.txt"},
        set(),
        {"HR/pay.txt"},
    )
    manifest.write_text(rows.replace(";hr;", ";legal;"))
    sync(index, share)
    assert (seen(index, "hr"), seen(index, "legal")) == (set(), {"HR/pay.txt"})
    manifest.unlink()
    (share / "new.txt").write_text("policy 7")
    assert ("new.txt" in (report := sync(index, share)).skipped, len(report.notes)) == (True, 1)


@pytest.mark.parametrize("content", ["path,who\nHR,hr\n", "path,who,series\nHR,hr,s\n", "HR,hr\n"])
def test_a_manifest_whose_groups_cannot_be_found_is_an_error(index, share, tmp_path, content):
    (tmp_path / "m.csv").write_text(content)
    with pytest.raises(ChurimError, match=r"m\.csv"):
        sync(index, share, manifest=tmp_path / "m.csv")


def test_ocr_text_stands_in_for_a_scan_and_keeps_its_access(index, share):
    (share / "scan.pdf").write_bytes(office.pdf(None))
    (share / "half.pdf").write_bytes(office.pdf("A cover", None))
    assert list(sync(index, share, rules=[Rule("scan.pdf", ["hr"])]).skipped) == ["half.pdf#pages", "scan.pdf"]
    found = explain(Pipeline(index, None), "policy", ["scan.pdf", Label("half.pdf", page=2)]).diagnoses.values()
    assert [(finding.cause, "scanned" in finding.detail) for finding in found] == [("no_text", True)] * 2
    (share / "scan.pdf.txt").write_text("cover\fpolicy 7")
    assert sync(index, share, ignore=["half.pdf#pages"]).skipped == {}
    assert seen(index, "hr") - seen(index) == {"scan.pdf"}
    (share / "scan.pdf").unlink()
    sync(index, share)
    assert seen(index, "hr") - seen(index) == {"scan.pdf.txt"}


def test_the_command_sets_and_shows_rules(share, tmp_path):
    (share / "items.csv").write_text("코드,설명\n007,policy 5\n")
    options = ["--index", tmp_path / "index", "--json"]
    held = churim("index", share, "--allow", "HR/=hr,legal", "--column", "id=코드", "--column", "text=설명", *options)
    assert (held["public"], held["restricted"]) == (3, 2)
    assert "007" in seen(Index(tmp_path / "index"))
    assert "HR: allow hr, legal" in churim("info", *options[:2])
