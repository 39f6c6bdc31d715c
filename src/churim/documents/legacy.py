"""DOC and PPT, Office's older binary formats.

anydoc reports neither hidden nor raised text, so a few bytes are amended in memory before a file is handed over.
The layouts are those of Microsoft's specifications MS-DOC and MS-PPT.
"""

import io
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anydoc
from olefile import OleFileIO

from churim.core.errors import InputError
from churim.documents.blocks import HIDDEN_TEXT, Content, Paragraph
from churim.documents.limits import parsing
from churim.documents.markup import superscript
from churim.documents.office import convert

# Word: offsets in the file's first block, and character properties.
_FLAGS = 0x0A
_FORMAT_PAGES = 0xFA
_PIECE_TABLE = 0x1A2
_ENCRYPTED = 0x0100
_SECOND_TABLE = 0x0200
_PAGE_BYTES = 512
_ONE_BYTE = 1 << 30
_OPTIONAL_HYPHEN = 0x1F
_ON = (1, 0x81)
_HIDDEN = 0x083C
_DELETED = 0x0800
_STRUCK = 0x0837
_OUTLINED = 0x0838
_POSITION = 0x2A48
_STAND_INS = {_POSITION: _STRUCK, _STRUCK: _OUTLINED}
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)  # by a property's top three bits; `None` if its first byte says

# PowerPoint: record types.
_SLIDE = 0x03EE
_SLIDE_SHOW_INFO = 0x03F9
_SLIDE_ENTRY = 0x03F3
_NOTES = 0x03F0
_NOTES_INFO = 0x03F1
_SLIDE_LIST = 0x0FF0
_DIRECTORY = 0x1772
_SPACES = {0x0FA0: b" \0", 0x0FA8: b" "}  # by the type of a record that holds text
_SLIDE_NUMBER = Paragraph("*")
_RECORD_HEADER = struct.Struct("<HHI")


def read_doc(path: Path) -> Content:
    """Reads a DOC file. Hidden and deleted text is blanked. Raised text is passed off as crossed out.

    Args:
        path: The file.
    """
    content = Content()

    def write_run(text: str, style: anydoc.Style) -> str:
        return superscript(text) if style.strike else text

    with parsing("DOC"):
        data = io.BytesIO(path.read_bytes())
        with _amending(data, "WordDocument") as (storage, stream):
            [flags] = struct.unpack_from("<H", stream, _FLAGS)
            if flags & _ENCRYPTED:
                raise InputError("it is encrypted")
            table = storage.openstream("1Table" if flags & _SECOND_TABLE else "0Table").read()
            content.hidden += Counter({HIDDEN_TEXT: _amend_runs(stream, table)})
        content.blocks = convert(data.getvalue(), "doc", write_run)
    return content


def read_ppt(path: Path) -> Content:
    """Reads a PPT file, with the text of hidden slides blanked. It has sections, but no page numbers.

    Args:
        path: The file.
    """
    content = Content()
    with parsing("PPT"):
        data = io.BytesIO(path.read_bytes())
        with _amending(data, "PowerPoint Document") as (_, stream):
            content.hidden += Counter(slides=_blank_hidden_slides(stream))
        blocks = convert(data.getvalue(), "ppt")
    content.blocks = [block for block in blocks if block != _SLIDE_NUMBER]
    return content


@contextmanager
def _amending(data: io.BytesIO, name: str) -> Iterator[tuple[OleFileIO, bytearray]]:
    """A stream of a compound file, which is written back afterwards."""
    storage = OleFileIO(data)
    if storage.exists("EncryptedSummary") or storage.exists("EncryptedPackage"):
        raise InputError("it is encrypted")
    stream = bytearray(storage.openstream(name).read())
    yield storage, stream
    storage.write_stream(name, bytes(stream))


def _amend_runs(stream: bytearray, table: bytes) -> int:
    """Returns how many stretches of text were hidden."""
    pieces = sorted(_pieces(stream, table))
    hidden = {}  # the end of each run, by its start
    marks: dict[int, int] = {}  # made last, since runs share their properties
    for start, end, offsets in _runs(stream, table):
        turned_on = {struct.unpack_from("<H", stream, at)[0]: at for at in offsets if stream[at + 2] in _ON}
        if _HIDDEN in turned_on:
            hidden[start] = end
        if _HIDDEN in turned_on or _DELETED in turned_on:
            _blank(stream, start, end, pieces)
        marks |= {turned_on[code]: stand_in for code, stand_in in _STAND_INS.items() if code in turned_on}
    for offset, code in marks.items():
        struct.pack_into("<H", stream, offset, code)
    return len(hidden.keys() - hidden.values())


