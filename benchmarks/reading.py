"""How fast PDFs are read, and how many of PDFium's letters and digits reach the blocks.

    python benchmarks/reading.py FOLDER...

A letter counts as lost if its page's blocks hold it less often than PDFium's text of that page does. The first
figure counts every one. The second sets aside PDFium's lines that lie in a page's top or bottom margin and recur, but
for their digits, in the margins of another page. It also sets aside letters less than a point high,
which nobody can see. Other text that the reader left out as invisible counts as lost in both.
"""

import argparse
import re
import time
import unicodedata
from collections import Counter
from pathlib import Path

import psutil
import pypdfium2

from churim.documents.blocks import Content, Page, Table
from churim.documents.pdf import read_pdf
from churim.documents.workers import read_ahead
from churim.runtime.executor import thread_count

MARGIN = 0.13  # of a page's height


def letters(text: str) -> Counter[str]:
    """Counts the letters and digits of a text."""
    counts = Counter(unicodedata.normalize("NFKC", text))
    return Counter({letter: count for letter, count in counts.items() if letter.isalnum()})


def page_texts(content: Content) -> list[str]:
    """All the text in each page's blocks."""
    pages: list[list[str]] = []
    for block in content.blocks:
        if isinstance(block, Page):
            pages.append([])
        elif isinstance(block, Table):
            pages[-1] += [cell for row in (block.header, *block.rows) for cell in row]
        else:
            pages[-1].append(block.text)
    return [" ".join(texts) for texts in pages]


def microscopic(text_page: pypdfium2.PdfTextPage) -> str:
    """The characters of a page whose line is less than a point high."""
    boxes = (text_page.get_charbox(index, loose=True) for index in range(text_page.count_chars()))
    return "".join(text_page.get_text_range(index, 1) for index, box in enumerate(boxes) if box[3] - box[1] < 1)


def reference(path: Path, hides_text: bool) -> list[tuple[str, str]]:
    """PDFium's text of each page, and the part of it that may be left out."""
    texts = []
    unseen = []
    margins = []
    with pypdfium2.PdfDocument(path) as document:
        for page in document:
            text_page = page.get_textpage()
            _, bottom, _, top = page.get_bbox()
            band = MARGIN * (top - bottom)
            texts.append(text_page.get_text_bounded())
            unseen.append(microscopic(text_page) if hides_text else "")
            outer = [text_page.get_text_bounded(bottom=top - band), text_page.get_text_bounded(top=bottom + band)]
            margins.append("\n".join(outer).splitlines())
    shapes = Counter(shape for lines in margins for shape in {re.sub(r"[\d\s]", "", line) for line in lines})
    running = [" ".join(line for line in lines if shapes[re.sub(r"[\d\s]", "", line)] > 1) for lines in margins]
    return list(zip(texts, map(str.__add__, running, unseen), strict=True))


def losses(path: Path, content: Content) -> tuple[float, float]:
    """The share of letters and digits that is lost: of all, and with running headers aside."""
    total = 0
    lost = 0
    lost_from_body = 0
    for (text, running), read in zip(reference(path, bool(content.hidden)), page_texts(content), strict=True):
        expected = letters(text)
        missing = expected - letters(read)
        total += expected.total()
        lost += missing.total()
        lost_from_body += (missing - letters(running)).total()
    return lost / max(total, 1), lost_from_body / max(total, 1)


def cpu_seconds() -> float:
    """The CPU time of this process and of its workers."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def measure(folder: Path) -> None:
    """Prints the losses of each PDF in the folder, and the time that reading them all took."""
    paths = sorted(folder.rglob("*.pdf"))
    cpu = cpu_seconds()
    start = time.perf_counter()
    contents = {path: future.result() for path, future in read_ahead(read_pdf, paths)}
    wall = time.perf_counter() - start
    cpu = cpu_seconds() - cpu

    print(f"\n{folder}\n{'lost':>7} {'of body':>8} {'hidden':>7} {'unread':>7}")
    worst = 0.0
    for path, content in contents.items():
        lost, lost_from_body = losses(path, content)
        worst = max(worst, lost_from_body)
        print(
            f"{lost:7.2%} {lost_from_body:8.2%} {content.hidden.total():7} {len(content.unread_pages):7}  {path.name}"
        )
    pages = sum(isinstance(block, Page) for content in contents.values() for block in content.blocks)
    print(f"{len(paths)} files, {pages:,} pages. The worst loses {worst:.2%}, running headers aside.")
    print(f"A page takes {1000 * cpu / max(pages, 1):.1f} ms of CPU, with the workers' start.")
    print(f"{wall:.1f} s in all, with {cpu / wall:.1f} of {thread_count()} cores busy.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    for folder in parser.parse_args().folders:
        measure(folder)
