"""The stored format. One table holds a row for each passage, each source file and each folder's policy.

A document that cannot be searched has at least one row too, whose `problem` says why.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import pyarrow as pa

from churim.access.decision import VALIDITY_FIELDS, Access
from churim.access.rules import Policy
from churim.core.errors import StoreError
from churim.core.places import title_or_name
from churim.core.records import PUBLIC, Passage
from churim.documents.passages import PASSAGE_TOKENS, SPLITTER_VERSION
from churim.text.terms import ANALYZER_VERSION, Analyzer

# Format 1 has no policy rows. Formats 1 and 2 have no file rows, and lack the columns from `basis` on.
FORMAT_VERSION = 3
LAYOUT_COLUMN = "basis"  # its metadata holds the layout, as LanceDB cannot change that of a whole table
POLICY_ROW = -1  # the `number` of a folder's policy
FILE_ROW = -2  # and of a source file's record

Row = dict[str, Any]

_COLUMNS = [
    pa.field("key", pa.string(), nullable=False),
    pa.field("id", pa.string()),
    pa.field("number", pa.int32()),
    pa.field("start", pa.int64()),
    pa.field("end", pa.int64()),
    pa.field("page", pa.int32()),
    pa.field("title", pa.string()),
    pa.field("text", pa.string()),
    pa.field("text_hash", pa.string()),  # of what is embedded, so a change of access alone embeds nothing
    pa.field("terms", pa.string()),
    pa.field("metadata", pa.string()),  # null where it is large, and stands on the document's first row alone
    pa.field("facets", pa.list_(pa.string())),
    pa.field("public", pa.bool_()),
    pa.field("allow", pa.list_(pa.string())),
    pa.field("valid_from", pa.date32()),
    pa.field("valid_until", pa.date32()),
    pa.field("series", pa.string()),
    pa.field("source", pa.string()),  # the indexed folder; null for documents added directly
    pa.field("file", pa.string()),
    pa.field("fingerprint", pa.string()),  # of the file and its rules, when the row was made from them
    pa.field("problem", pa.string()),  # why the row is not searched
    pa.field("basis", pa.string()),  # where `allow` came from
    pa.field("record_hash", pa.string()),  # what a record without an id is recognised by
    pa.field("section", pa.list_(pa.string())),
    pa.field("header", pa.string()),
    pa.field("path", pa.string()),  # the same as `file`, where that name is read with the passage
    pa.field("gap", pa.string()),  # the white space before `text`, so that the document can be put together again
]
ACCESS_COLUMNS = ["id", "public", "allow", *VALIDITY_FIELDS]
STORED_ACCESS_COLUMNS = [*ACCESS_COLUMNS, "basis", "source", "file"]
PASSAGE_COLUMNS = [*ACCESS_COLUMNS, "number", "start", "page", "title", "text", "metadata", "section", "header", "path"]


@dataclass(frozen=True)
class Layout:
    """How an index's rows were made. It is stored with the table.

    Attributes:
        analyzer: What makes the BM25 terms.
        timezone: Where the index's days begin.
        embedder: The embedder's name, or `None` for an index without vectors.
        embedder_identity: Its identity. Formats 1 and 2 hold the hash of its weights.
        dimensions: The length of a vector.
        analyzer_version: The version of the code that made the terms.
        splitter_version: The version of the code that cut the passages, or 0 after a change of their size.
        passage_tokens: The most tokens in a passage.
        format: The version of the stored format.
    """

    analyzer: Analyzer
    timezone: str
    embedder: str | None = None
    embedder_identity: str | None = None
    dimensions: int = 0
    analyzer_version: int = ANALYZER_VERSION
    splitter_version: int = SPLITTER_VERSION
    passage_tokens: int = PASSAGE_TOKENS
    format: int = FORMAT_VERSION

    @property
    def cutting(self) -> str:
        """Names how a file is cut now. One that was cut otherwise is read again."""
        return f"{SPLITTER_VERSION}:{self.passage_tokens}"

    def schema(self) -> pa.Schema:
        """Returns the table's columns, with this layout as metadata."""
        metadata = {"churim": json.dumps(asdict(self))}
        columns = [column.with_metadata(metadata) if column.name == LAYOUT_COLUMN else column for column in _COLUMNS]
        if self.embedder:
            columns.append(pa.field("vector", pa.list_(pa.float32(), self.dimensions)))
        return pa.schema(columns, metadata=metadata)

    @classmethod
    def stored(cls, schema: pa.Schema, location: str) -> Self:
        """Reads a table's layout, and refuses one of a newer format.

        Args:
            schema: The table's schema.
            location: The index's location, for the message.
        """
        holder = schema.field(LAYOUT_COLUMN) if LAYOUT_COLUMN in schema.names else schema
        fields = json.loads((holder.metadata or {}).get(b"churim", "{}"))
        if "format" not in fields:
            raise StoreError(f"{location} holds a table that is not a Churim index.")
        if fields["format"] > FORMAT_VERSION:
            raise StoreError(
                f"The index at {location} has format {fields['format']}, and this Churim reads up to "
                f"{FORMAT_VERSION}. Upgrade Churim to open it."
            )
        return cls(**fields)


