"""DOCX, PPTX and HWPX, which are archives of XML.

Their XML is read directly, since the format libraries pass over text boxes, footnotes or nested tables.
"""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

from churim.core.errors import InputError
from churim.documents.limits import MAX_PARSED, parsing, too_large
from churim.documents.markup import parse_xml, text_of

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # how Office wraps a file that has a password


@contextmanager
def package(path: Path, kind: str) -> Iterator[ZipFile]:
    with path.open("rb") as file:
        if file.read(4) == _COMPOUND_FILE:
            raise InputError(f"it is encrypted, or in the binary format that came before {kind}")
        with parsing(kind), ZipFile(file) as archive:
            # No member unpacks to more than the size that it states.
            markup = (own for own in archive.infolist() if not re.search("media/|embeddings/|^BinData/", own.filename))
            if sum(member.file_size for member in markup) > MAX_PARSED:
                raise too_large("its unpacked text", MAX_PARSED)
            yield archive


def read_word(path: Path) -> str:
    with package(path, "DOCX") as archive:
        [body] = _related(archive, "", "officeDocument").values()
        around = [
            name for name in archive.namelist() if re.fullmatch(r"word/(\w+notes|header\d*|footer\d*)\.xml", name)
        ]
        return _parts(archive, [body, *_related(archive, body, "diagramData").values(), *sorted(around, reverse=True)])


def read_slides(path: Path) -> str:
    """A page a slide, with its notes."""
    with package(path, "PPTX") as archive:
        [deck] = _related(archive, "", "officeDocument").values()
        slides = _related(archive, deck, "slide")
        order = parse_xml(_member(archive, deck)).xpath("/*/*/*[local-name()='sldId']/@*[namespace-uri()]")
        return "\f".join(
            _parts(archive, [slides[own], *_related(archive, slides[own], "diagramData", "notesSlide").values()])
            for own in order
        )


def read_hwpx(path: Path) -> str:
    with package(path, "HWPX") as archive:
        names = archive.namelist()
        if "META-INF/manifest.xml" in names and b"encryption-data" in _member(archive, "META-INF/manifest.xml"):
            raise InputError("it is encrypted")
        sections = [name for name in names if re.fullmatch(r"Contents/section\d+\.xml", name)]
        return _parts(archive, sorted(sections, key=lambda name: (len(name), name)))


def _parts(archive: ZipFile, names: list[str]) -> str:
    """A header that is stored for odd and for even pages appears once."""
    return "\n\n".join(filter(None, dict.fromkeys(text_of(parse_xml(_member(archive, name))) for name in names)))


def _member(archive: ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_PARSED:
        raise too_large("its unpacked text", MAX_PARSED)
    return archive.read(name)


def _related(archive: ZipFile, part: str, *kinds: str) -> dict[str, str]:
    folder, name = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    links = parse_xml(_member(archive, listing)) if listing in archive.NameToInfo else ()
    return {
        link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        for link in links
        if link.get("Type").rpartition("/")[2] in kinds
    }
