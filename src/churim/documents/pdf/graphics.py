"""What a page draws besides text: rules, pictures and filled shapes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
from pypdfium2 import raw

from churim.documents.pdf import pdfium
from churim.documents.pdf.pdfium import Floats, Matrix
from churim.documents.pdf.spans import Rule

TOUCHING = 2.5  # points between rules that count as meeting
_THICKEST_RULE = 3.5
_LONGEST_PATH = 2000  # segments; a longer one is a map or a chart


@dataclass
class Graphics:
    """The objects of a page other than text. Boxes are left, top, right and bottom.

    Attributes:
        strokes: The boxes of straight horizontal and vertical lines.
        images: The boxes of pictures.
        shapes: The boxes of coloured areas, on which white text can be seen.
        paths: How many paths there are.
    """

    strokes: list[list[float]] = field(default_factory=list)
    images: list[list[float]] = field(default_factory=list)
    shapes: list[list[float]] = field(default_factory=list)
    paths: int = 0

    def rules(self) -> tuple[list[Rule], list[Rule]]:
        """The horizontal and the vertical rules, each made whole from the dashes or cell borders that draw it."""
        horizontals = []
        verticals = []
        for left, top, right, bottom in self.strokes:
            if right - left > bottom - top:
                horizontals.append(Rule(round((top + bottom) / 2), left, right))
            else:
                verticals.append(Rule(round((left + right) / 2), top, bottom))
        return _made_whole(horizontals), _made_whole(verticals)


def read_graphics(page: int, upright: Matrix) -> Graphics:
    """Collects the graphics of a page.

    Args:
        page: The page's address.
        upright: From the page's coordinates to those of the result.
    """
    graphics = Graphics()
    count = pdfium.getter("FPDFPage_CountObjects")(page)
    _collect(pdfium.each("FPDFPage_GetObject", page, range(count)), upright, graphics)
    return graphics


def _collect(objects: list[int], matrix: Matrix, graphics: Graphics) -> None:
    by_kind: dict[int, list[int]] = {}
    for page_object, kind in zip(objects, map(pdfium.getter("FPDFPageObj_GetType"), objects), strict=True):
        if kind != raw.FPDF_PAGEOBJ_TEXT:
            by_kind.setdefault(kind, []).append(page_object)
    for kind, members in by_kind.items():
        boxes = pdfium.moved_boxes(pdfium.filled("FPDFPageObj_GetBounds", members, 4, np.float32), matrix)
        if kind == raw.FPDF_PAGEOBJ_PATH:
            _collect_paths(members, boxes, matrix, graphics)
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            graphics.images += boxes.tolist()
        elif kind == raw.FPDF_PAGEOBJ_SHADING:
            graphics.shapes += boxes.tolist()
    for form in by_kind.get(raw.FPDF_PAGEOBJ_FORM, []):
        count = pdfium.getter("FPDFFormObj_CountObjects")(form)
        _collect(pdfium.each("FPDFFormObj_GetObject", form, range(count)), pdfium.matrix_of(form) @ matrix, graphics)


def _collect_paths(paths: list[int], boxes: Floats, matrix: Matrix, graphics: Graphics) -> None:
    graphics.paths += len(paths)
    is_filled, is_stroked = pdfium.filled("FPDFPath_GetDrawMode", paths, 2, np.int32).T > 0
    is_coloured = is_filled & ~pdfium.is_white(pdfium.filled("FPDFPageObj_GetFillColor", paths, 4, np.uint32))
    is_thin = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) <= _THICKEST_RULE
    graphics.strokes += boxes[is_thin & (is_stroked | is_coloured)].tolist()
    graphics.shapes += boxes[~is_thin & is_coloured].tolist()
    for index in np.flatnonzero(~is_thin & is_stroked):
        graphics.strokes += _straight_edges(paths[index], matrix)


def _straight_edges(path: int, matrix: Matrix) -> Iterator[list[float]]:
    count = pdfium.getter("FPDFPath_CountSegments")(path)
    if count > _LONGEST_PATH:
        return
    segments = pdfium.each("FPDFPath_GetPathSegment", path, range(count))
    points = pdfium.filled("FPDFPathSegment_GetPoint", segments, 2, np.float32)
    edges = pdfium.moved_boxes(np.hstack([points[:-1], points[1:]]), pdfium.matrix_of(path) @ matrix)
    for segment, (left, top, right, bottom) in zip(segments[1:], edges.tolist(), strict=True):
        is_line = pdfium.getter("FPDFPathSegment_GetType")(segment) == raw.FPDF_SEGMENT_LINETO
        if is_line and min(right - left, bottom - top) < 1:
            yield [left, top, right, bottom]


def _made_whole(pieces: list[Rule]) -> list[Rule]:
    rules: list[Rule] = []
    for piece in sorted(pieces, key=attrgetter("position", "start")):
        if rules and rules[-1].position == piece.position and piece.start <= rules[-1].end + TOUCHING:
            rules[-1].end = max(rules[-1].end, piece.end)
        else:
            rules.append(piece)
    return [rule for rule in rules if rule.end - rule.start > 2 * TOUCHING]
