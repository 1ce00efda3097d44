"""HTML pages and their charts. Every value is escaped, and a page needs no other file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

WIDTH, HEIGHT = 460, 230
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 36, 10, 26
_COLOURS = {
    "very_negative": "#a3281c",
    "negative": "#d95f3b",
    "neutral": "#8a8f98",
    "positive": "#2f9e8f",
    "very_positive": "#17695f",
}
_OTHER_COLOURS = ("#3b76d9", "#d9913b", "#9a5fc9", "#2f9e8f", "#c94f84", "#8a8f98")


@dataclass(frozen=True)
class Line:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] = ()
    high: Sequence[float] = ()


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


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
        series = ([row[key] for row in own] for key in ("share", "low", "high"))
        lines.append(Line(name, [row["period"].toordinal() for row in own], *series))
    ticks = {row["period"].toordinal(): str(row["period"]) for row in rows[:1] + rows[-1:]}
    return _chart("Share of each class over time", lines, ticks) if rows else ""


def _chart(title: str, lines: list[Line], ticks: dict[int, str], mark: int | None = None) -> str:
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
                "colour": _COLOURS.get(line.name, _OTHER_COLOURS[i % len(_OTHER_COLOURS)]),
                "points": points(line.x, line.y),
                "band": points(line.x, line.low) + points(line.x, line.high)[::-1],
            }
            for i, line in enumerate(lines)
        ],
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("snasa_core.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda x: "–" if x is None else f"{100 * x:.1f}"
    environment.filters["count"] = "{:,}".format
    environment.globals.update(epoch_charts=epoch_charts, trend_chart=trend_chart)
    return environment
