"""A grid search over a baseline's hyper-parameters, judged by log loss on held-out rows."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Fitted
from snasa_core.stats.calibration import balanced_log_loss
from snasa_core.stats.metrics import scores

Point = dict[str, Any]  # It holds a value for each hyper-parameter.
Candidates = Iterator[tuple[Point, Fitted]]
log = logging.getLogger(__name__)


def as_count(value: float) -> int:
    """A grid's values are all floats, even those that count layers, units or rows."""
    return max(round(value), 1)


def search(data: TrainingData, fit: Callable[[TrainingData], Candidates]) -> Fitted:
    """The best of all that `fit` gives, with and without the labels of any helper corpora."""
    tried: list[Point] = []
    for helped, rows in data.with_and_without_helpers().items():
        for point, fitted in fit(rows):
            loss = balanced_log_loss(rows.truth, fitted.held_out)
            macro_f1 = float(scores(rows.confusion(fitted.held_out))["macro_f1"])
            # Only the best fit is kept, since each may take much memory.
            if all(loss < earlier["log_loss"] for earlier in tried):
                best = fitted
                chosen = len(tried)
            tried.append(point | {"helpers": helped, "log_loss": loss, "macro_f1": macro_f1})
            log.info("Tried %s: held-out macro-F1 %.1f", point, 100 * macro_f1)
    return replace(best, tried=[row | {"chosen": i == chosen} for i, row in enumerate(tried)])
