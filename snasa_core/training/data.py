"""What a model is given to learn from. Test rows are never part of it."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from snasa_core.text.words import Words

SMALL_DEV = 500
FOLDS = 3


@dataclass(frozen=True)
class TrainingData:
    """Labelled train and dev rows. Every array has one entry per text of `words`."""

    classes: list[str]
    words: Words
    labels: np.ndarray  # positions in `classes`
    weights: np.ndarray
    dev: np.ndarray  # a mask
    helper: np.ndarray  # a mask: rows of a helper corpus, with the labels they came with
    given: np.ndarray  # a mask: the label came with the data
    groups: np.ndarray  # near-duplicates share a number, and stay in one fold
    seed: int
    # Only for kinds that need these stages. `pairs` refers to rows by position.
    morphs: dict[str, float] = field(default_factory=dict)
    trigrams_only: bool = False
    features: list[str] = field(default_factory=list)
    pairs: pa.Table | None = None

    def held_out(self) -> list[np.ndarray]:
        """Masks of the rows on which choices are made: dev first, then folds of train.

        A small dev set is too noisy to choose on, so cross-validation folds are added until there
        are SMALL_DEV rows in all. Each fold is scored by a model trained without it.
        """
        own = ~self.dev & ~self.helper & self.given
        groups, first = np.unique(self.groups[own], return_index=True)
        order = np.random.default_rng(self.seed).permutation(len(groups))
        groups = groups[
            order[np.argsort(self.labels[own][first][order], kind="stable")]
        ]  # by class
        masks = [self.dev]
        for fold in range(FOLDS):
            if sum(mask.sum() for mask in masks) < SMALL_DEV:
                masks.append(own & np.isin(self.groups, groups[fold::FOLDS]))
        return masks

    def balanced_weights(self, rows: np.ndarray) -> np.ndarray:
        """The weights of the masked rows, scaled so that every class weighs the same."""
        labels, weights = self.labels[rows], self.weights[rows]
        totals = np.bincount(labels, weights)
        return weights * weights.sum() / (np.count_nonzero(totals) * totals[labels])
