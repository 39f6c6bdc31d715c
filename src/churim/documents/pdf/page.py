"""One PDFium page to the text and rules that it shows."""

import ctypes
import math
import re
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import raw

from churim.documents.pdf import pdfium
from churim.documents.pdf.graphics import Graphics, read_graphics
from churim.documents.pdf.pdfium import Floats, Matrix
from churim.documents.pdf.spans import Drawing, Span

_CAPTION = 50  # characters; a scan may carry a stamp or a page number as text
_SCAN_SHARE = 0.5  # of a page that images cover
_OUTLINES = 100  # drawn shapes on a page with no text, whose letters are then likely to be shapes too
_SAMPLED = 40  # characters that tell a page's direction, and whether its fonts map to Unicode
_MOST_UNMAPPED = 0.5
_SMALLEST_SIZE = 1  # points
_SLIVER = 5  # points; a picture that is no higher shows no text
_SPACES = np.array([0, 9, 10, 13, 32, 0xA0, 0x3000, *range(0x2000, 0x200C)])
_BOLD_NAME = re.compile(rb"bold|black|heavy|demi|-(bd|b|eb)$", re.IGNORECASE)
_UNUSUAL = re.compile("[^ -~가-힣]")
_PRIVATE_USE = "\ue000-\uf8ff\U000f0000-\U0010ffff"
# PDFium writes \x02 or \ufffe for a hyphen that ends a line.
_PLAIN = str.maketrans(
    dict.fromkeys(range(32), "") | dict.fromkeys(_SPACES.tolist(), " ") | dict.fromkeys([2, 0xAD, 0xFFFE], "-")
)
_UNPAINTED = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)

Indexes = NDArray[np.intp]


