"""Office files by way of anydoc: opening their archives safely, and turning its model into blocks.

Only `anydoc.to_document` is called, which has no hosted mode and never uses the network.
"""

import io
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import anydoc
from lxml import etree

from churim.core.errors import InputError
from churim.documents.blocks import Block, Code, Heading, Paragraph
from churim.documents.grids import BLANK, Cell, Row, table_blocks
from churim.documents.limits import MAX_PARSED, parsing, too_large
from churim.documents.markup import LATIN_LETTERS, as_list_item, lettered, plain_text, roman, struck

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # begins the older binary formats, and a newer file that has a password
TRUE = ("1", "true")  # as XML may spell it
_NOT_MARKUP = re.compile("media/|embeddings/|^BinData/|^Pictures/")
_LIST_NUMBERS: dict[str, Callable[[int], str]] = {
    "decimal": str,
    "upper_alpha": lambda number: lettered(number, LATIN_LETTERS),
    "lower_alpha": lambda number: lettered(number, LATIN_LETTERS.lower()),
    "upper_roman": roman,
    "lower_roman": lambda number: roman(number).lower(),
}

Xml = Any  # an element of lxml, which has no types


class Package:
    """An archive of XML parts. What is changed in a part's tree is in the copy that `to_bytes` makes."""

    def __init__(self, archive: ZipFile) -> None:
        """Refuses an archive whose markup is too large. No member unpacks to more than the size that it states."""
        self.archive = archive
        self.names = [name for name in archive.namelist() if not _NOT_MARKUP.search(name)]
        self._trees: dict[str, Xml] = {}
        if sum(archive.getinfo(name).file_size for name in self.names) > MAX_PARSED:
            raise too_large("its unpacked text", MAX_PARSED)

    def read(self, name: str) -> bytes:
        """Returns a part as it is stored.

        Args:
            name: Its path in the archive.
        """
        if self.archive.getinfo(name).file_size > MAX_PARSED:
            raise too_large("its unpacked text", MAX_PARSED)
        return self.archive.read(name)

    def tree(self, name: str) -> Xml:
        """Returns a part's root element.

        Args:
            name: Its path in the archive.
        """
        if name not in self._trees:
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
            self._trees[name] = etree.fromstring(self.read(name), parser)
        return self._trees[name]

    def related(self, part: str, *kinds: str) -> dict[str, str]:
        """Returns the parts that a part links to, by the link's id.

        Args:
            part: The part's name, or `""` for the archive itself.
            kinds: The last words of the link types that are wanted, such as `slide`.
        """
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = self.tree(listing) if listing in self.archive.NameToInfo else ()
        targets = {
            link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
            for link in links
            if link.get("Type").rpartition("/")[2] in kinds
        }
        return {link: target for link, target in targets.items() if target in self.archive.NameToInfo}

    def main_part(self) -> str:
        """Returns the name of the document, presentation or workbook part."""
        [name] = self.related("", "officeDocument").values()
        return name

    def check_unencrypted(self) -> None:
        """Refuses an OpenDocument or HWPX file that has a password."""
        if "META-INF/manifest.xml" in self.names and b"encryption-data" in self.read("META-INF/manifest.xml"):
            raise InputError("it is encrypted")

    def to_bytes(self) -> bytes:
        """Returns a copy with the changed parts, and without pictures and embedded files."""
        trees = {name: etree.tostring(tree, encoding="utf-8") for name, tree in self._trees.items()}
        return zipped({name: trees.get(name) or self.read(name) for name in self.names})


@contextmanager
def package(path: Path, kind: str) -> Iterator[Package]:
    """Opens an archive, and turns any fault in reading it into an `InputError`.

    Args:
        path: The file.
        kind: The format's name, for messages.
    """
    with path.open("rb") as file:
        if file.read(4) == COMPOUND_FILE:
            raise InputError(f"it is encrypted, or in the binary format that came before {kind}")
        with parsing(kind), ZipFile(file) as archive:
            yield Package(archive)