def _runs(stream: bytearray, table: bytes) -> Iterator[tuple[int, int, list[int]]]:
    """Where each formatted run of text starts and ends, and the offsets of its properties."""
    start, size = struct.unpack_from("<II", stream, _FORMAT_PAGES)
    count = (size - 4) // 8
    for number in set(struct.unpack_from(f"<{count}I", table, start + 4 * (count + 1))):
        page = number * _PAGE_BYTES
        runs = stream[page + _PAGE_BYTES - 1]
        bounds = struct.unpack_from(f"<{runs + 1}I", stream, page)
        for run, pointer in enumerate(struct.unpack_from(f"<{runs}B", stream, page + 4 * (runs + 1))):
            offset = page + 2 * pointer + 1
            end = offset + stream[offset - 1] if pointer else 0
            offsets = []
            while offset + 2 < end:
                offsets.append(offset)
                offset += 2 + (_OPERAND_BYTES[stream[offset + 1] >> 5] or 1 + stream[offset + 2])
            yield bounds[run], bounds[run + 1], offsets


def _pieces(stream: bytearray, table: bytes) -> Iterator[tuple[int, int]]:
    """Where each piece of the text starts, and how many bytes a character takes in it."""
    [offset] = struct.unpack_from("<I", stream, _PIECE_TABLE)
    while table[offset] == 1:  # formats, which come first
        offset += 3 + struct.unpack_from("<H", table, offset + 1)[0]
    count = (struct.unpack_from("<I", table, offset + 1)[0] - 4) // 12
    for piece in range(count):
        [start] = struct.unpack_from("<I", table, offset + 5 + 4 * (count + 1) + 8 * piece + 2)
        yield ((start - _ONE_BYTE) // 2, 1) if start & _ONE_BYTE else (start, 2)


def _blank(stream: bytearray, start: int, end: int, pieces: list[tuple[int, int]]) -> None:
    """Overwrites a run with optional hyphens, which show nothing. The marks of paragraphs, cells and fields stay."""
    for offset in range(start, min(end, len(stream))):
        piece_start, width = pieces[max(bisect_right(pieces, (offset, 2)) - 1, 0)]
        character = slice(offset, offset + width)
        if (offset - piece_start) % width == 0 and int.from_bytes(stream[character], "little") >= ord(" "):
            stream[character] = _OPTIONAL_HYPHEN.to_bytes(width, "little")


def _records(stream: bytearray, start: int, end: int, nested: bool = True) -> Iterator[tuple[int, int, int]]:
    """Each record's type, and where its content starts and ends."""
    while start + _RECORD_HEADER.size <= end:
        version, kind, size = _RECORD_HEADER.unpack_from(stream, start)
        start += _RECORD_HEADER.size
        yield kind, start, min(start + size, end)
        is_container = version & 0xF == 0xF
        if not (nested and is_container):
            start += size


def _blank_hidden_slides(stream: bytearray) -> int:
    """A slide's text lies in the slide itself, in the list of slides and in its notes. Returns how many there were."""
    top = list(_records(stream, 0, len(stream), nested=False))
    hidden = {start: end for kind, start, end in top if kind == _SLIDE and _is_hidden(stream, start, end)}
    if not hidden:
        return 0
    starts = _directory(stream, top)
    spans = list(hidden.items())
    slide_ids = set()
    for _, list_start, list_end in [each for each in _records(stream, 0, len(stream)) if each[0] == _SLIDE_LIST]:
        is_hidden = False
        for kind, start, end in _records(stream, list_start, list_end, nested=False):
            if kind == _SLIDE_ENTRY:
                reference, _, _, slide_id = struct.unpack_from("<4I", stream, start)
                is_hidden = starts.get(reference) in hidden
                if is_hidden:
                    slide_ids.add(slide_id)
            elif is_hidden:
                spans.append((start - _RECORD_HEADER.size, end))
    for _, notes_start, notes_end in [each for each in top if each[0] == _NOTES]:
        infos = (start for kind, start, _ in _records(stream, notes_start, notes_end) if kind == _NOTES_INFO)
        if any(struct.unpack_from("<I", stream, start)[0] in slide_ids for start in infos):
            spans.append((notes_start, notes_end))
    for span in spans:
        for kind, start, end in _records(stream, *span):
            if kind in _SPACES:
                stream[start:end] = (_SPACES[kind] * (end - start))[: end - start]
    return len(slide_ids)


def _is_hidden(stream: bytearray, start: int, end: int) -> bool:
    infos = (info for kind, info, _ in _records(stream, start, end, nested=False) if kind == _SLIDE_SHOW_INFO)
    return any(stream[info + 10] & 0b100 for info in infos)


def _directory(stream: bytearray, top: list[tuple[int, int, int]]) -> dict[int, int]:
    """Where the content of each numbered record starts. Each save appends a directory that overrides the last."""
    starts = {}
    for kind, offset, end in top:
        while kind == _DIRECTORY and offset < end:
            [entry] = struct.unpack_from("<I", stream, offset)
            count, first = divmod(entry, 1 << 20)
            for number, start in enumerate(struct.unpack_from(f"<{count}I", stream, offset + 4), first):
                starts[number] = start + _RECORD_HEADER.size
            offset += 4 * (count + 1)
    return starts
