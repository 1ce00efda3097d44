"""Fitted models."""

from typing import Any

from assets.base import Stored, View
from assets.metadata import chart, figures, records
from snasa_core.reports.charts import epoch_charts


def epoch_metadata(stored: Stored) -> dict[str, Any]:
    history = stored.read("history").to_pylist()
    return {title: chart(svg) for title, svg in epoch_charts(history).items()} if history else {}


def _metadata(stored: Stored) -> dict[str, Any]:
    grid = {"grid": records(tried)} if (tried := stored.facts["tried"]) else {}
    return figures(stored.facts) | epoch_metadata(stored) | grid


VIEWS = {
    "trained": View(
        "A candidate version of the model. Its table has one row per epoch.",
        "history",
        _metadata,
    ),
    "baseline": View(
        "The linear model that the report compares with, trained on the target's own rows.",
        None,
        lambda stored: figures(stored.facts),
    ),
}
