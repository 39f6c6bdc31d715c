"""Tables that only alignment holds together, such as financial statements."""

import re
from bisect import bisect, insort
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from churim.documents.blocks import Table
from churim.documents.pdf.ruled import is_amount
from churim.documents.pdf.spans import Row, Rule, Span, is_bold, joined

_PREFIX = re.compile(r"[$€£₩(]\s*")
_SUFFIX = re.compile(r"([%)]+|[⁰¹²³⁴-⁾]+|(\([a-z]\))+)\s*")
_MARKER = re.compile(
    r"([^\w$€£₩—]|[oㅇ①-⑳]|\(?(\d{1,3}|[a-zA-Z가-하]|[ivx]+)[.)]|\d+(\.\d+)+\.?|[Ⅰ-Ⅻ]\.?"
    r"|(?i:item|note|section|article) \d[\dA-C.]*|제 ?\d+ ?[편장절조])\s*"
)
_LEADER = re.compile(r"( ?[.·…]){4,} ?")
_MOST_LABELS = 3  # rows without values between two that have some
_WIDEST_STEP = 3.5  # font sizes between rows
_DEEPEST_HEADER = 7

Extent = tuple[float, float]


def _cells_of(row: Row) -> Row:
    """Joins to its neighbour each phrase that is no cell by itself: a list's marker, a currency sign, a unit."""
    if len(row) == 1:
        return row
    groups = [[row[0]]]
    for index, phrase in enumerate(row[1:]):
        before = row[index].text
        is_marked = index == 0 and _MARKER.fullmatch(before) and not is_amount(phrase.text)
        is_marked = is_marked and (len(row) < 4 or len(before.strip()) == 1)  # else it is a column of numbers
        is_suffix = _SUFFIX.fullmatch(phrase.text) and phrase.left - row[index].right < 4 * phrase.size
        if is_marked or is_suffix or _PREFIX.fullmatch(before):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    cells = list(map(joined, groups))
    for index, (cell, following) in enumerate(pairwise(cells)):
        if cell.text.rstrip().endswith(" $"):  # a long label reaches the sign of the first amount
            cells[index] = replace(cells[index], text=cells[index].text.rstrip(" $"))
            cells[index + 1] = replace(following, text=f"$ {following.text}")
    return cells


def split_tables(rows: list[Row], rules: list[Rule]) -> Iterator[Span | Table]:
    """Yields the tables among the rows, and every other row as one line.

    Args:
        rows: Consecutive rows of one column of the page.
        rules: The page's horizontal rules, which show how far a heading over several columns reaches.
    """
    rows = list(map(_cells_of, rows))
    done = 0
    for start, end in _stretches(rows):
        columns = _columns(rows[start:end])
        if not columns:
            continue
        while start > done and _is_over_values(rows[start - 1], rows[start], columns):
            start -= 1
        yield from map(_line, rows[done:start])
        yield _table(rows[start:end], columns, rules)
        done = end
    yield from map(_line, rows[done:])


def _line(row: Row) -> Span | Table:
    if len(row) > 2 and _has_amount(row):
        return Table((), (tuple(cell.text.strip() for cell in row),))
    line = joined(row)
    # Bold cells side by side are the names of columns, and no heading.
    line.bold = line.bold and (len(row) == 1 or (len(row) == 2 and len(row[0].text.strip()) < 3))
    return line


def _is_near(row: Row, below: Row) -> bool:
    return below[0].baseline - row[0].baseline < _WIDEST_STEP * below[0].size


def _has_amount(row: Row) -> bool:
    return any(is_amount(cell.text) for cell in row[1:])


