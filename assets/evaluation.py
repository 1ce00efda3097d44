"""The scores of the promoted version."""

from typing import Any

import dagster as dg

from assets.base import Stored, View
from assets.metadata import figures, records
from assets.training import epoch_metadata
from snasa_core.stages.publish.results import guessing_warnings, scores_of


def model_beats_guessing(stored: Stored) -> str | None:
    """On each target corpus, macro-F1 is measurably above that of random labels."""
    return "\n".join(guessing_warnings(scores_of(stored.project.lake, stored.manifest))) or None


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
        f"Model {stored.step.name} is not measurably better than the majority class, by macro-F1, "
        f"on {', '.join(weak)}. Check the labels, or add more."
    )


def _headline(stored: Stored) -> dict[str, Any]:
    """The model's scores, and how they were measured. Of several corpora, each has its own."""
    scores = scores_of(stored.project.lake, stored.manifest)
    own = [row for row in scores if row["system"] == "model"]
    shown = ("accuracy", "macro_f1", "weighted_f1", "method", "n", "beats_guessing")
    if len(own) == 1:
        return {name: own[0][name] for name in (*shown, "corpus")}
    return {f"{name} on {row['corpus']}": row[name] for row in own for name in shown}


def _metadata(stored: Stored) -> dict[str, Any]:
    confusion: dict[tuple[str, str], dict[str, Any]] = {}
    for cell in stored.read("confusion").to_pylist():
        row = {"corpus": cell["corpus"], "true class": cell["label"]}
        confusion.setdefault((cell["corpus"], cell["label"]), row)[f"as {cell['predicted']}"] = (
            cell["n"]
        )
    return (
        _headline(stored)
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
        "majority class): scores with 95% intervals. `method` says whether they are of test rows "
        "or from cross-validation.",
        "scores",
        _metadata,
        warnings=[model_beats_guessing, model_beats_the_majority_class],
    )
}
