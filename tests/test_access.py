"""Each way in which access could widen without anybody saying so."""

import json
import os
import shutil
import unicodedata
from unittest import mock

import pytest
from conftest import churim

from churim import PUBLIC, ChurimError, Document, Index, Pipeline, Rule, sync
from churim.index.writer import Writer
from churim.runtime.embedder import LocalEmbedder

HR = Rule("hr", ["hr"])
STAFF = Rule("", ["staff"])


@pytest.fixture
def share(tmp_path):
    put(tmp_path / "share/hr/pay.txt", "secret salary 9000")
    put(tmp_path / "share/menu.txt", "lunch menu")
    return tmp_path / "share"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else "".join(json.dumps(line) + "\n" for line in content))


def seen(index, *groups, word="salary"):
    candidates = Pipeline(index, None).search(word, groups=groups).trace.candidates
    return sorted({candidate.passage.id for candidate in candidates if word in candidate.passage.text})


@pytest.mark.parametrize("rules", [[HR], [HR, STAFF]])
def test_a_renamed_folder_keeps_its_groups_until_a_rule_names_it(index, share, rules):
    sync(index, share, rules=rules)
    (share / "hr").rename(share / "people")
    put(share / "people/new.txt", "salary 2")
    report = sync(index, share, rules=rules)  # as a nightly job repeats them
    assert any("people stays restricted to hr" in note for note in report.notes)
    assert (seen(index, "staff"), seen(index, "hr")) == ([], ["people/new.txt", "people/pay.txt"])
    report = sync(index, share, rules=[Rule("people", ["legal"]), Rule("hr", PUBLIC)])
    assert (report.notes, seen(index, "hr"), len(seen(index, "legal"))) == ([], [], 2)


def test_a_folder_that_is_replaced_beyond_recognition_keeps_its_groups(index, share):
    sync(index, share, rules=[HR])
    shutil.rmtree(share / "hr")
    sync(index, share)
    put(share / "people/wages.txt", "salary 2")
    assert sync(index, share).notes
    assert (seen(index), seen(index, "hr")) == ([], ["people/wages.txt"])


@pytest.mark.parametrize("how", ["renamed and edited", "copied and deleted", "saved anew", "later", "over a file"])
def test_a_file_that_is_moved_out_stays_restricted(index, share, tmp_path, how):
    put(share / "hr/other.txt", "leave")
    sync(index, share, rules=[HR, STAFF])
    old, new = share / "hr/pay.txt", share / {"saved anew": "pay.txt", "over a file": "menu.txt"}.get(how, "wages.txt")
    if how == "later":
        old = old.rename(tmp_path / "away.txt")
        sync(index, share)
    if how in ("copied and deleted", "saved anew"):
        shutil.copy(old, new)
        old.unlink()
    else:
        old.rename(new)
    if how in ("renamed and edited", "saved anew"):
        new.write_text("salary 9500")
    sync(index, share)
    assert (seen(index, "staff"), seen(index, "hr")) == ([], [new.name])
    sync(index, share, rules=[Rule(new.name, PUBLIC)])
    assert seen(index) == [new.name]


def test_a_new_file_is_not_taken_for_a_deleted_one(index, share):
    put(share / "hr/other.txt", "leave")
    sync(index, share, rules=[HR])
    (share / "hr/pay.txt").unlink()
    put(share / "notice.txt", "salary day is Friday")
    assert (sync(index, share).notes, seen(index)) == ([], ["notice.txt"])


def test_moving_deeper_takes_that_folders_groups_and_moving_across_takes_neithers(index, share):
    put(share / "legal/law.txt", "law")
    sync(index, share, rules=[HR, STAFF, Rule("legal", ["legal"])])
    (share / "menu.txt").rename(share / "hr/menu.txt")
    (share / "hr/pay.txt").rename(share / "legal/pay.txt")
    assert "no group may see it both" in sync(index, share).skipped["legal/pay.txt"]
    assert (seen(index, "hr", "legal"), seen(index, "hr", word="lunch")) == ([], ["hr/menu.txt"])


