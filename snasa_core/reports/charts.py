"""The report's charts, from rows of plain values to SVG that suits a dark page and a light one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from snasa_core.readers.labels import ordered
from snasa_core.reports.pages import language_name, render

WIDTH = 460
HEIGHT = 230
_LEFT_MARGIN = 44
_RIGHT_MARGIN = 36
_TOP_MARGIN = 10
_BOTTOM_MARGIN = 26
_MOST_EPOCH_TICKS = 10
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
    """One series of a chart. `low` and `high` draw a band around it."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()


def epoch_charts(history: list[dict[str, Any]]) -> dict[str, str]:
    """Loss and accuracy by epoch, as in the SNASA paper's Figure 3. The keys are the titles."""
    epochs = _column(history, "epoch")
    stride = math.ceil(len(epochs) / _MOST_EPOCH_TICKS)
    ticks = {epoch: str(epoch) for epoch in epochs[::stride]}
    chosen = next(row["epoch"] for row in history if row["chosen"])
    shown = {
        "Training loss by epoch": {"loss": "loss"},
        "Accuracy by epoch": {
            "accuracy": "held-out accuracy",
            "macro_f1": "held-out macro-F1",
            "pair_accuracy": "training pairs",
        },
    }
    charts = {}
    for title, names in shown.items():
        measured = [key for key in names if history[0][key] is not None]
        lines = [Line(names[key], epochs, _column(history, key)) for key in measured]
        charts[title] = _chart(title, lines, ticks, mark=chosen, in_percent="loss" not in names)
    return charts


def reliability_chart(bins: list[dict[str, Any]]) -> str:
    measured = Line(
        "accuracy",
        x=_column(bins, "confidence"),
        y=_column(bins, "accuracy"),
        low=_column(bins, "accuracy_low"),
        high=_column(bins, "accuracy_high"),
    )
    ideal = Line("ideal", x=(0, 1), y=(0, 1))
    ticks = {x: f"{100 * x:g}" for x in (0, 0.25, 0.5, 0.75, 1)}
    return _chart("Accuracy against confidence", [measured, ideal], ticks)


def space_chart(points: list[dict[str, Any]]) -> str:
    """A scatter plot of texts, with a colour for each class and a shape for each language."""
    classes = ordered(_column(points, "label"))
    languages = dict.fromkeys(_column(points, "language"))
    colours = {name: class_colour(name, i) for i, name in enumerate(classes)}
    shapes = {name: i for i, name in enumerate(languages)}
    height = WIDTH * 3 // 4
    margin = 10
    marks = []
    for point in points:
        x = round(margin + (WIDTH - 2 * margin) * point["x"])
        y = round(margin + (height - 2 * margin) * point["y"])
        marks.append((shapes[point["language"]], x, y, colours[point["label"]]))
    legend = [(name, 0, colour) for name, colour in colours.items()]
    if len(shapes) > 1:
        legend += [
            (language_name(tag), shape, _COLOURS["neutral"]) for tag, shape in shapes.items()
        ]
    return render("space.html", width=WIDTH, height=height, points=marks, legend=legend)


def _column(rows: list[dict[str, Any]], key: str) -> list[Any]:
    return [row[key] for row in rows]


def class_colour(name: str, number: int) -> str:
    return _COLOURS.get(name, _OTHER_COLOURS[number % len(_OTHER_COLOURS)])


def _chart(
    title: str,
    lines: list[Line],
    ticks: dict[Any, str],
    mark: int | None = None,
    in_percent: bool = True,
) -> str:
    """A line chart. `ticks` labels the x axis, and `mark` is the x of a dashed vertical line."""
    first = min(min(line.x) for line in lines)
    last = max(max(line.x) for line in lines)
    top = max(1, math.ceil(max(max(line.y) for line in lines)))
    top_shown = 100 * top if in_percent else top

    def x_at(x: float) -> float:
        return round(
            _LEFT_MARGIN
            + (WIDTH - _LEFT_MARGIN - _RIGHT_MARGIN) * (x - first) / (last - first or 1),
            1,
        )

    def y_at(y: float) -> float:
        return round(HEIGHT - _BOTTOM_MARGIN - (HEIGHT - _TOP_MARGIN - _BOTTOM_MARGIN) * y / top, 1)

    def points(xs: Sequence[float], ys: Sequence[float]) -> list[tuple[float, float]]:
        return [(x_at(x), y_at(y)) for x, y in zip(xs, ys, strict=False)]

    return render(
        "chart.svg",
        title=title,
        size=(WIDTH, HEIGHT),
        edges=(x_at(first), WIDTH - _RIGHT_MARGIN, y_at(top), y_at(0)),
        x_ticks=[(x_at(x), text) for x, text in ticks.items()],
        y_ticks=[(y_at(top * i / 4), f"{top_shown * i / 4:g}") for i in range(5)],
        mark=None if mark is None else x_at(mark),
        lines=[
            {
                "name": line.name,
                "colour": class_colour(line.name, i),
                "points": points(line.x, line.y),
                "band": points(line.x, line.low) + points(line.x, line.high)[::-1],
            }
            for i, line in enumerate(lines)
        ],
    )