def read_page(page: Any) -> Drawing:
    """Reads the visible text and the rules of a pypdfium2 page.

    Args:
        page: The page.
    """
    text_page = page.get_textpage()
    characters = pdfium.address(text_page)
    codes = _code_points(characters, text_page.count_chars())
    inked = np.flatnonzero(~np.isin(codes, _SPACES, kind="table"))
    sample = inked[:: len(inked) // _SAMPLED + 1].tolist()
    upright, width, height = _orientation(page, characters, sample)
    drawing = Drawing(height)
    if pdfium.each("FPDFText_HasUnicodeMapError", characters, sample).count(1) > _MOST_UNMAPPED * len(sample):
        return Drawing(height, needs_ocr=True)
    graphics = read_graphics(pdfium.address(page), upright)
    drawing.horizontals, drawing.verticals = graphics.rules()
    covered = sum((right - left) * (bottom - top) for left, top, right, bottom in graphics.images)
    is_scan = covered > _SCAN_SHARE * width * height
    if len(inked):
        _Text(characters, codes, inked, upright).add_to(drawing, graphics, width)
    if drawing.spans or drawing.turned:
        text = "".join([span.text for span in drawing.spans] + drawing.turned)
        drawing.needs_ocr = is_scan and len(text) <= _CAPTION and len(text.split()) < 2
    else:
        has_picture = any(bottom - top > _SLIVER for _, top, _, bottom in graphics.images)
        drawing.needs_ocr = is_scan or has_picture or graphics.paths > _OUTLINES
    return Drawing(height, hidden=drawing.hidden, needs_ocr=True) if drawing.needs_ocr else drawing


def _code_points(characters: int, count: int) -> NDArray[np.uint32]:
    units = np.zeros(2 * count + 1, np.uint16)
    if pdfium.getter("FPDFText_GetText")(characters, 0, count, units.ctypes.data) == count + 1:
        return units[:count].astype(np.uint32)
    # That call skips some characters, and then its positions are not PDFium's.
    return np.array(pdfium.each("FPDFText_GetUnicode", characters, range(count)), np.uint32).clip(max=0x10FFFF)


def _orientation(page: Any, characters: int, sample: list[int]) -> tuple[Matrix, float, float]:
    """The matrix that makes most text upright with y growing downwards, and the page's width and height then."""
    matrices = pdfium.filled("FPDFText_GetMatrix", sample, 6, np.float32, characters).tolist()
    turns = Counter(round(math.atan2(b, a) / (math.pi / 2)) for a, b, *_ in matrices)
    angle = max(turns, key=turns.__getitem__, default=0) * math.pi / 2
    matrix = np.array([[math.cos(angle), math.sin(angle), 0], [math.sin(angle), -math.cos(angle), 0], [0, 0, 1]])
    left, top, right, bottom = pdfium.moved_boxes(np.array([page.get_bbox()]), matrix)[0].tolist()
    matrix[2, :2] = (-left, -top)
    return matrix, right - left, bottom - top


class _Text:
    """The characters of a page. Arrays count the inked ones, that is, all but white space."""

    def __init__(self, characters: int, codes: NDArray[np.uint32], inked: Indexes, upright: Matrix) -> None:
        self._characters = characters
        self._text = codes.tobytes().decode("utf-32-le", "surrogatepass")
        self._inked = inked
        self._upright = upright
        corners = pdfium.filled("FPDFText_GetLooseCharBox", inked.tolist(), 4, np.float32, characters)
        self._boxes = pdfium.moved_boxes(corners, upright)

    def add_to(self, drawing: Drawing, graphics: Graphics, width: float) -> None:
        """Cuts the text into spans, and adds the visible ones to the drawing."""
        starts, styles = self._runs([rule.position for rule in drawing.verticals])
        firsts = self._inked[starts].tolist()
        matrices = pdfium.filled("FPDFText_GetMatrix", firsts, 6, np.float32, self._characters)
        along = matrices[:, :2] @ self._upright[:2, :2]
        is_turned = np.abs(along[:, 1]) > 0.2 * along[:, 0]
        scales = np.abs((matrices[:, 2:4] @ self._upright[:2, :2])[:, 1])
        scales[is_turned] = np.hypot(*along[is_turned].T)
        sizes = np.abs(pdfium.each("FPDFText_GetFontSize", self._characters, firsts)) * scales
        origins = pdfium.filled("FPDFText_GetCharOrigin", firsts, 2, np.float64, self._characters)
        baselines = pdfium.moved(origins, self._upright)[:, 1]
        boxes = np.hstack(
            [np.minimum.reduceat(self._boxes[:, :2], starts), np.maximum.reduceat(self._boxes[:, 2:], starts)]
        )
        # A Type 3 font may have any nominal size, and scale its glyphs by itself.
        sizes = np.where(sizes <= _SMALLEST_SIZE, boxes[:, 3] - boxes[:, 1], sizes).round(1)
        is_bold, is_unpainted, is_white = styles.T
        is_hidden = (sizes <= _SMALLEST_SIZE) | ~_meets(boxes, [[0, 0, width, drawing.height]])
        is_hidden[is_white] |= ~_meets(boxes[is_white], graphics.shapes + graphics.images)
        # Unpainted text over a picture is what OCR found in it.
        is_hidden[is_unpainted] |= ~_meets(boxes[is_unpainted], graphics.images)
        drawing.hidden = len(set(baselines[is_hidden].round().tolist()))

        texts = [self._text[first:end] for first, end in zip(firsts, [*firsts[1:], len(self._text)], strict=True)]
        columns = (boxes[:, 0], boxes[:, 2], baselines, sizes, is_bold)
        spans = list(map(Span, map(_cleaned, texts), *(column.tolist() for column in columns)))
        drawing.spans = [spans[index] for index in np.flatnonzero(~is_hidden & ~is_turned) if spans[index].text]
        turned = "".join(texts[index] for index in np.flatnonzero(~is_hidden & is_turned))
        drawing.turned = [_cleaned(turned).strip()] if _cleaned(turned).strip() else []

    def _runs(self, borders: list[float]) -> tuple[Indexes, NDArray[np.bool_]]:
        """Where each run of one style and baseline starts, and that style."""
        left, top, right, bottom = self._boxes.T
        height = (bottom - top)[:-1]
        gap = left[1:] - right[:-1]
        jumps = (gap > 0.45 * height) | (left[1:] < left[:-1] - 0.5 * height)
        jumps |= np.abs(np.diff(top)) + np.abs(np.diff(bottom)) > 0.2 * height
        follows_space = np.diff(self._inked) > 1
        jumps |= (follows_space | (gap > 0.1 * height)) & (np.diff(np.searchsorted(borders, (left + right) / 2)) != 0)
        jumps = np.append(True, jumps)
        styles = self._word_styles(jumps | np.append(True, follows_space))
        starts = np.flatnonzero(jumps | np.append(True, (styles[1:] != styles[:-1]).any(axis=1)))
        return starts, styles[starts]

    def _word_styles(self, opens_word: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The style of every character. To save time, a word whose two ends agree is taken to have one."""
        firsts = np.flatnonzero(opens_word)
        lasts = np.append(firsts[1:], len(opens_word)) - 1
        at_first, at_last = np.split(self._styles(np.append(firsts, lasts)), 2)
        word_of = np.cumsum(opens_word) - 1
        styles: NDArray[np.bool_] = at_first[word_of]
        mixed = np.flatnonzero((at_first != at_last).any(axis=1)[word_of])
        if len(mixed):
            styles[mixed] = self._styles(mixed)
        return styles

    def _styles(self, positions: Indexes) -> NDArray[np.bool_]:
        """A row for each character: whether it is bold, whether it is unpainted, and whether it is white."""
        indexes = self._inked[positions].tolist()
        owners = [owner or 0 for owner in pdfium.each("FPDFText_GetTextObject", self._characters, indexes)]
        unique, owner_of = np.unique(np.array(owners, np.uint64), return_inverse=True)
        objects = unique.tolist()
        modes = np.array(list(map(pdfium.getter("FPDFTextObj_GetTextRenderMode"), objects)))
        colours = pdfium.filled("FPDFPageObj_GetFillColor", objects, 4, np.uint32)
        is_bold = np.array(list(map(cache(_is_bold), map(pdfium.getter("FPDFTextObj_GetFont"), objects))))
        is_bold |= modes == raw.FPDF_TEXTRENDERMODE_FILL_STROKE  # how a font without a bold face is made bold
        is_unpainted = (modes == _UNPAINTED[0]) | (modes == _UNPAINTED[1])
        is_white = (modes == raw.FPDF_TEXTRENDERMODE_FILL) & pdfium.is_white(colours)
        return np.column_stack([is_bold, is_unpainted, is_white])[owner_of]


def _is_bold(font: int | None) -> bool:
    name = ctypes.create_string_buffer(256)
    pdfium.getter("FPDFFont_GetBaseFontName")(font, name, len(name))
    return _BOLD_NAME.search(name.value) is not None


def _meets(boxes: Floats, areas: list[list[float]]) -> NDArray[np.bool_]:
    """Whether each box overlaps any of the areas."""
    found = np.zeros(len(boxes), np.bool_)
    for left, top, right, bottom in areas if len(boxes) else ():
        found |= (boxes[:, 2] > left) & (boxes[:, 0] < right) & (boxes[:, 3] > top) & (boxes[:, 1] < bottom)
    return found


def _cleaned(text: str) -> str:
    text = text.rstrip("\r\n")
    if text.startswith("_" * 10) and not text.strip("_ "):
        return ""  # a typed rule
    if _UNUSUAL.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore").translate(_PLAIN)
        text = re.sub(f"^[{_PRIVATE_USE}](?= |$)", "•", text)  # symbol fonts keep their bullets there
        text = re.sub(f"[{_PRIVATE_USE}]", "", text).lstrip()
    return re.sub("  +", " ", text) if "  " in text else text
