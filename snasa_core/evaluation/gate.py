"""The rule that decides whether a candidate may replace the model being served.

Both are scored on the same rows. The candidate is refused if its log loss or macro-F1 is worse by
more than a margin for noise, or if it has lost a class.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from snasa_core.stats.metrics import balancing_weights, confusion, log_loss, scores

_KNOWS_A_CLASS = 3  # A model knows a class if it labels at least this many of its rows correctly.


@dataclass(frozen=True)
class Scores:
    """One version's results on the rows that two are compared on."""

    log_loss: float  # The classes are weighed equally.
    macro_f1: float
    accuracy: float
    right: dict[str, int]  # This counts the correct rows of each class that the version has.
    effective_rows: float  # It is below the row count when a rare class carries much weight.

    @classmethod
    def of(cls, labels: list[str], balanced: np.ndarray, classes: list[str]) -> Self:
        """Score class-balanced probabilities, so that a change in the mix of classes is no loss."""
        # A class that the version lacks gets a probability of 0.
        all_classes = list(dict.fromkeys([*classes, *labels]))
        truth = np.array([all_classes.index(label) for label in labels])
        balanced = np.pad(balanced, ((0, 0), (0, len(all_classes) - len(classes))))
        matrix = confusion(truth, balanced.argmax(axis=1), len(all_classes))
        measured = scores(matrix)
        weights = balancing_weights(truth)
        return cls(
            log_loss=log_loss(truth, balanced, weights),
            macro_f1=float(measured["macro_f1"]),
            accuracy=float(measured["accuracy"]),
            right={name: int(matrix[i, i]) for i, name in enumerate(classes)},
            effective_rows=float(weights.sum() ** 2 / (weights**2).sum()),
        )


def loss_margin(rows: float) -> float:
    """The margins shrink as the rows grow, as does the noise between equal models."""
    return 0.015 + 0.5 / rows**0.5


def f1_margin(rows: float) -> float:
    return 0.005 + 0.8 / rows**0.5


def objections(candidate: Scores, rival: Scores, name: str) -> list[str]:
    """Why the candidate is worse than the rival of this name; empty if it is not."""
    found = []
    margin = loss_margin(candidate.effective_rows)
    if candidate.log_loss > rival.log_loss + margin:
        found.append(
            f"its log loss is {candidate.log_loss:.3f}, against {rival.log_loss:.3f} for "
            f"{name} (margin {margin:.3f})"
        )
    margin = f1_margin(candidate.effective_rows)
    if candidate.macro_f1 < rival.macro_f1 - margin:
        found.append(
            f"its macro-F1 is {100 * candidate.macro_f1:.1f}, against {100 * rival.macro_f1:.1f} "
            f"for {name} (margin {100 * margin:.1f})"
        )
    for label, right in rival.right.items():
        missing = label not in candidate.right
        forgotten = right >= _KNOWS_A_CLASS and candidate.right.get(label) == 0
        if missing or forgotten:
            found.append(f"it has lost the class {label}, which {name} has")
    return found