def test_a_moved_share_is_refused_until_its_rules_move_too(share, tmp_path):
    options = ["--index", tmp_path / "index"]
    churim("index", share, "--allow", "hr/=hr", *options)
    moved = share.rename(tmp_path / "moved")
    put(moved / "hr/new.txt", "salary 2")
    index = Index(tmp_path / "index")
    for prefix in ("", "new/"):
        with pytest.raises(ChurimError, match="--moved-from") as error:
            sync(index, moved, prefix)
        assert "--prefix" not in str(error.value)
    assert list(churim("index", moved, "--moved-from", share, *options, "--json")["folders"]) == [str(moved)]
    assert (seen(index), seen(index, "hr")) == ([], ["hr/new.txt", "hr/pay.txt"])


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_takes_its_targets_groups(index, share, link):
    link(share / "hr/pay.txt", share / "link.txt")
    sync(index, share, rules=[HR, STAFF])
    assert (seen(index, "staff"), seen(index, "hr")) == ([], ["hr/pay.txt", "link.txt"])
    sync(index, share, rules=[Rule("hr", ["board"])])
    assert (seen(index, "staff", "hr"), seen(index, "board")) == ([], ["hr/pay.txt", "link.txt"])


def test_a_subfolders_ignore_file_holds_also_through_a_link(index, share):
    put(share / "hr/.churimignore", "pay.txt\n")
    (share / "link.txt").symlink_to(share / "hr/pay.txt")
    assert "ignored" in sync(index, share).skipped["link.txt"]
    assert seen(index) == []


@pytest.mark.parametrize("row", ["hrr/", "hrr/pay.txt", "hr/payy.txt", "Z:/elsewhere/people/x.txt"])
def test_a_manifest_row_that_names_nothing_withholds_what_it_may_mean(index, share, tmp_path, row, monkeypatch):
    put(manifest := tmp_path / "manifest.csv", "path,groups\n.,staff\n")
    sync(index, share, manifest=manifest)
    put(manifest, f"path,groups\n.,staff\nmenu.txt,staff\n{row},hr\n")
    assert list(sync(index, share).skipped) == ["hr/pay.txt"]
    assert seen(index, "staff") == []
    put(manifest, "path,groups\n.,staff\nhr/,hr\n")
    monkeypatch.delattr(LocalEmbedder, "passages")
    assert (sync(index, share).skipped, seen(index, "hr")) == ({}, ["hr/pay.txt"])


def test_the_row_of_a_deleted_file_withholds_nothing(index, share, tmp_path):
    put(manifest := tmp_path / "manifest.csv", "path,groups\n.,staff\nhr/pay.txt,hr\n")
    put(share / "hr/guide.txt", "salary guide")
    sync(index, share, manifest=manifest)
    (share / "hr/pay.txt").unlink()
    for _ in range(2):
        report = sync(index, share)
        assert (report.skipped, len(report.notes), seen(index, "staff")) == ({}, 1, ["hr/guide.txt"])


def test_a_column_that_is_not_there_withholds_its_tables(index, share):
    put(share / "a.csv", "이름,부서\nsalary 1,hr\n")
    put(share / "b.jsonl", [{"text": "salary 2", "부서": "hr"}])
    assert list(sync(index, share, rules=[HR], columns={"allow": "부서명"}).skipped) == ["a.csv", "b.jsonl#1"]
    assert (sync(index, share, columns={"allow": "부서"}).skipped, seen(index), len(seen(index, "hr"))) == ({}, [], 3)


@pytest.mark.parametrize("column", ["group", "그룹", "groups", "권한", "access"])
def test_a_data_column_never_replaces_a_rule(index, share, column):
    put(share / "hr/payroll.csv", f"name,{column},salary\nKim,sales,9000\n")
    assert f"--data-field {column}" in sync(index, share, rules=[HR]).skipped["hr/payroll.csv#1"]
    assert seen(index, "sales") == []
    assert sync(index, share, data_fields=[column]).skipped == {}
    assert (seen(index, "sales"), len(seen(index, "hr"))) == ([], 2)


