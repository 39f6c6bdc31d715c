import errno
import json
import random
import shutil
import subprocess
import sys
import time
import unicodedata
import zipfile
from unittest import mock

import openpyxl
import pytest
from conftest import churim, ids

from churim import ChurimError, Index, Pipeline, Rule, sync
from churim.index import ingestion
from churim.index.writer import Writer
from churim.runtime.embedder import LocalEmbedder

TEXT = "연차 휴가는 최대 열흘까지 다음 해로 이월할 수 있습니다."


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


def find(index, query="이월", **asker):
    """The documents that hold a word."""
    return sorted(ids(Pipeline(index, None, retrieval="bm25").search(query, 100, **asker).hits))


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


def test_short_utf8_with_accents_is_not_taken_for_cp949(index, folder):
    (folder / "a.txt").write_text("규정 Leë Rônü-Laçlôgü")
    sync(index, folder)
    assert find(index, "규정") == ["a.txt"]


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
    assert "line 1" in sync(index, folder).skipped["new.jsonl#1"]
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
        assert sorted(sync(index, folder).skipped) == ["b.pdf", "c.md", "d.txt", "e.jsonl#a.txt", "f.txt"]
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
    monkeypatch.setattr(ingestion, "_BATCH_CHARACTERS", 1)
    write = Writer.write

    def write_once(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "write", write_once)
        sync(index, folder)
    assert len(find(index)) == 1
    assert (sync(index, folder).written, len(find(index))) == (3, 4)


def test_a_faulty_record_is_refused_alone_and_withdrawn(index, folder):
    (folder / "a.csv").write_text(f"id,text,valid_until\nx,{TEXT} 1,\ny,{TEXT} 2,\nz,{TEXT} 3,\n")
    sync(index, folder)
    (folder / "a.csv").write_text(f"id,text,valid_until\nx,{TEXT} 1,\ny,{TEXT} 2,01/02/2099\n")
    for _ in range(2):
        skipped = sync(index, folder).skipped
        assert (list(skipped), find(index)) == (["y"], ["x"])
        assert "line 3" in skipped["y"] and "ambiguous" in skipped["y"]


def test_an_id_that_a_file_repeats_is_believed_in_neither_place(index, folder):
    (folder / "a.jsonl").write_text(lines({"id": "x", "text": TEXT}, {"id": "x", "text": TEXT, "allow": ["hr"]}))
    assert "twice" in sync(index, folder).skipped["x"]
    version = index.info()["version"]
    assert (find(index), list(sync(index, folder).skipped), index.info()["version"]) == ([], ["x"], version)


def test_a_record_moves_between_files_with_its_access(index, folder):
    (folder / "b.jsonl").write_text(lines({"id": "x", "text": TEXT, "allow": ["hr"]}, {"id": "y", "text": "주차"}))
    sync(index, folder)
    (folder / "a.jsonl").write_text(lines({"id": "x", "text": TEXT}))
    (folder / "b.jsonl").write_text(lines({"id": "y", "text": "주차"}))
    assert (sync(index, folder).skipped, find(index), find(index, groups=["hr"])) == ({}, [], ["x"])


def test_a_renamed_file_is_found_by_its_new_name(tmp_path, folder):
    (folder / "a.md").write_text(f"---\nseries: s\n---\n{TEXT}")
    sync(index := Index(tmp_path / "index"), folder)
    (folder / "a.md").rename(folder / "vacation.md")
    report = sync(index, folder)
    assert (report.removed, report.skipped, ids(Pipeline(index, None).search("vacation").hits)) == (
        1,
        {},
        ["vacation.md"],
    )


def test_a_renamed_file_of_records_embeds_nothing(tmp_path, folder, monkeypatch):
    (folder / "a.jsonl").write_text(lines({"id": "x", "text": TEXT}))
    sync(index := Index(tmp_path / "index"), folder)
    (folder / "a.jsonl").rename(folder / "b.jsonl")
    monkeypatch.delattr(LocalEmbedder, "passages")
    assert (sync(index, folder).skipped, ids(Pipeline(index, None).search("carry over").hits)) == ({}, ["x"])


def test_ignored_files_leave_and_stay_out(index, folder):
    (folder / "Old").mkdir()
    for name in ("a.txt", "Old/b.txt", "photo.JPG", "c.zip", "~$lock.docx", "Thumbs.db"):
        (folder / name).write_text(f"{TEXT} {len(name)}")
    assert list(sync(index, folder).skipped) == ["c.zip", "photo.JPG"]
    (folder / ".churimignore").write_text("*.zip\n")
    sync(index, folder, ignore=["*.jpg", "old/"])
    assert (sync(index, folder).skipped, find(index)) == ({}, ["a.txt"])


def test_files_that_look_like_versions_are_pointed_out(index, folder):
    for name in ("규정_2024.txt", "규정_2026.md", "예산_2026.txt", "2025.txt", "2026.txt"):
        (folder / name).write_text(TEXT)
    assert sync(index, folder).unlinked == [["규정_2024.txt", "규정_2026.md"]]


WRITER = """
import resource, sys
from churim import Index, sync
from churim.index import ingestion
ingestion._BATCH_CHARACTERS = 4000
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
index = Index(sys.argv[1])
index.embedder
print(flush=True)
sync(index, sys.argv[2])
"""


