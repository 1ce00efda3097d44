"""Charts as SVG, which reads as well on a dark page as on a light one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from snasa_core.readers.labels import ordered
from snasa_core.reports.pages import render

WIDTH, HEIGHT = 460, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 36, 10, 26
_COLOURS = {
    "very_negative": "#c0392b",
    "negative": "#e07b39",
    "neutral": "#8a8f98",
    "positive": "#2f9e8f",
    "very_positive": "#1d8348",
}
_OTHER_COLOURS = ("#3b76d9", "#d9913b", "#9a5fc9", "#2f9e8f", "#c94f84", "#8a8f98")


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    dashed: Sequence[float] = ()  # other values of y, to compare with


def epoch_charts(history: list[dict[str, Any]]) -> dict[str, str]:
    """The paper's Figure 3, as SVG by title."""
    epochs = [row["epoch"] for row in history]
    ticks = {epoch: str(epoch) for epoch in epochs[:: -(-len(epochs) // 10)]}
    chosen = next(row["epoch"] for row in history if row["chosen"])
    shown = {
        "Training loss by epoch": {"loss": "loss"},
        "Accuracy by epoch": {
            "accuracy": "held-out accuracy",
            "macro_f1": "held-out macro-F1",
            "pair_accuracy": "training pairs",
        },
    }
    return {
        title: _chart(
            title,
            [
                Line(name, epochs, [row[key] for row in history])
                for key, name in names.items()
                if history[0][key] is not None
            ],
            ticks,
            mark=chosen,
        )
        for title, names in shown.items()
    }


def trend_chart(trend: list[dict[str, Any]]) -> str:
    rows = [row for row in trend if row["share"] is not None]
    lines = []
    for name in dict.fromkeys(row["class"] for row in rows):
        own = [row for row in rows if row["class"] == name]
        share, low, high = ([row[key] for row in own] for key in ("share", "low", "high"))
        raw_shares = [row["raw_count"] / row["n"] for row in own]
        days = [row["period"].toordinal() for row in own]
        lines.append(Line(name, days, share, low, high, dashed=raw_shares))
    ticks = {row["period"].toordinal(): str(row["period"]) for row in rows[:1] + rows[-1:]}
    return _chart("Share of each class over time", lines, ticks) if rows else ""


def reliability_chart(bins: list[dict[str, Any]]) -> str:
    columns = "confidence", "accuracy", "accuracy_low", "accuracy_high"
    measured = Line("accuracy", *([row[name] for row in bins] for name in columns))
    ticks = {x: f"{x:g}" for x in (0, 0.25, 0.5, 0.75, 1)}
    return _chart("Accuracy against confidence", [measured, Line("ideal", (0, 1), (0, 1))], ticks)


def space_chart(points: list[dict[str, Any]]) -> str:
    """A colour for each class, and a shape for each language."""
    colours = {name: _colour(name, i) for i, name in enumerate(ordered(p["label"] for p in points))}
    shapes = {name: i for i, name in enumerate(dict.fromkeys(p["language"] for p in points))}
    height = WIDTH * 3 // 4
    return render(
        "space.svg",
        width=WIDTH,
        height=height,
        points=[
            (
                shapes[p["language"]],
                round(10 + (WIDTH - 20) * p["x"]),
                round(10 + (height - 20) * p["y"]),
                colours[p["label"]],
            )
            for p in points
        ],
        legend=[(name, 0, colour) for name, colour in colours.items()]
        + [(name, shape, _COLOURS["neutral"]) for name, shape in shapes.items()],
    )


def _colour(name: str, number: int) -> str:
    return _COLOURS.get(name, _OTHER_COLOURS[number % len(_OTHER_COLOURS)])


def _chart(title: str, lines: list[Line], ticks: dict[Any, str], mark: int | None = None) -> str:
    first, last = min(min(line.x) for line in lines), max(max(line.x) for line in lines)
    top = max(1, math.ceil(max(max(line.y) for line in lines)))

    def x_at(x: float) -> float:
        return round(_LEFT + (WIDTH - _LEFT - _RIGHT) * (x - first) / (last - first or 1), 1)

    def y_at(y: float) -> float:
        return round(HEIGHT - _BOTTOM - (HEIGHT - _TOP - _BOTTOM) * y / top, 1)

    def points(xs: Sequence[float], ys: Sequence[float]) -> list[tuple[float, float]]:
        return [(x_at(x), y_at(y)) for x, y in zip(xs, ys, strict=False)]

    return render(
        "chart.svg",
        title=title,
        size=(WIDTH, HEIGHT),
        edges=(x_at(first), WIDTH - _RIGHT, y_at(top), y_at(0)),
        x_ticks=[(x_at(x), text) for x, text in ticks.items()],
        y_ticks=[(y_at(top * i / 4), f"{top * i / 4:g}") for i in range(5)],
        mark=None if mark is None else x_at(mark),
        lines=[
            {
                "name": line.name,
                "colour": _colour(line.name, i),
                "points": points(line.x, line.y),
                "dashed": points(line.x, line.dashed),
                "band": points(line.x, line.low) + points(line.x, line.high)[::-1],
            }
            for i, line in enumerate(lines)
        ],
    )