@pytest.mark.parametrize(
    ("name", "content", "is_withheld"),
    [
        ("a.md", "---\naccess: hr\n---\nwage", False),
        ("a.jsonl", [{"text": "wage", "Permissions": ["hr"]}], False),
        ("a.csv", "text,열람 그룹\nwage,hr\n", False),
        ("a.md", "---\ngroup: hr\n---\nwage", True),
        ("a.md", "---\nconfidential: true\n---\nwage", True),
        ("a.md", '+++\ntitle = "x"\nallow = ["hr"]\n+++\nwage', True),
        ("a.md", "# Pay\n---\nallow: [hr]\n---\nwage", True),
        ("a.md", "# Pay\n\n열람권한: 인사팀\n\nwage", True),
        ("a.jsonl", [{"text": "wage", "meta": {"acl": ["hr"]}}], True),
        ("a.jsonl", [{"text": "wage", "access": {"read": ["hr"]}}], True),
        ("a.csv", "note\n" * 21 + "text,allow\nwage,hr\n", True),
    ],
)
def test_access_that_is_written_differently_restricts_or_withholds(index, share, name, content, is_withheld):
    put(share / name, content)
    assert bool(sync(index, share).skipped) == is_withheld
    assert (seen(index, word="wage"), bool(seen(index, "hr", word="wage"))) == ([], not is_withheld)


@pytest.mark.parametrize("text", ["# Wage\n```yaml\nallow: [x]\n```\nwage", "wage\n" * 6 + "Access: by the north door"])
def test_text_about_access_is_only_text(index, share, text):
    put(share / "a.md", text)
    assert (sync(index, share).skipped, seen(index, word="wage")) == ({}, ["a.md"])


def test_a_new_rule_reaches_every_stored_copy(index, share):
    sync(index, share / "hr/pay.txt", prefix="alone/")
    index.add(
        [Document("hr/typed", "salary 2"), Document("note", "salary 3"), Document("own", "salary 4", allow=PUBLIC)]
    )
    sync(index, share, rules=[HR, STAFF])
    assert (seen(index), seen(index, "staff")) == (["own"], ["note", "own"])


def test_direct_adds_take_rules_and_their_metadatas_groups(index, share):
    sync(index, share, rules=[STAFF])
    index.add([Document("a", "wage 1"), Document("b", "wage 2", metadata={"Allow": ["hr"]})])
    index.add([Document("b", "wage 3")])
    assert [seen(index, group, word="wage") for group in ("guest", "staff", "hr")] == [[], ["a"], ["b"]]
    with pytest.raises(ChurimError, match="'group' may say who can see it"):
        index.add([Document("c", "wage 4", metadata={"group": "hr"})])


def test_a_record_without_an_id_is_known_by_its_text_and_not_its_line(index, share):
    put(share / "a.jsonl", [{"text": "wage 1", "allow": ["hr"]}, {"text": "soup"}])
    sync(index, share)
    put(share / "a.jsonl", [{"text": "soup 2"}, {"text": "wage 1"}, {"text": "soup"}])
    assert sync(index, share).skipped == {}
    assert (seen(index, word="wage"), seen(index, "hr", word="wage")) == ([], ["a.jsonl#2"])
    assert seen(index, word="soup") == ["a.jsonl#1", "a.jsonl#3"]
    for lines in ([{"text": "wage 2"}, {"text": "soup"}], [{"text": "soup"}, {"text": "wage 2"}]):
        put(share / "a.jsonl", lines)
        assert len(sync(index, share).skipped) == 1
        assert (seen(index, "hr", word="wage"), len(seen(index, word="soup"))) == ([], 1)


@pytest.mark.parametrize("new_id", [{"id": "y"}, {}])
def test_a_record_that_loses_its_id_and_its_groups_at_once_is_withheld(index, share, new_id):
    put(share / "a.jsonl", [{"id": "x", "text": "wage", "allow": ["hr"]}, {"id": "s", "text": "soup"}])
    sync(index, share)
    for soup in ("soup", "soup 2"):
        put(share / "a.jsonl", [{**new_id, "text": "wage"}, {"id": "s", "text": soup}])
        assert len(sync(index, share).skipped) == 1
        assert (seen(index, "hr", word="wage"), seen(index, word="soup")) == ([], ["s"])
    assert sync(index, share, rules=[Rule("a.jsonl", ["staff"])]).skipped == {}
    assert len(seen(index, "staff", word="wage")) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "---\nallow: [hr]\n---\nwage"),
        ("a.csv", "id,text,allow\n1,wage,hr\n"),
        ("a.csv", "text,allow\nwage,hr\n"),
        ("a.csv", "item,sum,allow\nwage,9000,hr\n"),
    ],
)
def test_a_mistyped_field_does_not_hand_a_document_to_a_wider_rule(index, share, name, content):
    put(share / name, content)
    sync(index, share, rules=[STAFF])
    for typo in ("alow", "allwo"):
        put(share / name, content.replace("allow", typo))
        sync(index, share, rules=[STAFF])
        assert (seen(index, "staff", word="wage"), len(seen(index, "hr", word="wage"))) == ([], 1)
    sync(index, share, rules=[Rule(name, ["legal"])])
    assert (seen(index, "hr", word="wage"), len(seen(index, "legal", word="wage"))) == ([], 1)


