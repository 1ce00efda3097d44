"""The true share of each class among some posts, from a model's labels and its error rates."""

import numpy as np

_Z = 1.96


def corrected_shares(counts: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shares and the half-widths of their 95% intervals, each (group, class) like `counts`.

    `errors` is the model's confusion matrix on held-out rows. Its rates M turn true shares p into
    predicted shares pM, so p is found by inverting M. The variance has two parts: the model's
    chance errors on these posts, and the few rows that M was measured on.
    """
    measured = errors.sum(axis=1) + 1
    rates = (errors + 1 / len(errors)) / measured[:, None]  # (true, predicted)
    if np.linalg.cond(rates) > 1e6:  # the model cannot tell some classes apart at all
        return np.full(counts.shape, 1 / len(errors)), np.full(counts.shape, np.inf)
    inverse = np.linalg.inv(rates)
    n = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shares = counts / n @ inverse
    # (true, class): the variance that one post of a true class adds to each estimate.
    spread = rates @ inverse**2 - np.eye(len(errors))
    possible = np.clip(shares, 0, None)
    possible /= np.maximum(possible.sum(axis=1, keepdims=True), 1e-12)
    return shares, _Z * np.sqrt((possible / n + possible**2 / measured) @ np.maximum(spread, 0))
