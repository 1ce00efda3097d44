"""Naive Bayes: what a feature says of each class, judging by counts alone."""

import numpy as np


def log_ratios(counts: np.ndarray, smoothing: float) -> np.ndarray:
    """From (feature, class) counts. A row sums to 0, and is all 0 for a feature never seen."""
    prior = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
    ratios = np.log1p(counts / (smoothing * len(prior) * prior))
    return (ratios - ratios @ np.full((len(prior), 1), 1 / len(prior))).astype(np.float32)
