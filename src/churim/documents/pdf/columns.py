"""Reading order on a page that has columns."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby

from churim.documents.pdf.spans import Row, Span, is_figure

_NARROWEST = 10  # font sizes, of a line of running text
_DEEPEST_INDENT = 25  # points
_FEWEST_LINES = 3
_MOST_GUTTERS = 4  # that are tried


def flows(rows: list[Row], splits: int = 3) -> Iterator[list[Row]]:
    """Cuts a page into parts that are each read from top to bottom, and yields them in reading order.

    Args:
        rows: The page's rows, from the top.
        splits: How often a part may be cut again.
    """
    for gutter in _gutters(rows) if splits else ():
        parts: list[list[Row]] = [[]]
        for crosses, group in groupby(rows, partial(_crosses, gutter=gutter)):
            band = list(group)
            left = [[phrase for phrase in row if phrase.left < gutter] for row in band if row[0].left < gutter]
            right = [[phrase for phrase in row if phrase.left >= gutter] for row in band if row[-1].left >= gutter]
            if not crosses and _are_columns(list(chain(*left)), list(chain(*right)), gutter):
                parts += [left, right, []]
            else:
                parts[-1] += band
        if len(parts) > 1:
            for part in parts:
                yield from flows(part, splits - 1)
            return
    if rows:
        yield rows


def _is_prose(phrase: Span) -> bool:
    is_table = not phrase.text  # it holds the place of a ruled one
    return is_table or (phrase.right - phrase.left > _NARROWEST * phrase.size and phrase.text.count(" ") > 1)


def _gutters(rows: list[Row]) -> list[float]:
    """The places where several lines of running text begin, to the right of where others end."""
    prose = [phrase for row in rows for phrase in row if _is_prose(phrase)]
    first_end = min((phrase.right for phrase in prose), default=0)
    starts = Counter(round(phrase.left) for phrase in prose if phrase.left > first_end)
    gutters = set()
    for start, count in starts.most_common(_MOST_GUTTERS):
        if count > 1:
            end = max((phrase.right for phrase in prose if phrase.right < start), default=first_end)
            gutters.add(max((end + start) / 2, start - _DEEPEST_INDENT))
    return sorted(gutters)


def _crosses(row: Row, gutter: float) -> bool:
    for phrase in row:
        if phrase.right > gutter:
            # A figure to the right of the gutter belongs to the label on its left.
            is_value = (
                phrase is not row[0] and phrase.left > gutter + _DEEPEST_INDENT + phrase.size and is_figure(phrase.text)
            )
            return phrase.left < gutter or is_value
    return False


def _are_columns(left: list[Span], right: list[Span], gutter: float) -> bool:
    if not left or not right:
        return False
    start = min(phrase.left for phrase in left)
    left_width = gutter - start
    right_width = max(phrase.right for phrase in right) - gutter
    if left_width < 0.4 * right_width:  # terms and their definitions
        return False
    filling = [phrase for phrase in left if _is_prose(phrase) and phrase.right > start + 0.5 * left_width]
    following = [phrase for phrase in right if _is_prose(phrase)]
    # The cells of a table begin anew in every row, while the lines of a column carry on.
    carrying_on = [phrase for phrase in filling if phrase.text[:1].islower() or not phrase.text.isascii()]
    return bool(carrying_on) and _is_column(filling) and _is_column(following)


def _is_column(prose: list[Span]) -> bool:
    return len(prose) >= _FEWEST_LINES or any(not phrase.text for phrase in prose)
