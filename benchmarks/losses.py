"""How many of an office file's letters and digits are missing from its passages.

    python benchmarks/losses.py FOLDER...

A letter counts as lost if the passages hold it less often than an extraction that shares no code with the readers:
the text nodes of the file's XML, a web page's <main> or else its body, a text file itself, or unhwp's plain text.
Hidden text therefore counts as lost. A workbook's numbers are left out, as their formats change their digits.
For a PDF, the passages are compared with its blocks, which benchmarks/reading.py compares with PDFium's text.
The names of a record's id, title and text columns count as lost. The time is that of cutting alone.
"""

import argparse
import re
import time
from pathlib import Path
from zipfile import ZipFile

from lxml import etree, html
from reading import letters, page_texts

from churim import ChurimError, Document
from churim.documents.decoding import read_text
from churim.documents.passages import cut
from churim.documents.pdf import read_pdf
from churim.documents.readers import read_file

SHOWN_PARTS = re.compile(
    r"word/(document|footnotes|endnotes)\.xml|ppt/(slides|notesSlides)/\w+\.xml|Contents/section\d+\.xml"
    r"|xl/(sharedStrings|worksheets/\w+)\.xml"
)


def reference(path: Path) -> str:
    """The file's text by other means."""
    ending = path.suffix.lower()
    if ending in (".docx", ".pptx", ".hwpx", ".xlsx"):
        with ZipFile(path) as archive:
            roots = [etree.fromstring(archive.read(name)) for name in archive.namelist() if SHOWN_PARTS.fullmatch(name)]
        return " ".join("".join(node.itertext()) for root in roots for node in root.iter("{*}t"))
    if ending in (".html", ".htm"):
        page = html.document_fromstring(read_text(path))
        etree.strip_elements(page, "script", "style", with_tail=False)
        return str(next(page.iter("main"), page.body).text_content())
    if ending == ".hwp":
        import unhwp

        return str(unhwp.extract_text(str(path)))
    return " ".join(page_texts(read_pdf(path))) if ending == ".pdf" else read_text(path)


def measure(folder: Path) -> None:
    """Prints each file's loss, and the time that cutting its pages took."""
    worst = 0.0
    seconds = 0.0
    pages = 0
    print(f"\n{folder}\n{'lost':>7} {'letters':>9} {'passages':>9}")
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            documents = [found for found in read_file(path, path.name) if isinstance(found, Document)]
        except ChurimError as error:
            print(f"{'':27}  {path.name}: {error}")
            continue
        started = time.process_time()
        cuts = [(document, place) for document in documents for place in cut(document)]
        if last_page := max((place.page or 0 for _, place in cuts), default=0):
            seconds += time.process_time() - started
            pages += last_page
        texts = [document.text[place.start : place.end] for document, place in cuts]
        for record in (document for document in documents if document.id != path.name):
            texts += [record.id, record.title, *map(str, record.metadata.items())]
        expected = letters(reference(path))
        lost = (expected - letters(" ".join(texts))).total() / max(expected.total(), 1)
        worst = max(worst, lost)
        print(f"{lost:7.2%} {expected.total():9,} {len(cuts):9,}  {path.name}", flush=True)
    print(f"The worst loses {worst:.2%}. Cutting takes {1000 * seconds / max(pages, 1):.2f} ms of CPU a page.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    for folder in parser.parse_args().folders:
        measure(folder)
