"""Plots as inline SVG, so that a page needs no script or outside host to show them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from churim.report.tables import describe_trial

_WIDTH = 460
_HEIGHT = 300
# The edges of the area inside the axes.
_LEFT = 52
_RIGHT = 446
_TOP = 12
_BOTTOM = 256
_LABEL_WIDTH = 110
_ROUND_STEPS = (1, 2, 5)


@dataclass(frozen=True)
class Axis:
    """One axis of a plot.

    Attributes:
        label: What it measures.
        ticks: The marked values, rising. The first and the last are its ends.
        logarithmic: Whether equal ratios take equal room.
    """

    label: str
    ticks: Sequence[float]
    logarithmic: bool = False

    def position(self, value: float) -> float:
        """Returns how far along the axis a value lies, from 0 to 1.

        Args:
            value: One beyond an end is put at that end.
        """
        scale = math.log if self.logarithmic else float
        low = scale(self.ticks[0])
        high = scale(self.ticks[-1])
        return min(max((scale(value) - low) / (high - low), 0), 1)


class Plot:
    """A drawing on two axes. Its styles are the classes of `plot.css`."""

    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        """Draws the grid and names the axes.

        Args:
            title: What a screen reader calls the plot.
            x: The horizontal axis.
            y: The vertical axis.
        """
        self._title = title
        self._x = x
        self._y = y
        self._elements: list[Markup] = []
        for tick in x.ticks:
            self.line([(tick, y.ticks[0]), (tick, y.ticks[-1])], "grid")
            self._text(self._across(tick), _BOTTOM + 16, f"{tick:g}")
        for tick in y.ticks:
            self.line([(x.ticks[0], tick), (x.ticks[-1], tick)], "grid")
            self._text(_LEFT - 6, self._down(tick) + 4, f"{tick:g}", "end")
        self._text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, x.label)
        upright_text = Markup('<text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>')
        self._elements.append(upright_text.format((_TOP + _BOTTOM) / 2, y.label))

    def line(self, points: Sequence[tuple[float, float]], style: str) -> None:
        """Draws a line through some points.

        Args:
            points: Each point's x and y.
            style: Its CSS class.
        """
        path = " ".join(f"{self._across(x):.1f},{self._down(y):.1f}" for x, y in points)
        self._elements.append(Markup('<polyline class="{}" points="{}"/>').format(style, path))

    def dot(self, x: float, y: float, style: str, note: str, radius: float = 4) -> None:
        """Draws a dot.

        Args:
            x: Its value on the horizontal axis.
            y: Its value on the vertical axis.
            style: Its CSS class.
            note: Is shown when the pointer rests on it.
            radius: In pixels.
        """
        circle = Markup('<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{:.1f}"><title>{}</title></circle>')
        self._elements.append(circle.format(style, self._across(x), self._down(y), radius, note))

    def label(self, x: float, y: float, text: str) -> None:
        """Writes beside a point: to its right if there is room, and otherwise to its left.

        Args:
            x: The point's value on the horizontal axis.
            y: Its value on the vertical axis.
            text: What to write.
        """
        across = self._across(x)
        if across > _RIGHT - _LABEL_WIDTH:
            self._text(across - 9, self._down(y) + 4, text, "end")
        else:
            self._text(across + 9, self._down(y) + 4, text, "start")

    def svg(self) -> Markup:
        """Returns the drawing as an `<svg>` element."""
        frame = Markup(
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>'
        )
        return frame.format(_WIDTH, _HEIGHT, self._title, Markup("").join(self._elements))

    def _across(self, x: float) -> float:
        return _LEFT + self._x.position(x) * (_RIGHT - _LEFT)

    def _down(self, y: float) -> float:
        return _BOTTOM - self._y.position(y) * (_BOTTOM - _TOP)

    def _text(self, across: float, down: float, text: str, anchor: str = "middle") -> None:
        element = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>')
        self._elements.append(element.format(across, down, anchor, text))


def linear_axis(label: str, low: float, high: float) -> Axis:
    """Returns an axis with about five ticks at round values.

    Args:
        label: What it measures.
        low: The least value to show.
        high: The greatest.
    """
    rough_step = (high - low or abs(high) or 1) / 5
    unit = 10 ** math.floor(math.log10(rough_step))
    step = next(unit * size for size in (*_ROUND_STEPS, 10) if unit * size >= rough_step)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return Axis(label, [round(multiple * step, 9) for multiple in range(first, last + 1)])


def log_axis(label: str, low: float, high: float) -> Axis:
    """Returns a logarithmic axis with ticks at 1, 2, 5, 10 and so on.

    Args:
        label: What it measures.
        low: The least value to show.
        high: The greatest.
    """
    ticks = [size * 10.0**power for power in range(-1, 7) for size in _ROUND_STEPS]
    first = max((tick for tick in ticks if tick <= low), default=ticks[0])
    last = next(tick for tick in ticks if tick >= high and tick > first)
    return Axis(label, [tick for tick in ticks if first <= tick <= last], logarithmic=True)


def rank_movement(questions: Sequence[Mapping[str, Any]]) -> Markup:
    """Plots each answer's rank after reranking against its rank before.

    Args:
        questions: Each question's line of the export.
    """
    moves = Counter((row["first_rank"], row["final_rank"]) for row in questions if row["in_pool"] and row["final_rank"])
    deepest = max([5, *(rank for move in moves for rank in move)])
    x = log_axis("rank of the answer before reranking", 1, deepest)
    plot = Plot("Rank movement", x, log_axis("rank after", 1, deepest))
    plot.line([(1, 1), (x.ticks[-1], x.ticks[-1])], "guide")
    for (before, after), count in moves.items():
        style = "plain"
        if after != before:
            style = "good" if after < before else "bad"
        plot.dot(before, after, style, f"{before} → {after}: {count} questions", _radius(count))
    return plot.svg()


def latency(milliseconds: Sequence[float]) -> Markup:
    """Plots the share of the questions that were reranked within each time.

    Args:
        milliseconds: The time that reranking added to each question.
    """
    x = linear_axis("added time, ms", 0, max(milliseconds))
    plot = Plot("Added time", x, linear_axis("questions within it, %", 0, 100))
    percent_each = 100 / len(milliseconds)
    steps = []
    for quicker, ms in enumerate(sorted(milliseconds)):
        steps += [(ms, quicker * percent_each), (ms, (quicker + 1) * percent_each)]
    plot.line(steps, "curve")
    return plot.svg()


def quality_against_latency(trials: Sequence[Mapping[str, Any]], chosen: Mapping[str, Any]) -> Markup:
    """Plots a dot for each choice of settings that was tried.

    Args:
        trials: Each choice, with its quality and latency.
        chosen: The recommended one, which gets a ring.
    """
    times = [trial["p95_ms"] for trial in trials]
    qualities = [trial["nDCG@10"] for trial in trials]
    x = log_axis("p95 latency, ms", min(times), max(times))
    plot = Plot("Quality against latency", x, linear_axis("nDCG@10", min(qualities), max(qualities)))
    for trial in trials:
        style = "plain"
        if trial["rerank"]:
            style = "accent" if trial["effort"] == "auto" else "bad"
        plot.dot(trial["p95_ms"], trial["nDCG@10"], style, describe_trial(trial), 3)
    plot.dot(chosen["p95_ms"], chosen["nDCG@10"], "ring", describe_trial(chosen), 8)
    return plot.svg()


def reliability(bins: Sequence[Mapping[str, float]]) -> Markup:
    """Plots how often top hits were right against how often the calibration said that they would be.

    Args:
        bins: Each bin's `predicted` and `observed` share, and its `count`.
    """
    plot = Plot("Reliability", linear_axis("predicted probability", 0, 1), linear_axis("share that was right", 0, 1))
    plot.line([(0, 0), (1, 1)], "guide")
    for hits in bins:
        plot.dot(hits["predicted"], hits["observed"], "accent", f"{hits['count']} hits", _radius(hits["count"]))
    return plot.svg()


def _radius(count: float) -> float:
    return min(2.5 + math.sqrt(count), 11)
