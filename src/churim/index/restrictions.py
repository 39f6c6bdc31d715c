"""Narrowing what is stored, before a run embeds anything. So a restriction lands even if the run then fails."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from churim.access.decision import Access, decide, under_new_rules
from churim.access.groups import describe, is_within, narrowest
from churim.access.rules import RuleBook
from churim.core.records import Document
from churim.core.unicode import canonical
from churim.index import filters
from churim.index.jobs import Job
from churim.index.rows import record_hash
from churim.index.schema import STORED_ACCESS_COLUMNS, to_access
from churim.index.snapshot import Snapshot
from churim.index.survey import Survey, place_of_record
from churim.index.writer import Writer

CHANGED = "it has changed or gone, and the run that found that out did not finish"


class StoredDocument(NamedTuple):
    """A file's stored document: its id, its access, whether it is searched, and its text's hash if it has no own id."""

    id: str
    access: Access
    is_searched: bool
    record_hash: str | None


def land_restrictions(writer: Writer, survey: Survey) -> list[str]:
    """Remembers a run's rules, and withholds or narrows every stored document that is about to be seen by fewer people.

    Args:
        writer: The index's writer.
        survey: What the run has found.

    Returns:
        Notes on the directly added documents whose groups have changed.
    """
    policy = survey.policy
    regrouped: Counter[str] = Counter()
    has_new_rules = policy != writer.latest().rule_book.policies.get(policy.source)
    if has_new_rules or survey.has_older_rows:
        writer.remember(policy, survey.changed_records, lambda snapshot: _under_rules(snapshot, survey, regrouped))
    elif survey.changed_records:
        writer.remember(policy, survey.changed_records)
    writer.remove([record.key for record in survey.dropped_records], "key")

    problem_of = dict.fromkeys(survey.gone, CHANGED)
    for folder, file_ids in survey.unavailable.items():
        problem_of |= dict.fromkeys(file_ids, unavailable_problem(folder))
    problem_of |= {job.file_id: job.ruling.problem for job in survey.jobs if job.ruling.problem}
    to_withhold = defaultdict(list)
    if problem_of:
        for row in writer.latest().stream(f"number = 0 AND {survey.scope}", ["id", "file", "problem"]):
            if row["file"] in problem_of and row["problem"] is None:
                to_withhold[problem_of[row["file"]]].append(row["id"])

    edited = [job for job in survey.jobs if job.may_state_access and job.record.read_stamp != job.file.stamp]
    stored = stored_documents(writer.latest(), [job for job in edited if job.file_id not in problem_of])
    to_narrow: dict[Access, list[str]] = defaultdict(list)
    for job in edited:
        if searched := [document for document in stored.get(job.file_id, ()) if document.is_searched]:
            to_withhold[CHANGED] += _compare_with_file(job, searched, to_narrow)

    writer.set_access(to_narrow)
    for problem, ids in to_withhold.items():
        writer.withhold(ids, problem)
    return [
        f"By the folders' rules, {count} directly added documents are now for {groups}. "
        "To change that, add them again with an allow of their own."
        for groups, count in regrouped.items()
    ]


def unavailable_problem(folder: str) -> str:
    """Words why the documents of a subfolder are withheld.

    Args:
        folder: The subfolder, which has come up empty or unreadable.
    """
    return f"its folder {folder} is empty or cannot be read"


def stored_documents(snapshot: Snapshot, jobs: Iterable[Job]) -> dict[str, list[StoredDocument]]:
    """Returns the stored documents of some files, by file.

    Args:
        snapshot: The index.
        jobs: The files, all of one folder.
    """
    job_of = {job.file_id: job for job in jobs}
    if not job_of:
        return {}
    source = filters.among("source", [next(iter(job_of.values())).policy.source])
    documents = defaultdict(list)
    unhashed = set()
    for row in snapshot.stream(f"number = 0 AND {source}", [*STORED_ACCESS_COLUMNS, "problem", "record_hash"]):
        if job := job_of.get(row["file"]):
            documents[job.file_id].append(
                StoredDocument(row["id"], to_access(row), not row["problem"], row["record_hash"])
            )
            if job.is_line_number(row["id"]) and not row["record_hash"]:
                unhashed.add(job.file_id)

    # Formats 1 and 2 kept no hash, but a record's passages give it.
    for file_id in unhashed:
        texts: dict[str, str] = defaultdict(str)
        rows = snapshot.rows(
            f"number >= 0 AND {source} AND {filters.among('file', [file_id])}", ["id", "number", "text"]
        )
        for row in sorted(rows, key=lambda row: row["number"]):
            texts[row["id"]] += row["text"]
        documents[file_id] = [
            document._replace(record_hash=document.record_hash or record_hash(texts[document.id]))
            if job_of[file_id].is_line_number(document.id)
            else document
            for document in documents[file_id]
        ]
    return dict(documents)


def _under_rules(snapshot: Snapshot, survey: Survey, regrouped: Counter[str]) -> Mapping[Access, list[str]]:
    """The new access of stored documents in any folder, and of direct adds, which `regrouped` counts by groups."""
    before: RuleBook = snapshot.rule_book
    after = before.replacing(survey.policy)
    only_new_rules = RuleBook([survey.policy.added_since(before.policies.get(survey.policy.source))])
    rulings_of_file = {}
    for key, record in survey.all_records.items():
        place = place_of_record(record)
        if place.startswith(survey.policy.root):
            rulings_of_file[key] = before.for_file(place), after.for_file(place)

    changes = defaultdict(list)
    for row in snapshot.stream("number = 0", STORED_ACCESS_COLUMNS):
        from_file = row["source"] is not None
        if from_file and (row["source"], row["file"]) not in rulings_of_file:
            continue
        if from_file:
            old, new = rulings_of_file[row["source"], row["file"]]
        else:
            old, new = before.for_id(row["id"]), after.for_id(row["id"])
        if old == new and row["basis"] is not None:
            continue
        stored = to_access(row)
        access = under_new_rules(stored, old, new, None if from_file else only_new_rules.for_id(row["id"]))
        if new.problem and row["source"] != survey.policy.source and stored.basis != "own":
            access = replace(access, allow=(), basis="rule")  # this folder's own files are withheld by name
        # Reading a file mends its basis, unless that is "own", which outlasts a rule.
        is_mended_by_reading = from_file and stored.basis != "own"
        if access != (replace(stored, basis=access.basis) if is_mended_by_reading else stored):
            changes[access].append(row["id"])
        if not from_file and access.allow != stored.allow:
            regrouped[describe(access.allow)] += 1
    return changes


def _compare_with_file(job: Job, stored: list[StoredDocument], to_narrow: dict[Access, list[str]]) -> list[str]:
    """Adds to `to_narrow` what an edited file now restricts, and returns the ids that it no longer holds."""
    stated: dict[str, list[Document]] = defaultdict(list)
    for found in job.read():
        if isinstance(found, Document):
            name = canonical(found.id)
            stated[record_hash(found.text) if job.is_line_number(name) else name].append(_access_fields(found))

    withdrawn = []
    for document in stored:
        copies = stated.get(document.record_hash or document.id, [])
        if not copies or (len(copies) > 1 and not document.record_hash):
            withdrawn.append(document.id)
            continue
        now = [decide(copy, job.ruling, document.access) for copy in copies]
        allow = narrowest(access.allow for access in now)
        if now[0].validity != document.access.validity:
            withdrawn.append(document.id)
        elif not is_within(document.access.allow, allow):
            to_narrow[replace(document.access, allow=narrowest([document.access.allow, allow]))].append(document.id)
    return withdrawn


def _access_fields(document: Document) -> Document:
    """Without the text, as a file of any size is held this way."""
    return Document("any", "", "", {}, document.allow, document.valid_from, document.valid_until, document.series)