def test_a_record_that_moves_to_a_wider_file_is_withheld(index, share):
    put(share / "hr/a.jsonl", [{"id": "x", "text": "wage"}, {"id": "y", "text": "leave"}])
    sync(index, share, rules=[HR, STAFF])
    put(share / "hr/a.jsonl", [{"id": "y", "text": "leave"}])
    for text in ("wage", "wage 2"):
        put(share / "b.jsonl", [{"id": "x", "text": text}])
        assert (list(sync(index, share).skipped), seen(index, "staff", word="wage")) == (["x"], [])


@pytest.mark.parametrize("failure", ["disk", "typo", "manifest"])
def test_restrictions_land_when_the_run_fails(index, share, tmp_path, failure):
    put(share / "a.md", "salary 2")
    put(share / "b.txt", "salary 3")
    sync(index, share)
    put(share / "a.md", "---\nallow: [hr]\n---\nsalary 2")
    (share / "b.txt").unlink()
    arguments = {"typo": {"rules": [HR, Rule("rh", ["hr"])]}, "manifest": {"manifest": tmp_path / "missing.csv"}}
    with mock.patch.object(Writer, "write", side_effect=OSError("disk full")), pytest.raises(ChurimError):
        sync(index, share, **{"rules": [HR]} | arguments.get(failure, {}))
    assert (seen(index), seen(index, "hr")) == ([], ["a.md", "hr/pay.txt"])


def test_other_accounts_cannot_read_an_index_or_the_cache(share, tmp_path):
    (tmp_path / "cache").mkdir(0o755)
    (tmp_path / "mine").mkdir(0o755)
    for name in ("new", "mine"):
        sync(Index(tmp_path / name), share)
    churim("search", "salary", share, "--no-rerank", "--no-vectors", CHURIM_CACHE=str(tmp_path / "cache"))
    closed = [tmp_path / "new", tmp_path / "mine/passages.lance", tmp_path / "cache/indexes"]
    assert [folder.stat().st_mode & 0o777 for folder in closed] == [0o700] * 3


def test_copies_that_move_together_keep_their_own_groups(index, share):
    for folder in ("all", "a", "b"):
        put(share / f"teams/{folder}/form.txt", "wage form")
    sync(index, share, rules=[Rule("teams/a", ["a"]), Rule("teams/b", ["b"])])
    assert sync(index, share, prefix="x/").notes == []
    (share / "teams").rename(share / "units")
    assert sync(index, share).skipped == {}
    assert seen(index, word="wage") == ["units/all/form.txt"]
    assert seen(index, "a", word="wage") == ["units/a/form.txt", "units/all/form.txt"]


def test_a_folder_that_was_found_again_restricts_no_other(index, share):
    sync(index, share, rules=[HR])
    (share / "hr").rename(share / "people")
    sync(index, share, rules=[Rule("people", ["hr"])])
    put(share / "news/day.txt", "salary day")
    sync(index, share)
    assert seen(index) == ["news/day.txt"]


def test_a_guess_never_opens_another_restricted_folder(index, share):
    put(share / "legal/law.txt", "law")
    sync(index, share, rules=[HR, Rule("legal", ["legal"])])
    shutil.rmtree(share / "hr")
    put(share / "legal/cases/suit.txt", "salary suit")
    assert (list(sync(index, share).skipped), seen(index, "hr")) == (["legal/cases/suit.txt"], [])


def test_a_carried_folder_that_is_replaced_beyond_recognition_keeps_its_groups(index, share):
    sync(index, share, rules=[HR])
    (share / "hr").rename(share / "people")
    sync(index, share)
    shutil.rmtree(share / "people")
    put(share / "team/wages.txt", "salary 2")
    sync(index, share)
    assert (seen(index), seen(index, "hr")) == ([], ["team/wages.txt"])


def test_a_file_that_was_opened_stays_open_when_it_is_renamed(index, share):
    put(share / "hr/other.txt", "leave")
    sync(index, share, rules=[HR])
    (share / "hr/pay.txt").rename(share / "a.txt")
    sync(index, share, rules=[Rule("a.txt", PUBLIC)])
    (share / "a.txt").rename(share / "b.txt")
    assert (sync(index, share).notes, seen(index)) == ([], ["b.txt"])


