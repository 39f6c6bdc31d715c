"""The controls of a binary HWP that unhwp misreads, amended in memory before the file is handed over.

It drops 덧말 and 글자겹침, reads a hidden comment as body text, and skips the seven characters after a soft hyphen.
The layouts are those of Hancom's specification of HWP 5.0.
"""

import io
import re
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from olefile import OleFileIO

from churim.core.errors import InputError
from churim.documents.office import COMPOUND_FILE

MARK = re.compile("\ue000([0-9]{6})\ue000")  # as long as the control that it replaces, so no offset changes

_FLAGS = 36  # their offset in the file's header
_COMPRESSED = 0b001
_ENCRYPTED = 0b110  # by a password, or for distribution
_TEXT = 67  # record types
_LINE_POSITIONS = 69
_CONTROL = 71
_LONG_RECORD = 0xFFF  # its size follows
_HIDDEN_COMMENT = b"tmct"  # the ids of controls, which are stored backwards
_ANNOTATED = b"tudt"  # 덧말
_OVERLAID = b"spct"  # 글자겹침
_SOFT_HYPHEN = b"\x18\0"
# In UTF-16: a control of eight characters, a run of ordinary ones, or any other.
_PIECE = re.compile(rb"[\x01-\x09\x0b\x0c\x0e-\x17]\0.{14}|(?:[^\x01-\x18].|.[^\0])++|..", re.DOTALL)


@dataclass
class Amended:
    """An HWP file that unhwp reads rightly.

    Attributes:
        data: Its content.
        texts: What each `MARK` in its text stands for, by the mark's number.
        hidden_comments: How many were removed.
    """

    data: bytes
    texts: list[str] = field(default_factory=list)
    hidden_comments: int = 0


def amend(data: bytes) -> Amended:
    """Amends the sections that need it. An encrypted file, or one older than HWP 5, stays as it is.

    Args:
        data: The file's content.
    """
    result = Amended(data)
    if not data.startswith(COMPOUND_FILE):
        return result
    file = io.BytesIO(data)
    storage = OleFileIO(file)
    flags = storage.openstream("FileHeader").read()[_FLAGS]
    if flags & _ENCRYPTED:
        return result
    for name in (name for name in storage.listdir() if name[0] == "BodyText"):
        stored = storage.openstream(name).read()
        section = zlib.decompress(stored, -zlib.MAX_WBITS) if flags & _COMPRESSED else stored
        # A stream cannot grow, so the positions of lines make room. They mean nothing to a search.
        records = [record for record in _records(section) if record[0] != _LINE_POSITIONS]
        amended = list(_amended(records, result))
        if amended != records:
            section = b"".join(_packed(*record) for record in amended)
            if flags & _COMPRESSED:
                section = zlib.compress(section, zlib.Z_BEST_COMPRESSION, -zlib.MAX_WBITS)
            if len(section) > len(stored):
                raise InputError("its 덧말, 글자겹침 or hyphens cannot be read; save it as HWPX")
            storage.write_stream(name, section.ljust(len(stored), b"\0"))
    result.data = file.getvalue()
    return result


def _records(section: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each record's type, level and content. A record belongs to the last one of a lower level."""
    stream = io.BytesIO(section)
    while header := int.from_bytes(stream.read(4), "little"):
        size = header >> 20
        if size == _LONG_RECORD:
            size = int.from_bytes(stream.read(4), "little")
        content = stream.read(size)
        if len(content) < size:
            raise ValueError("a section is cut short")
        yield header & 0x3FF, header >> 10 & 0x3FF, content


def _packed(kind: int, level: int, content: bytes) -> bytes:
    header = struct.pack("<I", kind | level << 10 | min(len(content), _LONG_RECORD) << 20)
    long_size = struct.pack("<I", len(content)) if len(content) >= _LONG_RECORD else b""
    return header + long_size + content


def _amended(records: list[tuple[int, int, bytes]], result: Amended) -> Iterator[tuple[int, int, bytes]]:
    awaited: dict[int, deque[int]] = {}  # by level, the marks of the latest paragraph whose controls are yet to come
    comment_level = None
    for kind, level, content in records:
        if comment_level is not None and level > comment_level:
            continue
        comment_level = None
        control = content[:4] if kind == _CONTROL else None
        if kind == _TEXT:
            first = len(result.texts)
            content = b"".join(_marked(piece, result.texts) for piece in _PIECE.findall(content))
            awaited[level] = deque(range(first, len(result.texts)))
        elif control == _HIDDEN_COMMENT:
            result.hidden_comments += 1
            comment_level = level
        elif control in (_ANNOTATED, _OVERLAID) and awaited.get(level):
            result.texts[awaited[level].popleft()] = _control_text(content)
            continue
        yield kind, level, content


def _marked(piece: bytes, texts: list[str]) -> bytes:
    if piece == _SOFT_HYPHEN:
        return b"-\0"
    if not piece.startswith((b"\x17\0" + _ANNOTATED, b"\x17\0" + _OVERLAID)):
        return piece
    texts.append("")
    return f"\ue000{len(texts) - 1:06}\ue000".encode("utf-16-le")


def _control_text(content: bytes) -> str:
    stream = io.BytesIO(content)

    def read_string() -> str:
        return stream.read(2 * int.from_bytes(stream.read(2), "little")).decode("utf-16-le", "replace")

    is_annotated = stream.read(4) == _ANNOTATED
    return f"{read_string()}({read_string()})" if is_annotated else read_string()
