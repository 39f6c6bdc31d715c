import json
import unicodedata

import pytest
from conftest import ids

from churim import ChurimError, Pipeline, sync
from churim.index import sync as syncing

TEXT = "연차 휴가는 최대 열흘까지 다음 해로 이월할 수 있습니다."


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


def find(index, query="이월", **asker):
    return sorted(ids(Pipeline(index, None).search(query, 100, **asker).hits))


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_only_what_changed_is_written_and_what_left_is_removed(index, folder):
    for name in "abc":
        (folder / f"{name}.txt").write_text(f"{TEXT} {ord(name)}")
    assert sync(index, folder).written == 3
    (folder / "a.txt").write_text("다른 내용")
    (folder / "b.txt").unlink()
    report = sync(index, folder)
    assert (report.written, report.unchanged, report.removed, find(index)) == (1, 1, 1, ["c.txt"])
    version = index.info()["version"]
    assert (sync(index, folder).unchanged, index.info()["version"]) == (2, version)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp949"])
@pytest.mark.parametrize("text", [TEXT, "이월"])
def test_encodings_and_decomposed_names(index, folder, encoding, text):
    (folder / unicodedata.normalize("NFD", "규정.TXT")).write_bytes(text.encode(encoding))
    sync(index, folder)
    assert [(hit.id, hit.text) for hit in Pipeline(index, None).search("이월").hits] == [("규정.TXT", text)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", f"---\nallow: [hr]\n---\n{TEXT}"),
        ("a.md", f"\r\n---\r\nAllow: hr, legal\r\nvalid from: 2020. 3. 1.\r\n---\r\n{TEXT}"),
        ("a.txt", f"---\rallow:\xa0[hr]\r---\r{TEXT}"),
        ("a.jsonl", json.dumps([{"text": TEXT, "allow": ["hr"]}], indent=1)),
        ("a.jsonl", lines({"text": TEXT, "Groups": ["hr"]})),
        ("a.jsonl", lines({"text": TEXT, "metadata": {"allow": "hr"}})),
    ],
)
def test_a_file_can_restrict_itself(index, folder, name, content):
    (folder / name).write_bytes(content.encode())
    sync(index, folder)
    assert (len(find(index)), len(find(index, groups=["hr"]))) == (0, 1)


@pytest.mark.parametrize(
    "front", ["allow:", "allow: {a: b}", "allow: [hr", "valid_until: 01/02/2026", "allow:hr", "a:\n allow: hr"]
)
def test_access_that_cannot_be_understood_withdraws_the_stored_copy(index, folder, front):
    (folder / "a.md").write_text(TEXT)
    sync(index, folder)
    (folder / "a.md").write_text(f"---\n{front}\n---\n{TEXT}")
    assert list(sync(index, folder).skipped) == ["a.md"]
    assert find(index, groups=["hr"]) == []


def test_a_broken_file_keeps_its_access_and_its_place_in_a_series(index, folder):
    (folder / "old.md").write_text(f"---\nseries: s\n---\n{TEXT}")
    (folder / "new.jsonl").write_text(
        lines({"id": "n", "text": TEXT, "allow": ["hr"], "series": "s", "시행일": "2020-01-01"})
    )
    sync(index, folder)
    (folder / "new.jsonl").write_text('{"id": ')
    assert "line 1" in sync(index, folder).skipped["new.jsonl"]
    assert find(index, groups=["hr"]) == []
    (folder / "new.jsonl").write_text(lines({"id": "n", "text": "주차"}))
    sync(index, folder)
    assert (find(index, "주차"), find(index, "주차", groups=["hr"])) == ([], ["n"])


def test_every_file_is_searchable_or_named_on_every_run(index, folder):
    files = {
        "a.txt": TEXT,
        "b.pdf": "%PDF",
        "c.md": " ",
        "d.txt": "\0\1\2",
        "e.jsonl": lines({"id": "a.txt", "text": "x"}),
    }
    for name, content in files.items():
        (folder / name).write_text(content)
    (folder / "f.txt").symlink_to(folder / "nowhere")
    for _ in range(2):
        assert sorted(sync(index, folder).skipped) == ["b.pdf", "c.md", "d.txt", "e.jsonl", "f.txt"]
    assert find(index) == ["a.txt"]


def test_another_folders_ids_need_a_prefix(index, folder, tmp_path):
    (other := tmp_path / "other").mkdir()
    for number, place in enumerate((folder, other)):
        (place / "a.txt").write_text(f"{TEXT} {number}")
    sync(index, folder)
    with pytest.raises(ChurimError, match="--prefix"):
        sync(index, other)
    sync(index, other, prefix="other/")
    sync(index, folder / "a.txt")
    assert find(index) == ["a.txt", "other/a.txt"]


def test_a_missing_or_unmounted_folder_never_empties_the_index(index, folder):
    (folder / "a.txt").write_text(TEXT)
    sync(index, folder)
    for remove in ((folder / "a.txt").unlink, folder.rmdir):
        remove()
        with pytest.raises(ChurimError):
            sync(index, folder)
    assert find(index) == ["a.txt"]


def test_an_interrupted_run_carries_on(index, folder, monkeypatch):
    (folder / "a.jsonl").write_text(lines(*({"text": f"{TEXT} {number}"} for number in range(4))))
    monkeypatch.setattr(syncing, "_COMMIT_CHARACTERS", 1)
    write = index.write

    def write_once(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "write", write_once)
        sync(index, folder)
    assert len(find(index)) == 1
    sync(index, folder)
    assert len(find(index)) == 4
