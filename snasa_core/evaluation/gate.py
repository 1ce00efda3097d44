"""Whether a candidate may replace the model being served."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from snasa_core.evaluation.metrics import confusion, log_loss, scores

_KNOWS_A_CLASS = 3  # dev rows of it labelled rightly


@dataclass(frozen=True)
class Standing:
    """One version's results on the rows that all are compared on."""

    log_loss: float
    macro_f1: float
    accuracy: float
    right: dict[str, int]  # for each class that it has

    @classmethod
    def of(cls, labels: list[str], probabilities: np.ndarray, classes: list[str]) -> Self:
        every = list(dict.fromkeys([*classes, *labels]))
        truth = np.array([every.index(label) for label in labels])
        probabilities = np.pad(probabilities, ((0, 0), (0, len(every) - len(classes))))
        matrix = confusion(truth, probabilities.argmax(axis=1), len(every))
        measured = scores(matrix)
        return cls(
            log_loss(truth, probabilities),
            float(measured["macro_f1"]),
            float(measured["accuracy"]),
            {name: int(matrix[i, i]) for i, name in enumerate(classes)},
        )


def margins(rows: int) -> tuple[float, float]:
    """For log loss and macro-F1. They shrink as dev grows, as does the noise between equals."""
    return 0.015 + 0.5 / rows**0.5, 0.005 + 0.8 / rows**0.5


def objections(candidate: Standing, others: dict[str, Standing], rows: int) -> list[str]:
    """Why the candidate is worse than one of `others`; empty if it may be promoted."""
    loss_margin, f1_margin = margins(rows)
    found = []
    for name, other in others.items():
        if candidate.log_loss > other.log_loss + loss_margin:
            found.append(
                f"its log loss is {candidate.log_loss:.3f}, against {other.log_loss:.3f} for "
                f"{name} (margin {loss_margin:.3f})"
            )
        if candidate.macro_f1 < other.macro_f1 - f1_margin:
            found.append(
                f"its macro-F1 is {candidate.macro_f1:.3f}, against {other.macro_f1:.3f} for "
                f"{name} (margin {f1_margin:.3f})"
            )
        for label, right in other.right.items():
            if label not in candidate.right or (
                right >= _KNOWS_A_CLASS and not candidate.right[label]
            ):
                found.append(f"it has lost the class {label}, which {name} has")
    return found
