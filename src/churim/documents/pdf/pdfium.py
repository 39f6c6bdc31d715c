"""PDFium's getters, applied to many characters or objects at once.

PDFium answers for one character at a time, and a page has thousands. Plain addresses, and `map` into one array,
cost a fraction of what a Python loop over pypdfium2's typed functions does.
"""

import ctypes
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import raw

Floats = NDArray[np.float64]
Matrix = Floats  # 3 by 3, applied to the row (x, y, 1)


def address(handle: Any) -> int:
    """The address of one of pypdfium2's pages or text pages.

    Args:
        handle: The page or text page.
    """
    return ctypes.cast(handle.raw, ctypes.c_void_p).value or 0


@cache
def getter(name: str) -> Callable[..., Any]:
    """The PDFium function of that name, taking and returning addresses in place of typed pointers.

    Args:
        name: Such as `FPDFText_GetUnicode`.
    """
    function = getattr(raw, name)
    types = [ctypes.c_void_p if hasattr(kind, "contents") else kind for kind in (function.restype, *function.argtypes)]
    plain: Callable[..., Any] = ctypes.cast(function, ctypes.PYFUNCTYPE(*types))
    return plain


def each(name: str, owner: int, indexes: Iterable[int]) -> list[Any]:
    """Returns `name(owner, index)` for each index.

    Args:
        name: The PDFium function.
        owner: The address of the page, text page, form or path that the indexes count in.
        indexes: The characters, objects or segments to ask about.
    """
    return list(map(getter(name), repeat(owner), indexes))


def filled(name: str, subjects: Sequence[int], width: int, dtype: type, owner: int | None = None) -> Floats:
    """Calls a function that answers through pointers, and returns a row of numbers for each subject.

    Args:
        name: The function, which takes one pointer to a structure or one for each number.
        subjects: The addresses of objects, or indexes into `owner`.
        width: How many numbers it gives.
        dtype: Their C type.
        owner: The text page or path that the indexes count in.
    """
    table: NDArray[Any] = np.zeros((len(subjects), width), dtype)
    arguments: list[Iterable[int]] = [subjects] if owner is None else [repeat(owner), subjects]
    start = table.ctypes.data
    for column in range(len(getattr(raw, name).argtypes) - len(arguments)):
        arguments.append(range(start + column * table.itemsize, start + table.nbytes, width * table.itemsize))
    deque(map(getter(name), *arguments), maxlen=0)
    return table.astype(np.float64)


def matrix_of(page_object: int) -> Matrix:
    """The transformation from an object's coordinates to its parent's.

    Args:
        page_object: The object's address.
    """
    a, b, c, d, e, f = filled("FPDFPageObj_GetMatrix", [page_object], 6, np.float32)[0]
    return np.array([[a, b, 0], [c, d, 0], [e, f, 1]])


def moved(points: Floats, matrix: Matrix) -> Floats:
    """Transforms rows of x and y.

    Args:
        points: A row for each point.
        matrix: The transformation.
    """
    return points @ matrix[:2, :2] + matrix[2, :2]


def moved_boxes(corners: Floats, matrix: Matrix) -> Floats:
    """Transforms rows of two opposite corners into rows of left, top, right and bottom.

    Args:
        corners: A row of x, y, x and y for each box.
        matrix: The transformation.
    """
    first = moved(corners[:, :2], matrix)
    second = moved(corners[:, 2:], matrix)
    return np.hstack([np.minimum(first, second), np.maximum(first, second)])


def is_white(colours: Floats) -> NDArray[np.bool_]:
    """Whether each row of red, green, blue and alpha cannot be told from paper.

    Args:
        colours: A row for each colour, with values from 0 to 255.
    """
    return np.asarray((colours[:, :3].min(axis=1) >= 250) | (colours[:, 3] == 0))
