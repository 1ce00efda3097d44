"""Scores, and 95% intervals that hold on few rows too."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

RESAMPLES = 2000
_TAIL = 0.025
# What a row of cross-validation is worth as evidence, beside a test row. It was scored by another
# model than the one that is served, and the models of the folds share their training rows.
_FOLD_ROW_WORTH = 2 / 3


def positions(labels: pa.Array | pa.ChunkedArray, classes: list[str]) -> np.ndarray:
    """Each label's position in `classes`, or -1."""
    found = pc.index_in(labels, pa.array(classes, pa.string())).fill_null(-1)
    return found.to_numpy().astype(np.int64)


def log_loss(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Floored, so that one confident mistake cannot outweigh a hundred rows."""
    each = -np.log(np.maximum(probabilities[np.arange(len(truth)), truth], 1e-4))
    return float(np.average(each, weights=weights))


def confusion(truth: np.ndarray, guesses: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row per true class and a column per predicted class."""
    return np.bincount(truth * classes + guesses, minlength=classes**2).reshape(classes, classes)


def per_class(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """`matrix` is (..., class, class), so that a stack of resamples is scored at once."""
    right = np.diagonal(matrix, axis1=-2, axis2=-1)
    support, predicted = matrix.sum(axis=-1), matrix.sum(axis=-2)
    return {
        "precision": _ratio(right, predicted),
        "recall": _ratio(right, support),
        "f1": _ratio(2 * right, support + predicted),
    }


def scores(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Macro means are over the classes that occur or are predicted, as in scikit-learn."""
    each, support = per_class(matrix), matrix.sum(axis=-1)
    present = np.count_nonzero(support + matrix.sum(axis=-2), axis=-1)
    return {
        "accuracy": np.trace(matrix, axis1=-2, axis2=-1) / support.sum(axis=-1),
        "precision": each["precision"].sum(axis=-1) / present,
        "recall": each["recall"].sum(axis=-1) / present,
        "macro_f1": each["f1"].sum(axis=-1) / present,
        "weighted_f1": (each["f1"] * support).sum(axis=-1) / support.sum(axis=-1),
    }


def scores_with_intervals(
    matrix: np.ndarray, *, cross_validated: bool = False, constant: bool = False
) -> dict[str, float]:
    """Each score, with its 95% interval as `<name>_low` and `<name>_high`.

    A `constant` system is known to give one class only, so it cannot be right about another.
    """
    counts = _without_absent_classes(matrix)
    right = np.eye(len(counts), dtype=bool)
    better = right & counts.any(axis=0) if constant else right
    found = _with_intervals(scores, counts, ~right, better, cross_validated)
    return found | share_with_interval("accuracy", np.trace(matrix), matrix.sum(), cross_validated)


def class_with_intervals(
    matrix: np.ndarray, position: int, cross_validated: bool = False
) -> dict[str, float]:
    """One class's precision, recall and F1, each with its 95% interval."""
    right = matrix[position, position]
    support, predicted = matrix[position].sum(), matrix[:, position].sum()
    # F1 is 2s / (1 + s), where s is the share that is right of all the rows that involve the class.
    shares = share_with_interval("f1", right, support + predicted - right, cross_validated)
    return (
        share_with_interval("precision", right, predicted, cross_validated)
        | share_with_interval("recall", right, support, cross_validated)
        | {name: 2 * share / (1 + share) for name, share in shares.items()}
    )


def share_with_interval(
    name: str, count: int, n: int, cross_validated: bool = False
) -> dict[str, float]:
    """The exact (Clopper-Pearson) 95% interval. With no rows it is 0 to 1, and the share is 0."""
    from scipy.special import betaincinv  # a slow import, which scoring alone does not need

    share = count / max(n, 1)
    hits, misses = _evidence(np.array([count, n - count]), cross_validated)
    low = betaincinv(hits, misses + 1, _TAIL) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1
    return {name: float(share), f"{name}_low": float(low), f"{name}_high": float(high)}


def paired_difference(
    truth: np.ndarray,
    ours: np.ndarray,
    theirs: np.ndarray,
    classes: int,
    cross_validated: bool = False,
) -> dict[str, float]:
    """Our macro-F1 less theirs on the same rows, with a paired 95% interval."""
    joint = np.zeros((classes,) * 3, np.int64)  # (true class, our label, their label)
    np.add.at(joint, (truth, ours, theirs), 1)
    joint = _without_absent_classes(joint)

    def difference(counts: np.ndarray) -> dict[str, np.ndarray]:
        our_f1 = scores(counts.sum(axis=-1))["macro_f1"]
        their_f1 = scores(counts.sum(axis=-2))["macro_f1"]
        return {"difference": our_f1 - their_f1}

    true_class, our_label, their_label = np.indices(joint.shape)
    we_are_right, they_are_right = our_label == true_class, their_label == true_class
    return _with_intervals(
        difference,
        joint,
        worse=they_are_right & ~we_are_right,
        better=we_are_right & ~they_are_right,
        cross_validated=cross_validated,
    )


def against_guessing(matrix: np.ndarray) -> tuple[float, bool]:
    """The macro-F1 of dealing the same labels out at random, and whether ours is measurably above.

    This is a permutation test. The majority class cannot stand in for it: of three equal classes,
    random labels get a macro-F1 of 33, and so beat its 17.
    """
    guessed = scores(_shuffled(matrix))["macro_f1"]
    as_good = guessed >= scores(matrix)["macro_f1"] - 1e-9
    return float(guessed.mean()), bool(as_good.mean() < _TAIL)


def _shuffled(matrix: np.ndarray) -> np.ndarray:
    """(resample, class, class): the counts after dealing the predicted labels out at random.

    SciPy's `random_table` does the same, but importing it would add a second to each command.
    """
    rng, tables = np.random.default_rng(0), np.zeros((RESAMPLES, *matrix.shape), np.int64)
    left = np.tile(matrix.sum(axis=0), (RESAMPLES, 1))  # the labels that are not dealt yet
    for true, predicted in np.ndindex(matrix.shape):
        wanted = matrix[true].sum() - tables[:, true].sum(axis=1)
        others = left[:, predicted + 1 :].sum(axis=1)
        tables[:, true, predicted] = rng.hypergeometric(left[:, predicted], others, wanted)
        left[:, predicted] -= tables[:, true, predicted]
    return tables


def _with_intervals(
    measure: Callable[[np.ndarray], dict[str, np.ndarray]],
    counts: np.ndarray,
    worse: np.ndarray,
    better: np.ndarray,
    cross_validated: bool,
) -> dict[str, float]:
    """The Clopper-Pearson interval, carried over from one share to a table of counts.

    A plain bootstrap never draws a kind of row that it has not seen, so ten right answers would
    give 1 to 1. Here the low end allows for one more row, spread over the `worse` cells, and the
    high end for one more over the `better` cells. Each end is a quantile of Dirichlet draws.
    """
    rng, shape = np.random.default_rng(0), (RESAMPLES, *counts.shape)
    evidence = _evidence(counts, cross_validated)
    # No score depends on the total, so gamma draws need not be divided by their sum.
    lower = measure(rng.gamma(evidence + worse / worse.sum(), size=shape))
    upper = measure(rng.gamma(evidence + better / better.sum(), size=shape))
    found = {}
    for name, value in measure(counts).items():
        found[name] = float(value)
        found[f"{name}_low"] = min(float(np.quantile(lower[name], _TAIL)), found[name])
        found[f"{name}_high"] = max(float(np.quantile(upper[name], 1 - _TAIL)), found[name])
    return found


def _evidence(counts: np.ndarray, cross_validated: bool) -> np.ndarray:
    return counts * _FOLD_ROW_WORTH if cross_validated else counts


def _without_absent_classes(counts: np.ndarray) -> np.ndarray:
    """Leave out the classes that are neither true nor predicted, unless no error would be left."""
    present = np.unique(np.nonzero(counts))
    if len(present) < 2:
        return counts
    return counts[np.ix_(*[present] * counts.ndim)]


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)