def _stretches(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """The starts and ends of runs of rows that have several cells, with the labels between them."""
    start = 0
    while start < len(rows):
        end = start + 1
        if len(rows[start]) > 1:
            has_amounts = _has_amount(rows[start])
            last = rows[start]  # the latest row with several cells
            for index in range(start + 1, len(rows)):
                row = rows[index]
                if index - end > _MOST_LABELS or not _is_near(rows[index - 1], row):
                    break
                if len(row) > 1:
                    row_has_amount = _has_amount(row)
                    if has_amounts and not row_has_amount and index > end and row[0].bold:
                        break  # the header of another table
                    has_amounts = has_amounts or row_has_amount
                    last = row
                    end = index + 1
                elif row[0].left < last[0].right and row[0].right > last[-1].left and has_amounts:
                    break  # running text
                elif row[0].left < last[0].right and row[0].right > last[1].left + row[0].size and not has_amounts:
                    break
                elif index == end and not has_amounts and abs(row[0].left - last[-1].left) < 1:
                    end = index + 1  # the last cell wraps
            yield start, end
        start = end


def _columns(rows: list[Row]) -> list[Extent]:
    """The extents that white space parts all the way down, or none if the rows are no table."""
    with_amounts = [row for row in rows if _has_amount(row)]
    full = with_amounts or [row for row in rows if len(row) > 1]
    if len(rows) < 2 or not (with_amounts or _lines_up(full)):
        return []
    columns: list[Extent] = []
    # The fullest rows show the columns. A cell of another row widens one, unless it lies across several.
    for row in sorted(full, key=len, reverse=True):
        for cell in row:
            met = [index for index, (left, right) in enumerate(columns) if cell.left < right and cell.right > left]
            if not met:
                insort(columns, (cell.left, cell.right))
            elif len(met) == 1:
                left, right = columns[met[0]]
                columns[met[0]] = (min(left, cell.left), max(right, cell.right))
    return columns if len(columns) > 1 else []


def _lines_up(rows: list[Row]) -> bool:
    """Whether the last cells of several rows share an edge or a centre, as wide spaces in running text do not."""
    cells = [row[-1] for row in rows]
    places = [(edge, round(getattr(cell, edge) / 2)) for cell in cells for edge in ("left", "centre")]
    return max(Counter(places).values()) >= max(3, len(rows) / 3)


def _is_over_values(row: Row, below: Row, columns: list[Extent]) -> bool:
    is_title = abs(row[0].centre - (columns[0][0] + columns[-1][1]) / 2) < 1.5 * row[0].size
    is_over = row[0].left > columns[0][1] and row[0].centre > columns[1][0]
    return _is_near(row, below) and len(row) == 1 and is_over and not is_title


def _column_of(cell: Span, columns: list[Extent]) -> int:
    if cell.left < columns[0][1]:
        return 0
    overlaps = [min(cell.right, right) - max(cell.left, left) for left, right in columns]
    return overlaps.index(max(overlaps))


def _table(rows: list[Row], columns: list[Extent], rules: list[Rule]) -> Table:
    depth = _header_depth(rows, columns)
    names: list[list[str]] = [[] for _ in columns]
    for row in rows[:depth]:
        shares = _equal_shares(row, columns)
        for index, cell in enumerate(row):
            under = _columns_under(cell, row, columns, rules)
            for column in shares.get(index, under):
                names[column].append(cell.text.strip())
    body: list[list[str]] = []
    for index, row in enumerate(rows[depth:], depth):
        texts = [""] * len(columns)
        for cell in row:
            column = _column_of(cell, columns)
            texts[column] = f"{texts[column]} {_LEADER.sub(' ', cell.text)}".strip()
        if body and _is_wrapped(body[-1], texts, row[0].baseline - rows[index - 1][0].baseline < 1.5 * row[0].size):
            texts = [f"{above} {text}".strip() for above, text in zip(body.pop(), texts, strict=True)]
        body.append(texts)
    return Table(tuple(map(" ".join, names)) if depth else (), tuple(map(tuple, body)))


def _is_wrapped(above: list[str], texts: list[str], is_close: bool) -> bool:
    """Whether a row only carries on the cells of the one above."""
    if any(is_amount(text) and over for over, text in zip(above, texts, strict=True)):
        return False
    if not texts[0]:
        return is_close
    return texts[0][0].islower() and not (any(above[1:]) and any(texts[1:]))


def _header_depth(rows: list[Row], columns: list[Extent]) -> int:
    first_values = next((index for index, row in enumerate(rows) if _has_amount(row)), None)
    if first_values is None:
        return next((index for index, row in enumerate(rows) if not is_bold(row)), 0)
    # Labels such as "Current assets:" between the names and the first values belong to the body.
    names = [index for index, row in enumerate(rows[:first_values]) if len(row) > 1 or row[0].left > columns[1][0]]
    return names[-1] + 1 if names and names[-1] < _DEEPEST_HEADER else 0


def _equal_shares(row: Row, columns: list[Extent]) -> dict[int, list[int]]:
    """The columns of each name, if the names are centred over equal groups of them, as periods are."""
    names = {index: cell for index, cell in enumerate(row) if cell.left > columns[0][1]}
    size, rest = divmod(len(columns) - 1, len(names) or len(columns))
    if rest or size < 2 or (len(names) == 1 and " " not in row[-1].text.strip()):
        return {}
    shares = {}
    for first, (index, cell) in zip(range(1, len(columns), size), names.items(), strict=True):
        left = columns[first][0]
        right = columns[first + size - 1][1]
        if abs(cell.centre - (left + right) / 2) > 0.15 * (right - left):
            return {}
        shares[index] = list(range(first, first + size))
    return shares


def _columns_under(cell: Span, row: Row, columns: list[Extent], rules: list[Rule]) -> list[int]:
    """The columns that a name stands for: those that it, or a rule that underlines it alone, lies over."""
    left = cell.left
    right = cell.right
    first = bisect(rules, cell.baseline, key=lambda rule: rule.position)
    last = bisect(rules, cell.baseline + cell.size, key=lambda rule: rule.position)
    for rule in rules[first:last]:
        if [other for other in row if rule.start < other.centre < rule.end] == [cell]:
            left = min(left, rule.start)
            right = max(right, rule.end)
    under = [index for index, (start, end) in enumerate(columns) if index and left < (start + end) / 2 < right]
    return under if len(under) > 1 and cell.left > columns[0][1] else [_column_of(cell, columns)]
