"""Charts, which DOCX, PPTX, XLSX and HWPX files all store in the same way."""

from openpyxl.styles.numbers import is_date_format
from openpyxl.utils.datetime import from_excel

from churim.documents.blocks import Block, Paragraph, Table
from churim.documents.number_formats import cell_value, format_numbers
from churim.documents.office import Package, Xml


def format_charts(parts: Package, part: str) -> None:
    """Rewrites the numbers in some charts as their format shows them, so that 0.275 is 27.5% and 46082 a date.

    Args:
        parts: The file.
        part: The name of the document or slide that holds the charts.
    """
    for name in parts.related(part, "chart").values():
        _format_values(parts.tree(name))


def chart_title(chart: Xml) -> str:
    """Returns the titles of a chart and of its axes.

    Args:
        chart: The root of its part.
    """
    return " ".join("".join(title.itertext("{*}t")) for title in chart.iter("{*}title"))


def chart_blocks(chart: Xml) -> list[Block]:
    """Returns a chart's data as a table under its titles, with a column for each series.

    Args:
        chart: The root of its part.
    """
    _format_values(chart)
    all_series = list(chart.iter("{*}ser"))
    if not all_series:
        return [Paragraph(chart_title(chart))]
    names = ["", *(" ".join(_points(series, "tx").values()) for series in all_series)]
    columns = [_points(all_series[0], "cat", "xVal"), *(_points(series, "val", "yVal") for series in all_series)]
    rows = [tuple(column.get(place, "") for column in columns) for place in sorted(set().union(*columns))]
    return [Table(tuple(names), tuple(rows), chart_title(chart))]


def _points(series: Xml, *tags: str) -> dict[int, str]:
    """A series' names, categories or values by their place. A blank one is not stored."""
    values = [value for tag in tags for value in series.iterfind(f"{{*}}{tag}//{{*}}v")]
    points: dict[int, str] = {}
    for place, value in enumerate(values):
        points.setdefault(int(value.getparent().get("idx", place)), value.text or "")
    return points


def _format_values(chart: Xml) -> None:
    values = {}
    for code in chart.iter("{*}formatCode"):
        for element in code.getparent().iter("{*}v"):
            pattern = element.getparent().get("formatCode", code.text)
            try:
                number = float(element.text or "")
                values[element] = cell_value(from_excel(number) if is_date_format(pattern) else number, pattern)
            except (ValueError, OverflowError):  # such as #N/A, which stays as it is
                continue
    texts = format_numbers(value for value in values.values() if isinstance(value, tuple))
    for element, value in values.items():
        element.text = texts[value] if isinstance(value, tuple) else str(value)
