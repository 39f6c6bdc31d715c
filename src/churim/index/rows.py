"""Documents to rows."""

import json
from dataclasses import dataclass

from churim.access.eligibility import facets
from churim.core.cache import digest
from churim.core.errors import InputError
from churim.core.records import PUBLIC, Document, Public, titled
from churim.core.unicode import canonical, repair
from churim.documents.passages import split_pages
from churim.index.policy import Policy
from churim.index.schema import POLICY, Row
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


def to_rows(entry: Entry, analyzer: Analyzer) -> list[Row]:
    """Without vectors and access."""
    document = entry.document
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
        "source": entry.source,
        "file": entry.file,
        "fingerprint": entry.fingerprint,
        "problem": entry.absence,
    }
    rows = []
    for number, (start, end, page) in enumerate(split_pages(text) or [(0, 0, None)]):
        row = shared | {"key": f"{number}:{entry.id}", "number": number, "start": start, "end": end}
        row["text"], row["page"] = text[start:end], page
        row["text_hash"] = None if entry.absence else digest(embedded_text(row))
        row["terms"] = " ".join(terms(embedded_text(row), analyzer))
        rows.append(row)
    return rows


def access_columns(entry: Entry, stored: Row | None) -> Row:
    """The earlier copy's groups stand unless the entry names its own, and its dates too if it is only withdrawn."""
    document = entry.document
    if (allow := document.allow) is None:
        allow = PUBLIC if stored is None or stored["public"] else stored["allow"]
    dates = {name: canonical(getattr(document, name)) or None for name in ("valid_from", "valid_until", "series")}
    if entry.problem and stored and not document.series:
        dates = {name: stored[name] for name in dates}
    return {"public": allow is PUBLIC, "allow": [] if isinstance(allow, Public) else canonical(list(allow)), **dates}


def policy_row(policy: Policy) -> Row:
    return {"key": f"{POLICY}:{policy.source}", "number": POLICY, "problem": "policy", "metadata": policy.to_json()}


def _plain(value: object) -> object:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)
