"""Documents to rows."""

import json
from dataclasses import dataclass

from churim.core.cache import digest
from churim.core.eligibility import facets
from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document, Public, titled
from churim.core.unicode import canonical, repair
from churim.documents.passages import split_pages
from churim.index.schema import Row
from churim.text.terms import Analyzer, terms

EMPTY = "no text"


@dataclass(frozen=True)
class Entry:
    """A document on its way in, with where it came from."""

    document: Document
    source: str | None = None
    file: str | None = None
    fingerprint: str | None = None
    problem: str | None = None

    @property
    def id(self) -> str:
        return str(canonical(self.document.id))

    @property
    def absence(self) -> str | None:
        """Why there is nothing to search."""
        return self.problem or (None if self.document.text.strip() or self.document.title.strip() else EMPTY)


def embedded_text(row: Row) -> str:
    return titled(row["title"], row["text"])


def to_rows(entry: Entry, stored: Row | None, analyzer: Analyzer) -> list[Row]:
    """Without vectors. `stored` is the document's earlier copy, whose access stands unless the entry names its own."""
    document = entry.document
    allow = document.allow
    if allow is None:
        allow = PUBLIC if stored is None or stored["public"] else stored["allow"]
    try:
        metadata = repair(json.dumps(dict(document.metadata), ensure_ascii=False, default=_plain))
    except (TypeError, ValueError) as error:
        raise InputError(f"Document {document.id!r}: its metadata cannot be stored as JSON ({error}).") from error
    text, title = repair(document.text), repair(document.title)
    shared = {
        "id": entry.id,
        "title": title,
        "metadata": metadata,
        "facets": facets(json.loads(metadata)),
        "public": allow is PUBLIC,
        "allow": [] if isinstance(allow, Public) else canonical(list(allow)),
        "valid_from": document.valid_from,
        "valid_until": document.valid_until,
        "series": canonical(document.series) or None,
        "source": entry.source,
        "file": entry.file,
        "fingerprint": entry.fingerprint,
        "problem": entry.absence,
    }
    rows = []
    for number, (start, end, page) in enumerate(split_pages(text) or [(0, 0, None)]):
        row = shared | {"key": f"{number}:{entry.id}", "number": number, "start": start, "end": end}
        row["text"], row["page"] = text[start:end], page
        row["text_hash"] = digest(embedded_text(row))
        row["terms"] = " ".join(terms(embedded_text(row), analyzer))
        rows.append(row)
    return rows


def _plain(value: object) -> object:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)
