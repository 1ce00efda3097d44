"""Scores of several systems on the same labelled rows."""

from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.models.model import Model
from snasa_core.models.protocol import Matcher
from snasa_core.stats import metrics

type Records = dict[str, list[dict[str, Any]]]  # by table


def measure(
    labels: pa.ChunkedArray, guesses: dict[str, pa.Array], classes: list[str], folded: bool
) -> Records:
    """The tables `scores`, `per_class` and `confusion`, from each system's guesses.

    The system "model" is compared with the others. `folded` says that rows are from folds.
    """
    truth = metrics.positions(labels, classes)
    given = {system: metrics.positions(found, classes) for system, found in guesses.items()}
    matrices = {s: metrics.confusion(truth, found, len(classes)) for s, found in given.items()}
    scores = []
    for system, matrix in matrices.items():
        row: dict[str, Any] = {"system": system}
        row |= metrics.scores_with_intervals(
            matrix, cross_validated=folded, constant=system == "majority"
        )
        if system != "model":
            row |= metrics.paired_difference(
                truth, given["model"], given[system], len(classes), cross_validated=folded
            )
        scores.append(row)
    matrix = matrices["model"]
    each = metrics.per_class(matrix)
    return {
        "scores": scores,
        "per_class": [
            {"label": label, "n": matrix[i].sum()} | {name: each[name][i] for name in each}
            for i, label in enumerate(classes)
        ],
        "confusion": [
            {"label": classes[i], "predicted": classes[j], "n": count}
            for (i, j), count in np.ndenumerate(matrix)
        ],
    }


def pair_accuracy(model: Model, rows: pa.Table) -> float | None:
    """Each test text with each reference sentence; same and different pairs count equally."""
    if not isinstance(model.classifier, Matcher) or not len(rows):
        return None
    batches = model.in_batches(rows["text"], model.classifier.matches)
    matches = np.concatenate([found for found, _ in batches])
    same = metrics.positions(rows["label"], list(model.classes_))[:, None] == batches[0][1]
    return float((matches[same].mean() + (~matches[~same]).mean()) / 2) if same.any() else None
