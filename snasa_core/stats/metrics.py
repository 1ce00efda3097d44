"""A classifier's scores, with 95% intervals that hold on few rows too.

Labels are positions in a list of classes. `matrix` is always a confusion matrix, with a row for
each true class and a column for each predicted one.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

RESAMPLES = 2000
_TAIL = 0.025
# A row of cross-validation is worth less than a test row. It was scored by another model than the
# one that is served, and the models of the folds share their training rows.
_FOLD_ROW_WORTH = 2 / 3


def positions(labels: pa.Array | pa.ChunkedArray, classes: list[str]) -> np.ndarray:
    """Each label's position in `classes`, or -1."""
    found = pc.index_in(labels, pa.array(classes, pa.string())).fill_null(-1)
    return found.to_numpy().astype(np.int64)


def balancing_weights(truth: np.ndarray) -> np.ndarray:
    """A weight for each row, such that the rows of every class add up to 1."""
    return 1 / np.bincount(truth)[truth]


def log_loss(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Probabilities are floored, so that one confident mistake cannot outweigh a hundred rows."""
    of_true_class = probabilities[np.arange(len(truth)), truth]
    losses = -np.log(np.maximum(of_true_class, 1e-4))
    return float(np.average(losses, weights=weights))


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row per true class and a column per predicted class."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def per_class(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Each class's scores. `matrix` may be (..., class, class), to score many resamples at once."""
    right = np.diagonal(matrix, axis1=-2, axis2=-1)
    support = matrix.sum(axis=-1)
    predicted = matrix.sum(axis=-2)
    return {
        "precision": _ratio(right, predicted),
        "recall": _ratio(right, support),
        "f1": _ratio(2 * right, support + predicted),
    }


def scores(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Macro means are over the classes that occur or are predicted, as in scikit-learn."""
    each = per_class(matrix)
    support = matrix.sum(axis=-1)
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
    diagonal = np.eye(len(counts), dtype=bool)
    better = diagonal
    if constant:
        ever_predicted = counts.any(axis=0)
        better = diagonal & ever_predicted
    resampled = _with_intervals(scores, counts, ~diagonal, better, cross_validated)
    # Accuracy is a plain share, so it has an exact interval.
    exact = share_with_interval("accuracy", np.trace(matrix), matrix.sum(), cross_validated)
    return resampled | exact


def class_with_intervals(
    matrix: np.ndarray, position: int, cross_validated: bool = False
) -> dict[str, float]:
    """One class's precision, recall and F1, each with its 95% interval."""
    right = matrix[position, position]
    support = matrix[position].sum()
    predicted = matrix[:, position].sum()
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
    # This import is slow, and scoring alone does not need it.
    from scipy.special import betaincinv

    share = count / max(n, 1)
    hits, misses = _effective_counts(np.array([count, n - count]), cross_validated)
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
    we_are_right = our_label == true_class
    they_are_right = their_label == true_class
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
    rng = np.random.default_rng(0)
    tables = np.zeros((RESAMPLES, *matrix.shape), np.int64)
    undealt = np.tile(matrix.sum(axis=0), (RESAMPLES, 1))  # (resample, predicted class)
    for true, predicted in np.ndindex(matrix.shape):
        wanted = matrix[true].sum() - tables[:, true].sum(axis=1)
        others = undealt[:, predicted + 1 :].sum(axis=1)
        tables[:, true, predicted] = rng.hypergeometric(undealt[:, predicted], others, wanted)
        undealt[:, predicted] -= tables[:, true, predicted]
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
    rng = np.random.default_rng(0)
    effective = _effective_counts(counts, cross_validated)

    def resampled(cells: np.ndarray) -> dict[str, np.ndarray]:
        extra_row = np.where(cells, 1 / cells.sum(), 0)
        # No score depends on the total, so gamma draws need not be divided by their sum.
        return measure(rng.gamma(effective + extra_row, size=(RESAMPLES, *counts.shape)))

    lower = resampled(worse)
    upper = resampled(better)
    found = {}
    for name, value in measure(counts).items():
        found[name] = float(value)
        found[f"{name}_low"] = min(float(np.quantile(lower[name], _TAIL)), found[name])
        found[f"{name}_high"] = max(float(np.quantile(upper[name], 1 - _TAIL)), found[name])
    return found


def _effective_counts(counts: np.ndarray, cross_validated: bool) -> np.ndarray:
    return counts * _FOLD_ROW_WORTH if cross_validated else counts


def _without_absent_classes(counts: np.ndarray) -> np.ndarray:
    """Leave out the classes that are neither true nor predicted, unless no error would be left."""
    present = np.unique(np.nonzero(counts))
    if len(present) < 2:
        return counts
    along_every_axis = [present] * counts.ndim
    return counts[np.ix_(*along_every_axis)]


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)
