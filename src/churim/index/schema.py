"""The stored format: one row a passage, one for each empty or skipped file, and one for a folder's policy."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

import pyarrow as pa

from churim.core.errors import StoreError
from churim.core.records import PUBLIC, Passage
from churim.documents.passages import SPLITTER_VERSION
from churim.text.terms import ANALYZER_VERSION, Analyzer

FORMAT_VERSION = 2  # format 1 is the same without policy rows
POLICY = -1  # the `number` of the row that holds a folder's policy
Row = dict[str, Any]

_COLUMNS = [
    pa.field("key", pa.string(), nullable=False),
    ("id", pa.string()),
    ("number", pa.int32()),
    ("start", pa.int64()),
    ("end", pa.int64()),
    ("page", pa.int32()),
    ("title", pa.string()),
    ("text", pa.string()),
    ("text_hash", pa.string()),  # of what is embedded, so a change of access alone embeds nothing
    ("terms", pa.string()),
    ("metadata", pa.string()),
    ("facets", pa.list_(pa.string())),
    ("public", pa.bool_()),
    ("allow", pa.list_(pa.string())),
    ("valid_from", pa.date32()),
    ("valid_until", pa.date32()),
    ("series", pa.string()),
    ("source", pa.string()),  # the indexed folder or file; null for documents added directly
    ("file", pa.string()),
    ("fingerprint", pa.string()),
    ("problem", pa.string()),  # why the row has no text to search
]
ACCESS_COLUMNS = ["id", "public", "allow", "valid_from", "valid_until", "series"]
PASSAGE_COLUMNS = [*ACCESS_COLUMNS, "number", "start", "page", "title", "text", "metadata"]


@dataclass(frozen=True)
class Layout:
    """How the rows were made. It is stored with the table and fixed for its life."""

    analyzer: Analyzer
    timezone: str
    embedder: str | None = None
    embedder_identity: str | None = None
    dimensions: int = 0
    analyzer_version: int = ANALYZER_VERSION
    splitter_version: int = SPLITTER_VERSION
    format: int = FORMAT_VERSION

    def schema(self) -> pa.Schema:
        vector = [("vector", pa.list_(pa.float32(), self.dimensions))] if self.embedder else []
        return pa.schema(_COLUMNS + vector, metadata={"churim": json.dumps(asdict(self))})

    @classmethod
    def stored(cls, schema: pa.Schema, location: str) -> Self:
        fields = json.loads((schema.metadata or {}).get(b"churim", "{}"))
        if "format" not in fields:
            raise StoreError(f"{location} holds a table that is not a Churim index.")
        if fields["format"] > FORMAT_VERSION:
            raise StoreError(
                f"The index at {location} has format {fields['format']}, and this Churim reads up to "
                f"{FORMAT_VERSION}. Upgrade Churim to open it."
            )
        return cls(**fields)


def to_passage(row: Row, score: float | None = None) -> Passage:
    """From at least `ACCESS_COLUMNS`."""
    return Passage(
        id=row["id"],
        text=row.get("text", ""),
        title=row.get("title", ""),
        metadata=json.loads(row.get("metadata", "{}"), parse_constant=lambda _: None),
        allow=PUBLIC if row["public"] else row["allow"],
        valid_from=row["valid_from"],
        valid_until=row["valid_until"],
        series=row["series"],
        number=row.get("number", 0),
        start=row.get("start", 0),
        page=row.get("page"),
        score=score,
    )