def is_archive(path: Path) -> bool:
    """Whether a file begins as an archive. `is_zipfile` looks at the end, where a DOC or XLS may hold its theme.

    Args:
        path: The file.
    """
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def zipped(parts: Mapping[str, bytes | str]) -> bytes:
    """Packs parts into an archive in memory.

    Args:
        parts: The content of each, by its path in the archive.
    """
    stream = io.BytesIO()
    with ZipFile(stream, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


def local_name(element: Xml) -> str:
    """Returns an element's tag without its namespace.

    Args:
        element: The element.
    """
    return str(element.tag).rpartition("}")[2]


def attribute(element: Xml, name: str, default: str = "") -> str:
    """Returns an attribute's value, in whichever namespace it is.

    Args:
        element: The element that may have it.
        name: Its name, without a namespace.
        default: What to return if it is missing.
    """
    return next((str(value) for key, value in element.items() if key.rpartition("}")[2] == name), default)


def setting(element: Xml, path: str) -> str:
    """Returns the `val` of an element's descendant, which is how Word stores a property, or `""`.

    Args:
        element: Where to look.
        path: The descendant, such as `{*}pPr/{*}pStyle`.
    """
    found = element.find(path)
    return "" if found is None else attribute(found, "val")


def relationship_id(element: Xml) -> str:
    """Returns the id of the link that an element refers to.

    Args:
        element: The element, such as a slide's entry in the list of slides.
    """
    return next((str(value) for key, value in element.items() if key.endswith("}id")), "")


def as_formatted(text: str, style: anydoc.Style) -> str:
    """Writes a run of text, marking it if it is crossed out.

    Args:
        text: The run's text.
        style: Its style.
    """
    return struck(text) if style.strike else text


def convert(
    data: bytes, file_format: anydoc.Format, write_run: Callable[[str, anydoc.Style], str] = as_formatted
) -> list[Block]:
    """Reads a file with anydoc. A footnote follows the paragraph that refers to it.

    Args:
        data: The file's content.
        file_format: Its format.
        write_run: Gives the text for a run in a style.
    """
    try:
        document = anydoc.to_document(data, file_format)
    except anydoc.EncryptedError:
        raise InputError("it is encrypted") from None
    except anydoc.ResourceLimitError as error:
        raise InputError(f"it is too large or nested too deeply ({error.limit}); split it") from None
    return _Converter(document, write_run).blocks(document.blocks)


class _Converter:
    def __init__(self, document: anydoc.Document, write_run: Callable[[str, anydoc.Style], str]) -> None:
        self._notes = {note.id: note for note in document.notes}
        self._write_run = write_run

    def blocks(self, source: Iterable[anydoc.Block]) -> list[Block]:
        found: list[Block] = []
        for block in source:
            if block.kind in ("heading", "paragraph"):
                notes: list[Block] = []
                text = self._text(block.content or [], notes)
                if text.strip():
                    found.append(Heading(text, block.level) if block.level else Paragraph(text))
                found += notes
            elif block.list:
                found += self._list(block.list)
            elif block.table:
                found += table_blocks(self._grid(block.table))
            elif block.kind == "block_quote":
                found += self.blocks(block.blocks or [])
            elif block.text:
                found.append(Code(block.text) if block.kind == "code_block" else Paragraph(block.text))
        return found

    def _text(self, inlines: Iterable[anydoc.Inline], notes: list[Block]) -> str:
        parts = []
        for inline in inlines:
            if inline.kind == "text" and inline.style:
                parts.append(self._write_run(inline.text or "", inline.style))
            elif inline.kind == "link":
                parts.append(self._text(inline.content or [], notes))
            elif inline.kind == "math":
                parts.append(f" {inline.text} ")
            elif inline.kind == "line_break":
                parts.append("\n")
            elif inline.kind == "checkbox":
                parts.append("☑ " if inline.checked else "☐ ")
            elif inline.kind == "note_ref" and (note := self._notes.pop(inline.note_id or "", None)):
                notes.append(Paragraph(plain_text(self.blocks(note.blocks))))
        return "".join(parts)

    def _list(self, source: anydoc.List) -> Iterator[Block]:
        write_number = _LIST_NUMBERS.get(source.marker)
        for number, item in enumerate(source.items, source.start):
            marker = item.marker_label or (f"{write_number(number)}." if write_number else "-")
            yield from as_list_item(marker, self.blocks(item.blocks))

    def _grid(self, table: anydoc.Table) -> list[Row]:
        grid: list[Row] = []
        for slots in table.grid:
            grid.append([])
            for slot in slots:
                if slot.cell:
                    cell = Cell.holding(self.blocks(slot.cell.blocks))
                elif slot.origin_row is not None and slot.origin_col is not None:
                    cell = grid[slot.origin_row][slot.origin_col]
                else:
                    cell = BLANK
                grid[-1].append(cell)
        return grid
