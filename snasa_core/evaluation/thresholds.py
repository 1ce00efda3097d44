"""The confidence above which a model's labels are right as often as a reader wants.

A threshold is chosen on held-out rows, and then tried on rows that had no part in the choice.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from snasa_core.stats.metrics import share_with_interval

TARGETS = (0.8, 0.9)
FEWEST_KEPT = 10
# The lowest threshold that just reaches a target does so by luck, and then misses it on new posts.
# So it must clear the target by this many standard errors.
MARGIN = 1.0
_CANDIDATES = np.arange(100) / 100
_PARTS = 5


@dataclass(frozen=True)
class Answers:
    """What a model said of some labelled rows."""

    keys: np.ndarray  # of the texts
    right: np.ndarray  # a mask
    confidence: np.ndarray

    def take(self, mask: np.ndarray) -> "Answers":
        return Answers(self.keys[mask], self.right[mask], self.confidence[mask])


def thresholds(held_out: Answers, scored: Answers) -> list[dict[str, Any]]:
    """A row for each of TARGETS. It has a `threshold` only if the held-out rows reach that one."""
    found = []
    for target in TARGETS:
        threshold = lowest_threshold(held_out, target)
        row = {"target": target, "threshold": threshold, "chosen_on": len(held_out.keys)}
        if threshold is not None:
            right = scored.right[_kept(held_out, scored, target, threshold)]
            cross_validated = bool(np.isin(scored.keys, held_out.keys).any())
            row |= {"coverage": (scored.confidence >= threshold).mean(), "n": len(right)}
            row |= share_with_interval("accuracy", right.sum(), len(right), cross_validated)
        found.append(row)
    return found


def lowest_threshold(answers: Answers, target: float) -> float | None:
    for threshold in _CANDIDATES:
        right = answers.right[answers.confidence >= threshold]
        if len(right) < FEWEST_KEPT:
            break
        standard_error = np.sqrt(target * (1 - target) / len(right))
        if right.mean() >= target + MARGIN * standard_error:
            return float(threshold)
    return None


def _kept(held_out: Answers, scored: Answers, target: float, threshold: float) -> np.ndarray:
    """A mask of the scored rows that are confident enough.

    With few labels, the held-out rows are scored too. Each fifth of them then faces a threshold
    that was chosen without it, so that no row reports on a choice that it helped to make.
    """
    kept = scored.confidence >= threshold
    took_part = np.isin(scored.keys, held_out.keys)
    for part in np.unique(scored.keys[took_part] % _PARTS):
        rows = took_part & (scored.keys % _PARTS == part)
        fair = lowest_threshold(held_out.take(held_out.keys % _PARTS != part), target)
        kept[rows] = False if fair is None else scored.confidence[rows] >= fair
    return kept
