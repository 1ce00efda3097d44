"""Naive Bayes: how strongly a feature points to each class, judging by counts alone."""

import numpy as np


def log_ratios(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """Turn (feature, class) counts into the log of how much each class favours each feature.

    A row sums to 0, and is all 0 for a feature that was never seen.
    """
    classes = counts.shape[1]
    prior = (counts.sum(axis=0) + 1) / (counts.sum() + classes)
    ratios = np.log1p(counts / (smoothing * classes * prior))
    # A product is quicker than NumPy's mean along a short last axis.
    row_means = ratios @ np.full((classes, 1), 1 / classes)
    return (ratios - row_means).astype(np.float32)
