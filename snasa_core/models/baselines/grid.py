"""Choosing among a baseline's hyper-parameters, on held-out rows."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Fitted
from snasa_core.stats.calibration import merit
from snasa_core.stats.metrics import scores

Point = dict[str, Any]
log = logging.getLogger(__name__)


def search(
    data: TrainingData, fit: Callable[[TrainingData], Iterable[tuple[Point, Fitted]]]
) -> Fitted:
    """The best of all that `fit` gives, with and without the labels of any helper corpora."""
    tried: list[Point] = []
    for helped, rows in data.with_and_without_helpers().items():
        for point, fitted in fit(rows):
            matrix = rows.confusion(fitted.held_out)
            loss, f1 = merit(rows.truth, fitted.held_out), float(scores(matrix)["macro_f1"])
            if all(loss < other["log_loss"] for other in tried):
                best, chosen = fitted, len(tried)
            tried.append(point | {"helpers": helped, "log_loss": loss, "macro_f1": f1})
            log.info("Tried %s: held-out macro-F1 %.3f", point, f1)
    return replace(best, tried=[row | {"chosen": i == chosen} for i, row in enumerate(tried)])
