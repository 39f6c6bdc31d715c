"""Bringing an index up to date from its own stored text, after the splitter, the analyser or the passage size changed.

Each step can be repeated, and the layout is stored last, so a run that is killed is finished by the next one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from churim.core.records import Document
from churim.documents.layout import opens_paragraph
from churim.documents.passages import SPLITTER_VERSION
from churim.index import filters
from churim.index.rows import Entry, parse_metadata, row_terms, to_rows
from churim.index.schema import Row, access_columns, to_access
from churim.index.writer import Writer
from churim.text.terms import ANALYZER_VERSION

_DOCUMENTS_A_BATCH = 1000


def migrate(writer: Writer) -> list[str]:
    """Cuts the documents that were added directly anew, and remakes all terms, if the stored versions call for it.

    A file is cut anew from the file itself, by its own folder's next run. Access is copied as it is stored.

    Args:
        writer: The index's writer.

    Returns:
        Notes on what was done.
    """
    layout = writer.latest().layout
    notes = []
    if layout.splitter_version != SPLITTER_VERSION:
        batches = _batches(writer, "source IS NULL AND problem IS NULL")
        if count := sum(_cut_anew(writer, ids) for ids in batches):
            notes.append(f"Cut {count} directly added documents anew from their stored text. They keep their access.")
    if layout.analyzer_version != ANALYZER_VERSION:
        for ids in _batches(writer, "problem IS NULL"):
            writer.rewrite(ids, lambda rows: [row | {"terms": row_terms(row, layout.analyzer)} for row in rows])
        notes.append("Made the search terms anew, as this version analyses text differently.")
    current = replace(layout, splitter_version=SPLITTER_VERSION, analyzer_version=ANALYZER_VERSION)
    if current != layout:
        writer.set_layout(current)
    return notes


def stored_text(rows: Sequence[Row]) -> str:
    """Puts a document's text together from its passages.

    Args:
        rows: Its rows in order, with `start`, `end`, `page`, `text` and, unless they are older, `gap`.
    """
    pieces = []
    previous: Row = {"end": 0, "page": 1, "text": ""}
    for row in rows:
        pieces += [_older_gap(previous, row) if row.get("gap") is None else row["gap"], row["text"]]
        previous = row
    if previous["page"] == 1 and rows:
        pieces.append("\f")  # only this makes it a page
    return "".join(pieces)


def _older_gap(previous: Row, row: Row) -> str:
    """Older rows tell how much white space lay between two passages, but not which."""
    page_breaks = "\f" * ((row["page"] or 1) - (previous["page"] or 1))
    length = row["start"] - previous["end"] - len(page_breaks)
    is_between_sentences = length == 1 and previous["text"].endswith((".", "?", "!"))
    return page_breaks + (" " if is_between_sentences and not opens_paragraph(row["text"]) else "\n" * length)


def _batches(writer: Writer, where: str) -> Iterator[list[str]]:
    ids = [row["id"] for row in writer.latest().stream(f"number = 0 AND {where}", ["id"])]
    for start in range(0, len(ids), _DOCUMENTS_A_BATCH):
        yield ids[start : start + _DOCUMENTS_A_BATCH]


def _cut_anew(writer: Writer, ids: list[str]) -> int:
    snapshot = writer.latest()
    columns = ["id", "number", "start", "end", "page", "text", "gap", "title", "metadata"]
    read = _by_document(snapshot.rows(filters.among("id", ids), columns))
    new_rows = {}
    for name, rows in read.items():
        document = Document(name, stored_text(rows), rows[0]["title"], parse_metadata(rows[0]["metadata"]))
        new_rows[name] = to_rows(Entry(document), snapshot.layout)
    if snapshot.layout.embedder:
        writer.embed([row for rows in new_rows.values() for row in rows])  # outside the turn: it may take minutes

    def replaced(stored: list[Row]) -> list[Row]:
        """A document that was replaced, withheld or deleted meanwhile stays as it now is."""
        written = []
        for name, rows in _by_document(stored).items():
            is_same = [{column: row[column] for column in columns} for row in rows] == read.get(name)
            if is_same and rows[0]["source"] is None and not rows[0]["problem"]:
                access = access_columns(to_access(rows[0]))
                rows = [row | access for row in new_rows[name]]
            written += rows
        return written

    writer.rewrite(ids, replaced)
    return len(read)


def _by_document(rows: list[Row]) -> dict[str, list[Row]]:
    documents = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["number"]):
        documents[row["id"]].append(row)
    return documents
