"""Would more labels help? A linear model is fitted to a quarter, a half and all of them.

It stands in for the served model, which would cost far more to train again. The served model's
prior is added to each fit: without it, the curve would start far lower and promise too much.
"""

from typing import Any

import numpy as np

from snasa_core.fitting.prior.members import joined
from snasa_core.models.inputs import TrainingData
from snasa_core.models.linear import fits_on
from snasa_core.models.prior import PENALTY, Prior, usual_own_weight
from snasa_core.stats import metrics
from snasa_core.stats.calibration import centred, fit_mixture, fit_temperature, logits_of, softmax
from snasa_core.text.words import Words

SHARES = (0.25, 0.5, 1)
FEWEST_LABELS = 40
MOST_LABELS = 20_000  # With more, the fits would add noticeably to a run.
_STANDARD_ERRORS = 1.645  # for a one-sided test at 5%


def learning_curve(data: TrainingData, prior: Prior | None) -> list[dict[str, Any]]:
    """A row for each of SHARES, with held-out scores, and how they differ from the first row's."""
    truth = data.truth
    if not FEWEST_LABELS <= data.own.sum() <= MOST_LABELS or len(set(truth)) < 2:
        return []
    folds = [mask for mask in data.held_out if mask.any()]
    known = _prior_logits(prior, data.words.take(data.held_out_rows))
    masks = [_subset(data, fold, share) for share in SHARES for fold in folds]
    fits = zip(masks, fits_on(data, masks), strict=True)
    classes = len(data.classes)
    cross_validated = not data.dev[data.held_out_rows].all()

    points = []
    for _ in SHARES:
        sizes = []
        own = []
        for fold in folds:
            mask, probabilities = next(fits)
            sizes.append(mask.sum())
            own.append(probabilities[fold])
        labels = round(float(np.mean(sizes)))
        points.append((labels, _joined(truth, np.concatenate(own), known, labels)))

    _, first = points[0]
    rows = []
    for labels, probabilities in points:
        guesses = probabilities.argmax(axis=1)
        scores = metrics.scores(metrics.confusion(truth, guesses, classes))
        row = {"labels": labels, "n": len(truth), "macro_f1": float(scores["macro_f1"])}
        if probabilities is not first:
            before = first.argmax(axis=1)
            row |= metrics.paired_difference(truth, guesses, before, classes, cross_validated)
            row["improved"] = _has_lower_loss(truth, probabilities, first)
        rows.append(row)
    return rows


def _subset(data: TrainingData, fold: np.ndarray, share: float) -> np.ndarray:
    """A mask of this share of each class's rows outside the fold. A larger share only adds rows."""
    # Each fold has an order of its own, so that the curve does not rest on a single draw.
    order = np.random.default_rng(fold.argmax()).permutation(np.flatnonzero(data.own & ~fold))
    mask = np.zeros_like(fold)
    for label in range(len(data.classes)):
        rows = order[data.labels[order] == label]
        mask[rows[: int(np.ceil(share * len(rows)))]] = True
    return mask


def _prior_logits(prior: Prior | None, texts: Words) -> np.ndarray | None:
    """A transformer is left out, because it would have to read every text again."""
    members = [one for one in prior.members if one.kind != "encoder"] if prior else []
    return joined(members, texts) if members else None


def _joined(
    truth: np.ndarray, own: np.ndarray, known: np.ndarray | None, labels: int
) -> np.ndarray:
    """The probabilities of a fit to so many labels, weighed against the prior as in training."""
    logits = centred(logits_of(own))
    if known is None:
        temperature = fit_temperature(truth, own, metrics.balancing_weights(truth))
        return softmax(logits / temperature)
    both = np.stack([logits / max(logits.std(), 1e-6), known], axis=2)
    weights, bias = fit_mixture(truth, both, np.array([usual_own_weight(labels), 1]), PENALTY)
    return softmax(both @ weights + bias)


def _has_lower_loss(truth: np.ndarray, after: np.ndarray, before: np.ndarray) -> bool:
    """Whether the log loss fell measurably. It shows a gain on far fewer rows than macro-F1."""
    rows = np.arange(len(truth))
    gains = logits_of(after[rows, truth]) - logits_of(before[rows, truth])
    gains *= metrics.balancing_weights(truth)
    return bool(gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