def test_a_decomposed_name_is_not_taken_for_gone(index, share):
    name = unicodedata.normalize("NFD", "양식.txt")
    put(share / "hr" / name, "form")
    sync(index, share, rules=[HR])
    put(share / name, "salary day")
    assert (sync(index, share / name).notes, seen(index)) == ([], ["양식.txt"])


def test_rules_for_what_is_empty_or_ignored_are_no_typos(index, share):
    (share / "audit").mkdir()
    put(share / "a.zip", "zip")
    put(share / "m.csv", "path,groups\n.,staff\naudit/,hr\na.zip,hr\nm.csv,hr\nhr/pay.txt,hr\nhr/,hr\n")
    sync(index, share, manifest=share / "m.csv", ignore=["*.zip"])
    put(share / "news/day.txt", "salary day")
    report = sync(index, share, ignore=["hr/"])
    assert (report.skipped, report.notes, seen(index, "staff")) == ({}, [], ["news/day.txt"])


def test_an_expired_file_does_not_return_under_another_name(index, share, tmp_path):
    rows = "path,groups,valid_until\n.,public,\n{},public,{}\n"
    put(manifest := tmp_path / "m.csv", rows.format("hr/pay.txt", "2020-01-01"))
    sync(index, share, manifest=manifest)
    (share / "hr/pay.txt").rename(share / "old.txt")
    for _ in range(2):
        assert ("gives dates" in sync(index, share).skipped["old.txt"], seen(index)) == (True, [])
    put(manifest, rows.format("old.txt", "2999-01-01"))
    assert (sync(index, share).skipped, seen(index)) == ({}, ["old.txt"])


def test_a_rule_on_ocr_text_is_not_passed_by(index, share):
    put(share / "scan.pdf", "%PDF")
    put(share / "scan.pdf.txt", "wage")
    assert list(sync(index, share, rules=[Rule("scan.pdf.txt", ["hr"])]).skipped) == ["scan.pdf"]
    sync(index, share, rules=[Rule("scan.pdf", ["hr"])])
    assert (seen(index, word="wage"), seen(index, "hr", word="wage")) == ([], ["scan.pdf"])


@pytest.mark.parametrize("change", [{"prefix": "y/"}, {"prefix": "x/", "forget": True, "rules": [STAFF]}])
def test_a_direct_add_widens_by_a_new_rule_alone(index, share, change):
    sync(index, share, "x/", rules=[HR, STAFF])
    index.add([Document("x/hr/typed", "wage")])
    sync(index, share, **change)
    assert (seen(index, "staff", word="wage"), seen(index, "hr", word="wage")) == ([], ["x/hr/typed"])
    report = sync(index, share, "x/", rules=[Rule("hr", ["legal"])])
    assert seen(index, "legal", word="wage") == ["x/hr/typed"]
    assert "1 directly added documents are now for legal" in report.notes[0]


def test_the_rules_beside_a_typo_narrow_and_never_widen(index, share):
    sync(index, share, rules=[HR])
    with pytest.raises(ChurimError, match="names no file"):
        sync(index, share, rules=[STAFF, Rule("hr", ["board"]), Rule("rh", ["x"])])
    sync(index, share)
    assert (seen(index, "hr", "board"), seen(index, word="lunch")) == ([], [])
    sync(index, share, rules=[STAFF, Rule("hr", ["board"])])
    assert seen(index, "board") == ["hr/pay.txt"]


def test_a_table_whose_header_is_mistyped_keeps_its_groups(index, share):
    for header in ("name,allow", "name,alow"):
        put(share / "a.csv", f"{header}\nwage,hr\n")
        sync(index, share)
    assert (seen(index, word="wage"), seen(index, "hr", word="wage")) == ([], ["a.csv"])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.md", "# 메뉴\n\n권한: 관리자만\n\nwage"), ("a.csv", "구분,설명\n권한,관리자가 준다\n암호,wage\n")],
)
def test_a_mention_of_access_can_be_declared_to_be_data(index, share, name, content):
    put(share / name, content)
    assert "--data-field" in sync(index, share).skipped[name]
    assert (sync(index, share, data_fields=["권한"]).skipped, seen(index, word="wage")) == ({}, [name])
