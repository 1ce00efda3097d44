"""Test scores of the promoted version."""

from typing import Any

import dagster as dg

from assets.base import Stored, View
from assets.metadata import figures, records
from assets.training import epoch_metadata


def model_beats_the_majority_class(stored: Stored) -> str | None:
    """On each target corpus, macro-F1 is measurably above that of always giving one class."""
    weak = [
        row["corpus"]
        for row in stored.read("scores").to_pylist()
        if row["system"] == "majority" and row["difference_low"] <= 0
    ]
    if not weak:
        return None
    return (
        f"Model {stored.step.name} is not measurably better than the majority class on "
        f"{', '.join(weak)}. Check the labels, or add more."
    )


def _metadata(stored: Stored) -> dict[str, Any]:
    scores = stored.read("scores").to_pylist()
    confusion: dict[tuple[str, str], dict[str, Any]] = {}
    for cell in stored.read("confusion").to_pylist():
        row = {"corpus": cell["corpus"], "true class": cell["label"]}
        confusion.setdefault((cell["corpus"], cell["label"]), row)[f"as {cell['predicted']}"] = (
            cell["n"]
        )
    return (
        {name: scores[0][name] for name in ("accuracy", "macro_f1", "weighted_f1")}
        | figures(stored.facts)
        | {
            "by class": records(stored.read("per_class")),
            "confusion matrix": records(list(confusion.values())),
            "input files": records(stored.read("inputs"), 1000),
            "config": dg.MetadataValue.json(stored.facts["config"]),
        }
        | epoch_metadata(stored)
    )


VIEWS = {
    "evaluation": View(
        "One row per target corpus and system (the promoted version, the linear baseline, the "
        "majority class): test scores with 95% intervals.",
        "scores",
        _metadata,
        warnings=[model_beats_the_majority_class],
    )
}
