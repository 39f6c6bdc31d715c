"""Tables whose cells are drawn."""

import re
from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from churim.documents.blocks import Table
from churim.documents.pdf.graphics import TOUCHING
from churim.documents.pdf.spans import Drawing, Row, Rule, Span, is_bold, is_figure, joined, phrases, rows_of
from churim.documents.pdf.wrapping import Joiner

_MOST_CELLS = 20_000  # on a page; more is graph paper
_LONGEST_NAME = 60  # characters, of a column
_SHORTEST_WRAPPED = 9  # characters
_LONG_ROW = 100  # points
_YEAR = re.compile(r"(19|20)\d\d\W*")

Place = tuple[int, int]  # row and column


@dataclass
class Grid:
    """A ruled table.

    Attributes:
        xs: The borders of its columns.
        ys: The borders of its rows.
        cells: For each place, the top left place of the cell that covers it.
        contents: The rows of text in each cell that has any.
    """

    xs: list[float]
    ys: list[float]
    cells: list[list[Place]]
    contents: dict[Place, list[Row]]

    def table(self, joiner: Joiner, above: "Grid | None", header_above: tuple[str, ...]) -> tuple[list[str], Table]:
        """Returns the captions that span its first rows, and the table below them.

        Args:
            joiner: The document's.
            above: The grid that ended the previous page, if this one opens its page.
            header_above: That grid's header.
        """
        texts = defaultdict(str, {cell: self._text(cell, joiner) for cell in self.contents})
        cells = [row for row in self.cells if any(texts[cell] for cell in row)]
        captions = []
        while len(cells) > 1 and len(set(cells[0])) == 1:
            captions.append(texts[cells.pop(0)[0]])
        depth = self._header_depth(cells, texts)
        columns = zip(*cells[:depth], strict=True)
        header = tuple(" ".join(filter(None, map(texts.__getitem__, dict.fromkeys(column)))) for column in columns)
        is_new = header == header_above or captions or (depth and self._is_bold(cells[0]))
        if above and self._lines_up_with(above) and not is_new:
            header = header_above
            depth = 0
        return captions, Table(header, tuple(tuple(texts[cell] for cell in row) for row in cells[depth:]))

    def _text(self, cell: Place, joiner: Joiner) -> str:
        lines = list(map(joined, self.contents[cell]))
        row, first = cell
        last = max(column for column, covering in enumerate(self.cells[row]) if covering == cell)
        padding = min(line.left for line in lines) - self.xs[first]
        margin = self.xs[last + 1] - min(padding, lines[0].size)
        # The lines of a narrow cell are mostly broken by hand, between words.
        were_full = [margin - line.right < line.size and len(line.text) > _SHORTEST_WRAPPED for line in lines]
        return joiner.join([line.text for line in lines], were_full)

    def _header_depth(self, cells: list[list[Place]], texts: dict[Place, str]) -> int:
        depth = 1
        # A name over several columns, beside one that is two rows high, has more names below it.
        while depth < len(cells) and len(set(cells[depth - 1])) < len(cells[0]) and set(cells[0]) & set(cells[depth]):
            depth += 1
        names = [texts[cell] for row in cells[:depth] for cell in row]
        has_values = any(len(name) > _LONGEST_NAME or is_amount(name) for name in names)
        is_label = [self._is_bold([cell]) for cell in dict.fromkeys(cells[0])]
        is_form = depth == 1 and is_label == [True, False] * (len(is_label) // 2)  # labels beside their values
        return 0 if depth == len(cells) or ((has_values or is_form) and not self._is_bold(cells[0])) else depth

    def _is_bold(self, cells: list[Place]) -> bool:
        return is_bold([row[0] for cell in cells for row in self.contents.get(cell, ())])

    def _lines_up_with(self, other: "Grid") -> bool:
        if len(self.xs) != len(other.xs):
            return False
        shifts = [x - other_x for x, other_x in zip(self.xs, other.xs, strict=True)]
        return max(shifts) - min(shifts) < 2 * TOUCHING


def is_amount(text: str) -> bool:
    """Whether the text is a figure other than a year, which may name a column.

    Args:
        text: A phrase or a cell.
    """
    return is_figure(text) and not _YEAR.fullmatch(text)


def take_grids(drawing: Drawing) -> tuple[list[Grid], list[Span]]:
    """Returns the ruled tables of a page, and the text outside them.

    Args:
        drawing: What the page shows.
    """
    grids = []
    spans = drawing.spans
    if len(drawing.horizontals) * len(drawing.verticals) > 50 * _MOST_CELLS:
        return [], spans
    # The lowest first, so that a table inside a frame keeps its text.
    for horizontals, verticals in sorted(_networks(drawing), key=lambda rules: _extent(rules[1])):
        xs = _borders(verticals, horizontals)
        ys = _borders(horizontals, verticals)
        if len(xs) < 3 or len(ys) < 2 or len(xs) * len(ys) > _MOST_CELLS:
            continue
        cells = _cells(xs, ys, horizontals, verticals)
        inside = defaultdict(list)
        outside = []
        for span in spans:
            row = bisect(ys, span.baseline - 0.3 * span.size) - 1
            column = bisect(xs, span.centre) - 1
            if 0 <= row < len(ys) - 1 and 0 <= column < len(xs) - 1:
                inside[cells[row][column]].append(span)
            else:
                outside.append(span)
        contents = {cell: rows_of(phrases(members)) for cell, members in inside.items()}
        if _is_table(contents):
            grids.append(_without_spacers(Grid(xs, ys, cells, contents)))
            spans = outside
    return grids, spans


def _extent(rules: list[Rule]) -> float:
    return max(rule.end for rule in rules) - min(rule.start for rule in rules)


def _networks(drawing: Drawing) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """The sets of horizontal and vertical rules that touch one another."""
    horizontals = sorted(drawing.horizontals + _open_ends(drawing.verticals), key=lambda rule: rule.position)
    heights = [rule.position for rule in horizontals]
    networks: list[tuple[set[int], list[Rule]]] = []
    for vertical in drawing.verticals:
        level = range(bisect_left(heights, vertical.start - TOUCHING), bisect(heights, vertical.end + TOUCHING))
        crossed = {index for index in level if _reaches(horizontals[index], vertical.position)}
        if not crossed:
            continue
        verticals = [vertical]
        for network in [network for network in networks if not network[0].isdisjoint(crossed)]:
            networks.remove(network)
            crossed |= network[0]
            verticals += network[1]
        networks.append((crossed, verticals))
    for crossed, verticals in networks:
        if len(crossed) > 1:
            yield [horizontals[index] for index in crossed], verticals


def _open_ends(verticals: list[Rule]) -> list[Rule]:
    """The top and bottom of a row that is longer than its page, and so shows only its sides."""
    alike = defaultdict(list)
    for rule in verticals:
        if rule.end - rule.start > _LONG_ROW:
            alike[round(rule.start), round(rule.end)].append(rule.position)
    return [Rule(y, min(xs), max(xs)) for ends, xs in alike.items() if len(xs) > 2 for y in ends]


def _reaches(rule: Rule, place: float) -> bool:
    return rule.start - TOUCHING <= place <= rule.end + TOUCHING


def _borders(rules: list[Rule], crossing: list[Rule]) -> list[float]:
    """Where the rules lie. The ends of the crossing ones count too, since many tables are open at the sides."""
    ends = [min(rule.start for rule in crossing), max(rule.end for rule in crossing)]
    borders: list[float] = []
    for position in sorted([rule.position for rule in rules] + ends):
        if not borders or position - borders[-1] > 2 * TOUCHING:
            borders.append(position)
    return borders


def _walls(rules: list[Rule], borders: list[float], crossing: list[float]) -> set[tuple[int, int]]:
    """Each border's index, with the index of each row or column along which it is drawn."""
    middles = [(start + end) / 2 for start, end in pairwise(crossing)]
    return {
        (bisect(borders, rule.position) - 1, along)
        for rule in rules
        for along in range(bisect_left(middles, rule.start), bisect(middles, rule.end))
    }


def _cells(xs: list[float], ys: list[float], horizontals: list[Rule], verticals: list[Rule]) -> list[list[Place]]:
    tops = _walls(horizontals, ys, xs)
    lefts = _walls(verticals, xs, ys)
    cells = [[(row, column) for column in range(len(xs) - 1)] for row in range(len(ys) - 1)]
    for row, column in product(range(len(ys) - 1), range(len(xs) - 1)):
        if column and (column, row) not in lefts:
            cells[row][column] = cells[row][column - 1]
        elif row and (row, column) not in tops:
            cells[row][column] = cells[row - 1][column]
    return cells


def _is_table(contents: dict[Place, list[Row]]) -> bool:
    if len({column for _, column in contents}) < 2:
        return False  # a frame
    if len({row for row, _ in contents}) == 1 and all(len(rows) == 1 for rows in contents.values()):
        return False  # a heading with its number in a box
    # Where rules only part groups of figures, their alignment says more.
    for rows in contents.values():
        amounts = [phrase for row in rows for phrase in row if is_amount(phrase.text)]
        if len(amounts) > 2 or any(sum(is_figure(phrase.text) for phrase in row) > 1 for row in rows):
            return False
    return True


def _without_spacers(grid: Grid) -> Grid:
    """Drops the columns in which no cell with text begins."""
    used = sorted({column for _, column in grid.contents})
    renumbered = {(row, column): (row, used.index(column)) for row, column in grid.contents}
    cells = [[renumbered.get(row[column], (-1, -1 - column)) for column in used] for row in grid.cells]
    contents = {renumbered[cell]: rows for cell, rows in grid.contents.items()}
    return Grid([*(grid.xs[column] for column in used), grid.xs[-1]], grid.ys, cells, contents)
