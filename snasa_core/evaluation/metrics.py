"""Scores, and their bootstrap intervals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

RESAMPLES = 2000
_Z = 1.96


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
        "precision": right / np.maximum(predicted, 1),
        "recall": right / np.maximum(support, 1),
        "f1": 2 * right / np.maximum(support + predicted, 1),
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


def scores_with_intervals(matrix: np.ndarray) -> dict[str, float]:
    """Each score, with its 95% interval as `<name>_low` and `<name>_high`."""
    resampled = scores(_resample(matrix))
    result: dict[str, float] = {}
    for name, value in scores(matrix).items():
        result |= _interval(name, value, resampled[name])
    return result


def share_with_interval(name: str, count: int, n: int) -> dict[str, float]:
    """Wilson's 95% interval, which unlike the bootstrap's does not vanish at none or all."""
    middle, spread = count + _Z**2 / 2, _Z * np.sqrt(count * (n - count) / n + _Z**2 / 4)
    low, high = ((middle + sign * spread) / (n + _Z**2) for sign in (-1, 1))
    return {name: float(count / n), f"{name}_low": float(low), f"{name}_high": float(high)}


def paired_difference(
    truth: np.ndarray, ours: np.ndarray, theirs: np.ndarray, classes: int
) -> dict[str, float]:
    """Our macro-F1 less theirs on the same rows, with a paired 95% interval."""
    joint = np.zeros((classes,) * 3, np.int64)
    np.add.at(joint, (truth, ours, theirs), 1)

    def difference(counts: np.ndarray) -> np.ndarray:
        return scores(counts.sum(axis=-1))["macro_f1"] - scores(counts.sum(axis=-2))["macro_f1"]

    return _interval("difference", difference(joint), difference(_resample(joint)))


def _resample(counts: np.ndarray) -> np.ndarray:
    """Drawing rows with replacement is a multinomial draw over the cells that they fall in."""
    total = counts.sum()
    drawn = np.random.default_rng(0).multinomial(total, counts.ravel() / total, RESAMPLES)
    return drawn.reshape(RESAMPLES, *counts.shape)


def _interval(name: str, value: np.ndarray, resampled: np.ndarray) -> dict[str, float]:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}
