"""Plots as inline SVG, so that a page needs no script or outside host to show them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

_WIDTH, _HEIGHT = 460, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 446, 12, 256


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: Sequence[float]
    logarithmic: bool = False

    def share(self, value: float) -> float:
        low, here, high = (math.log(v) if self.logarithmic else v for v in (self.ticks[0], value, self.ticks[-1]))
        return min(max((here - low) / (high - low), 0), 1)


class Plot:
    def __init__(self, title: str, x: Axis, y: Axis) -> None:
        self._title, self._x, self._y = title, x, y
        self._parts: list[Markup] = []
        for tick in x.ticks:
            self.line([(tick, y.ticks[0]), (tick, y.ticks[-1])], "grid")
            self._text(self._at(tick, y.ticks[0])[0], _BOTTOM + 16, f"{tick:g}")
        for tick in y.ticks:
            self.line([(x.ticks[0], tick), (x.ticks[-1], tick)], "grid")
            self._text(_LEFT - 6, self._at(x.ticks[0], tick)[1] + 4, f"{tick:g}", "end")
        self._text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, x.label)
        label = Markup('<text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>')
        self._parts.append(label.format((_TOP + _BOTTOM) / 2, y.label))

    def line(self, points: Sequence[tuple[float, float]], style: str) -> None:
        path = " ".join("{:.1f},{:.1f}".format(*self._at(*point)) for point in points)
        self._parts.append(Markup('<polyline class="{}" points="{}"/>').format(style, path))

    def dot(self, x: float, y: float, style: str, note: str, radius: float = 4) -> None:
        circle = Markup('<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{:.1f}"><title>{}</title></circle>')
        self._parts.append(circle.format(style, *self._at(x, y), radius, note))

    def label(self, x: float, y: float, text: str) -> None:
        across, down = self._at(x, y)
        side = -1 if across > _RIGHT - 110 else 1
        self._text(across + 9 * side, down + 4, text, "start" if side > 0 else "end")

    def svg(self) -> Markup:
        frame = Markup(
            '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>'
        )
        return frame.format(_WIDTH, _HEIGHT, self._title, Markup("").join(self._parts))

    def _at(self, x: float, y: float) -> tuple[float, float]:
        return _LEFT + self._x.share(x) * (_RIGHT - _LEFT), _BOTTOM - self._y.share(y) * (_BOTTOM - _TOP)

    def _text(self, x: float, y: float, text: str, anchor: str = "middle") -> None:
        self._parts.append(Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>').format(x, y, anchor, text))


def linear_axis(label: str, low: float, high: float) -> Axis:
    rough = (high - low or abs(high) or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough)
    first = math.floor(low / step)
    return Axis(label, [round(n * step, 9) for n in range(first, max(math.ceil(high / step), first + 1) + 1)])


def log_axis(label: str, low: float, high: float) -> Axis:
    steps = [size * 10.0**power for power in range(-1, 7) for size in (1, 2, 5)]
    first = max((place for place, step in enumerate(steps) if step <= low), default=0)
    last = next(place for place, step in enumerate(steps) if step >= high and place > first)
    return Axis(label, steps[first : last + 1], logarithmic=True)


def rank_movement(questions: Sequence[Mapping[str, Any]]) -> Markup:
    moves = Counter((q["first_rank"], q["final_rank"]) for q in questions if q["in_pool"] and q["final_rank"])
    deepest = max([5, *(rank for move in moves for rank in move)])
    axes = log_axis("rank of the answer before reranking", 1, deepest), log_axis("rank after", 1, deepest)
    plot, edge = Plot("Rank movement", *axes), axes[0].ticks[-1]
    plot.line([(1, 1), (edge, edge)], "guide")
    for (first, final), count in moves.items():
        style = "good" if final < first else "bad" if final > first else "plain"
        plot.dot(first, final, style, f"{first} → {final}: {count} questions", min(2.5 + count**0.5, 11))
    return plot.svg()


def latency(milliseconds: Sequence[float]) -> Markup:
    ordered = sorted(milliseconds)
    plot = Plot(
        "Added time", linear_axis("added time, ms", 0, ordered[-1]), linear_axis("questions within it, %", 0, 100)
    )
    plot.line([(ms, 100 * (place + up) / len(ordered)) for place, ms in enumerate(ordered) for up in (0, 1)], "curve")
    return plot.svg()


def quality_against_latency(sweep: Sequence[Mapping[str, Any]], chosen: Mapping[str, Any]) -> Markup:
    times, quality = [point["p95_ms"] for point in sweep], [point["nDCG@10"] for point in sweep]
    axes = log_axis("p95 latency, ms", min(times), max(times)), linear_axis("nDCG@10", min(quality), max(quality))
    plot = Plot("Quality against latency", *axes)
    for point in sweep:
        style = "plain" if not point["rerank"] else "accent" if point["effort"] == "auto" else "bad"
        plot.dot(point["p95_ms"], point["nDCG@10"], style, describe(point), 3)
    plot.dot(chosen["p95_ms"], chosen["nDCG@10"], "ring", describe(chosen), 8)
    return plot.svg()


def reliability(bins: Sequence[Mapping[str, float]]) -> Markup:
    plot = Plot("Reliability", linear_axis("predicted probability", 0, 1), linear_axis("share that was right", 0, 1))
    plot.line([(0, 0), (1, 1)], "guide")
    for own in bins:
        plot.dot(
            own["predicted"], own["observed"], "accent", f"{own['count']} hits", min(2.5 + own["count"] ** 0.5, 11)
        )
    return plot.svg()


def describe(point: Mapping[str, Any]) -> str:
    if not point["rerank"]:
        return f"no reranker, {point['merge']} merge"
    return f"pool {point['pool']}, {point['merge']} merge, prior {point['prior_weight']:g}, effort {point['effort']}"


def frontier(sweep: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The settings that nothing quicker matches."""
    kept: list[Mapping[str, Any]] = []
    for point in sorted(sweep, key=lambda point: (point["p95_ms"], -point["nDCG@10"])):
        if not kept or point["nDCG@10"] > kept[-1]["nDCG@10"]:
            kept.append(point)
    return kept
