"""Documents to rows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from churim.access.decision import Access
from churim.access.eligibility import facets
from churim.access.rules import Ruling
from churim.core.cache import digest
from churim.core.errors import InputError
from churim.core.places import MAX_TITLE, clipped, in_place
from churim.core.records import Document, Passage
from churim.core.unicode import canonical, repair
from churim.documents.layout import FileDocument
from churim.documents.passages import Cut, cut
from churim.index.schema import Layout, Row
from churim.text.terms import Analyzer, terms

NO_TEXT = "no text"
FIRST_ROW_ONLY = "+"  # marks a facet that the document's other rows do not repeat

# What every passage repeats is bounded, or a document's cost would be its text times its metadata.
_REPEATED_METADATA = 2000  # characters


@dataclass(frozen=True)
class Entry:
    """A document on its way into the index.

    Attributes:
        document: The document.
        source: The indexed folder, or `None` for a document that is added directly.
        file: The id of the file that it came from.
        fingerprint: That file's fingerprint.
        ruling: What the rules say about that file.
        problem: Why it is withheld, if it is.
        record_hash: For a record without an id, what it is recognised by in the place of its id.
        stored_copy: The access of its stored copy, where its id does not lead to that.
    """

    document: Document
    source: str | None = None
    file: str | None = None
    fingerprint: str | None = None
    ruling: Ruling = field(default_factory=Ruling)
    problem: str | None = None
    record_hash: str | None = None
    stored_copy: Access | None = None

    @property
    def id(self) -> str:
        """The document's id as it is stored."""
        return str(canonical(self.document.id))

    @property
    def why_unsearchable(self) -> str | None:
        """Its problem, or that it is empty. `None` if it can be searched."""
        has_text = self.document.text.strip() or self.document.title.strip()
        return self.problem or (None if has_text else NO_TEXT)


def embedded_text(row: Row) -> str:
    """Returns what BM25 and the embedder read of a row.

    Args:
        row: The row.
    """
    passage = Passage(
        row["id"],
        row["text"],
        row["title"],
        section=tuple(row["section"] or ()),
        header=row["header"] or "",
        file=row["path"] or "",
    )
    return in_place(passage)


def row_terms(row: Row, analyzer: Analyzer) -> str:
    """Returns a row's `terms`. The first row holds the whole title, so the end of a long one is found too.

    Args:
        row: The row.
        analyzer: What makes the terms.
    """
    text = f"{embedded_text(row)} {row['title'][MAX_TITLE:]}"
    return " ".join(terms(text, analyzer, row["section"] or ()))


def record_hash(text: str) -> str:
    """Hashes a record's text. White space does not count, so its stored passages give the same hash.

    Args:
        text: The text.
    """
    return digest("".join(repair(text).split()))[:20]


def to_rows(entry: Entry, layout: Layout) -> list[Row]:
    """Cuts a document into rows, as yet without vectors and access.

    Args:
        entry: The document.
        layout: Gives the passage size and the analyser.
    """
    document = entry.document
    origin = {
        "id": entry.id,
        "source": entry.source,
        "file": entry.file,
        "fingerprint": entry.fingerprint,
        "problem": entry.why_unsearchable,
        "record_hash": entry.record_hash,
        "path": repair(document.file) if isinstance(document, FileDocument) else None,
    }
    on_first_row, on_other_rows = _description(document)
    text = repair(document.text)
    rows = []
    previous_end = 0
    for number, place in enumerate(cut(document, layout.passage_tokens) or [Cut(0, 0)]):
        row: Row = origin | (on_other_rows if number else on_first_row)
        row |= {"key": f"{number}:{entry.id}", "number": number, "start": place.start, "end": place.end}
        row |= {"page": place.page, "section": list(map(repair, place.section)), "header": repair(place.header)}
        row |= {"gap": text[previous_end : place.start], "text": text[place.start : place.end]}
        row["text_hash"] = None if entry.why_unsearchable else digest(embedded_text(row))
        row["terms"] = row_terms(row, layout.analyzer)
        rows.append(row)
        previous_end = place.end
    return rows


def parse_metadata(stored: str) -> Mapping[str, Any]:
    """Reads a row's metadata. NaN and infinity become `None`, as JSON has neither.

    Args:
        stored: The `metadata` column.
    """
    metadata: Mapping[str, Any] = json.loads(stored, parse_constant=lambda _: None)
    return metadata


def _description(document: Document) -> tuple[Row, Row]:
    """The title, metadata and facets: whole for the first row, and within bounds for the others."""
    try:
        metadata = repair(json.dumps(dict(document.metadata), ensure_ascii=False, default=_as_json))
    except (TypeError, ValueError) as error:
        raise InputError(f"Document {document.id!r}: its metadata cannot be stored as JSON ({error}).") from error

    repeated, first_only = [], []
    room = _REPEATED_METADATA
    for facet in sorted(facets(json.loads(metadata)), key=len):
        room -= len(facet)
        if room >= 0:
            repeated.append(facet)
        else:
            first_only.append(FIRST_ROW_ONLY + digest(facet))

    title = repair(document.title)
    return (
        {"title": title, "metadata": metadata, "facets": repeated + first_only},
        {
            "title": clipped(title, MAX_TITLE),
            "metadata": metadata if len(metadata) <= _REPEATED_METADATA else None,
            "facets": repeated,
        },
    )


def _as_json(value: object) -> object:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)