@dataclass(frozen=True)
class FileRecord:
    """What the index knows about one source file. That of a restricted file outlives it, in case it turns up again.

    Attributes:
        source: The indexed folder.
        file_id: The file's id.
        name: Its path below that folder.
        marks: What it can be recognised by elsewhere.
        marked_stamp: The file's stamp when those were taken.
        read_stamp: Its stamp when it was last read to the end.
        fingerprint: That of the file and its rules then, or "" if it must be read again.
        counts: How many of its documents carried each fingerprint then.
        cutting: How it was cut then, as `Layout.cutting` names it.
        last_allow: Only once the file has gone: the groups that could see it.
    """

    source: str
    file_id: str
    name: str
    marks: tuple[str, ...] = ()
    marked_stamp: str = ""
    read_stamp: str = ""
    fingerprint: str = ""
    counts: Mapping[str, int] = field(default_factory=dict)
    cutting: str = ""
    last_allow: tuple[str, ...] | None = None

    @property
    def key(self) -> str:
        """Its row's key."""
        return f"{FILE_ROW}:{self.source}:{self.file_id}"

    def to_row(self) -> Row:
        """Returns its row."""
        identity = {"key": self.key, "number": FILE_ROW, "source": self.source, "file": self.file_id}
        return identity | {"problem": "file", "metadata": json.dumps(vars(self))}

    @classmethod
    def from_row(cls, row: Row) -> Self:
        """Reverses `to_row`.

        Args:
            row: At least its `metadata`.
        """
        fields = json.loads(row["metadata"])
        for name in ("marks", "last_allow"):
            if fields[name] is not None:
                fields[name] = tuple(fields[name])
        return cls(**fields)


def policy_row(policy: Policy) -> Row:
    """Returns the row that stores a folder's policy.

    Args:
        policy: The policy.
    """
    key = f"{POLICY_ROW}:{policy.source}"
    return {"key": key, "number": POLICY_ROW, "problem": "policy", "metadata": policy.to_json()}


def access_columns(access: Access) -> Row:
    """Returns the columns that store a document's access.

    Args:
        access: The access.
    """
    groups = [] if access.allow is PUBLIC else list(access.allow)
    return {"public": access.allow is PUBLIC, "allow": groups, "basis": access.basis, **access.validity}


def to_access(row: Row) -> Access:
    """Reverses `access_columns`.

    Args:
        row: At least `STORED_ACCESS_COLUMNS`.
    """
    basis = row["basis"]
    if basis is None:
        # An older format did not say. A file will be read again, but only its caller knows a direct add's groups.
        basis = "own" if row["source"] is None and not row["public"] else "kept"
    allow = PUBLIC if row["public"] else tuple(row["allow"])
    return Access(allow, basis, row["valid_from"], row["valid_until"], row["series"])


def to_passage(row: Row, metadata: Mapping[str, Any] | None = None, score: float | None = None) -> Passage:
    """Makes a passage of a row.

    Args:
        row: At least `ACCESS_COLUMNS`.
        metadata: Its document's metadata.
        score: Its retriever's score.
    """
    return Passage(
        id=row["id"],
        text=row.get("text", ""),
        title=title_or_name(row.get("title") or "", row.get("path") or ""),
        metadata=metadata or {},
        allow=PUBLIC if row["public"] else row["allow"],
        valid_from=row["valid_from"],
        valid_until=row["valid_until"],
        series=row["series"],
        number=row.get("number", 0),
        start=row.get("start", 0),
        page=row.get("page"),
        score=score,
        section=tuple(row.get("section") or ()),
        header=row.get("header") or "",
        file=row.get("path") or "",
    )