def write_edition(folder, edition):
    for number in range(12):
        (folder / f"{number}.txt").write_text(f"Edition {edition} of this text. " * (60 + 70 * (edition % 2)))


def editions(index):
    """Of each document, which must be whole."""
    found = Index(index.location).snapshot().look_up(f"{number}.txt" for number in range(12))
    texts = [" ".join(passage.text for passage, _ in passages).split() for passages in found.values()]
    assert [words for words in texts if words != words[:5] * (60 + 70 * (int(words[1]) % 2))] == []
    return [int(words[1]) for words in texts]


def test_a_kill_or_a_full_disk_leaves_each_document_whole(index, folder):
    write_edition(folder, 0)
    sync(index, folder)
    for edition, most_bytes in enumerate([-1, -1, -1, 2000], 1):
        write_edition(folder, edition)
        command = [sys.executable, "-c", WRITER, index.location, folder, str(most_bytes)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as writer:
            writer.stdout.readline()
            if most_bytes < 0:
                time.sleep(random.Random(edition).uniform(0.05, 0.8))
                writer.kill()
            else:
                assert b"StoreError" in writer.stderr.read()
        assert len(editions(index)) == 12
    sync(index, folder)
    assert editions(index) == [4] * 12


@pytest.mark.parametrize("text", ["Größe der Maße", "we don’t refund", "São João e ações", "25°C", "Müller"])
def test_windows_1252_is_never_turned_into_hangul(index, folder, text):
    (folder / "a.txt").write_bytes(text.encode("cp1252"))
    assert "save it as UTF-8" in sync(index, folder).skipped["a.txt"]


@pytest.mark.parametrize("text", ["PC를 켜고 VPN에 접속", "大韓民國 憲法 第1條", "똠방각하", "① Wi-Fi 설정"])
def test_cp949_with_latin_hanja_and_rare_syllables_is_read(index, folder, text):
    (folder / "a.txt").write_bytes(text.encode("cp949"))
    sync(index, folder)
    assert [hit.text for hit in Pipeline(index, None).search(text).hits] == [text]


def test_a_large_cell_is_read_without_changing_the_csv_modules_limit(index, folder):
    import csv

    (folder / "a.csv").write_text(f"id,text,notes\nx,{TEXT},{'x' * 200_000}\n")
    assert (sync(index, folder).skipped, csv.field_size_limit()) == ({}, 128 << 10)


def test_a_passing_error_is_retried(index, folder):
    workbook = openpyxl.Workbook()
    workbook.active.append([TEXT])
    workbook.save(folder / "a.xlsx")
    with mock.patch.object(zipfile._SharedFile, "read", side_effect=OSError(errno.EIO, "Input/output error")):
        assert "tries again" in sync(index, folder).skipped["a.xlsx"]
    assert (sync(index, folder).skipped, find(index)) == ({}, ["a.xlsx"])


def test_a_lost_mount_is_named_and_returns_without_embedding(index, folder, tmp_path, monkeypatch):
    (folder / "nas").mkdir()
    (folder / "nas/a.txt").write_text(TEXT)
    (folder / "b.txt").write_text("주차")
    sync(index, folder)
    (folder / "nas").rename(tmp_path / "away")
    (folder / "nas").mkdir()
    for _ in range(2):
        report = sync(index, folder)
        assert (list(report.skipped), report.removed, find(index)) == (["nas/"], 0, [])
    shutil.copy(tmp_path / "away/a.txt", folder / "nas")
    monkeypatch.delattr(LocalEmbedder, "passages")
    assert (sync(index, folder).skipped, find(index)) == ({}, ["nas/a.txt"])
    shutil.rmtree(folder / "nas")
    assert sync(index, folder).removed == 1


def test_an_unreadable_subfolder_holds_up_nothing_else(index, folder):
    (folder / "nas").mkdir()
    (folder / "nas/a.txt").write_text(TEXT)
    sync(index, folder)
    (folder / "b.txt").write_text(TEXT)
    (folder / "nas/.churimignore").write_bytes(b"\0\1")
    assert (list(sync(index, folder).skipped), find(index)) == (["nas/"], ["b.txt"])


def test_a_series_that_hides_another_folders_document_is_reported(index, tmp_path):
    for team, year in (("a", 2024), ("b", 2025)):
        (tmp_path / team).mkdir()
        (tmp_path / team / "leave.md").write_text(f"---\nseries: leave\nvalid_from: {year}-01-01\n---\n{TEXT}")
        report = sync(index, tmp_path / team, f"{team}/", rules=[Rule("", [team])])
    assert [note.partition(":")[0] for note in report.notes] == ["a/leave.md cannot be found"]


@pytest.mark.parametrize("damaged", ["data/*", "_versions/*", "_indices/*/*"])
def test_a_damaged_folder_cache_is_built_anew(folder, tmp_path, damaged):
    from churim.index.folder_cache import FolderCache

    (folder / "a.txt").write_text(TEXT)
    cache = FolderCache(folder)
    cache.refresh()
    for file in cache.folder.glob(f"passages.lance/{damaged}"):
        file.write_bytes(b"")
    assert [hit["id"] for hit in churim("search", "이월", folder, "--no-rerank", "--json")["hits"]] == ["a.txt"]
