"""PDF and HWP. Their readers are native code, so they run in a worker that may crash, hang or run out of memory."""

import atexit
import json
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import cache
from pathlib import Path
from typing import Any

from churim.core.errors import InputError
from churim.documents import limits
from churim.documents.markup import table_row, tidy

_IDLE_SECONDS = 20
_CAPTION = 50  # characters; a scan may carry a stamp or a page number as text
_SCAN_SHARE = 0.5  # of a page that one image covers
_OUTLINES = 100  # drawn shapes on a page with no text, whose letters are then likely to be shapes too
_SAMPLED, _MOST_UNMAPPED = 40, 0.5


def read_pdf(path: Path) -> tuple[str, list[int]]:
    """The pages between form feeds, and the numbers of those that need OCR."""
    pages: list[str | None] = _isolated(_pdf_pages, path)
    return "\f".join(page or "" for page in pages), [number for number, page in enumerate(pages, 1) if page is None]


def read_hwp(path: Path) -> str:
    return str(_isolated(_hwp_text, path))


def _isolated(reader: Callable[[Path], Any], path: Path) -> Any:
    try:
        return _worker().submit(reader, path.absolute()).result(limits.MAX_READER_SECONDS)
    except (BrokenExecutor, TimeoutError) as error:
        _worker().shutdown(kill_workers=True)
        _worker.cache_clear()
        bounds = f"{limits.MAX_READER_MEMORY >> 30} GB or {limits.MAX_READER_SECONDS} s"
        raise InputError(f"its reader crashed, or needed more than {bounds}") from error


@cache
def _worker() -> Any:
    from loky import ProcessPoolExecutor  # unlike multiprocessing, it does not run the user's script again

    atexit.register(_worker.cache_clear)  # it cannot be collected once the interpreter is half gone
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_bound_memory, env={"OPENBLAS_NUM_THREADS": "1"})


def _bound_memory() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limits.MAX_READER_MEMORY,) * 2)


def _pdf_pages(path: Path) -> list[str | None]:
    import pypdfium2

    with limits.parsing("PDF"), path.open("rb") as file:
        try:
            document = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error) or "security" in str(error):
                raise InputError("it is encrypted") from None
            raise
        with document:
            return [_pdf_page(page) for page in document]


def _pdf_page(page: Any) -> str | None:
    from pypdfium2 import raw

    try:
        letters = page.get_textpage()
        # PDFium writes \x02 for a hyphen that ends a line.
        text, count = tidy(letters.get_text_bounded().replace("\x02", "-")), letters.count_chars()
        sample = [n for n in range(0, count, count // _SAMPLED + 1) if not raw.FPDFText_IsGenerated(letters, n)]
        if sum(raw.FPDFText_HasUnicodeMapError(letters, n) == 1 for n in sample) > _MOST_UNMAPPED * len(sample):
            return None
        if len(text) > _CAPTION:
            return text
        objects, (width, height) = list(page.get_objects()), page.get_size()
        images = [own.get_bounds() for own in objects if own.type == raw.FPDF_PAGEOBJ_IMAGE]
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
        if covered > _SCAN_SHARE * width * height and len(text.split()) < 2:
            return None
        return None if not text and (images or len(objects) > _OUTLINES) else text
    finally:
        page.close()


def _hwp_text(path: Path) -> str:
    with limits.parsing("HWP"):
        import unhwp

        try:
            with unhwp.parse_bytes(path.read_bytes()) as parsed:
                tree = json.loads(parsed.json)
        except unhwp.UnhwpError as error:
            if error.kind == unhwp.ErrorKind.ENCRYPTED:
                raise InputError("it is encrypted") from None
            raise
        # What the reader returns for such a file is only the notice that older viewers show.
        if tree["metadata"].get("is_distribution"):
            raise InputError("it is a distribution document (배포용), whose body is encrypted")
        return tidy(_hwp_walk(tree["sections"]))


def _hwp_walk(node: Any) -> str:
    match node:
        case list():
            return "".join(map(_hwp_walk, node))
        case "LineBreak":
            return "\n"
        case {"cells": cells}:
            return table_row(map(_hwp_walk, cells))
        case {"text": str(text)}:
            return text
        case {"Footnote": str(text)} | {"Equation": {"script": str(text)}}:
            return f" ({text.strip()}) "
        case {"style": _, "content": content}:
            return f"\n{_hwp_walk(content)}\n"
        case dict():
            return _hwp_walk([value for value in node.values() if not isinstance(value, str)])
    return ""
