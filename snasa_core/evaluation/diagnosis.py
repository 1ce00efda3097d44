"""Where a model is right and wrong: by confidence, by slice of the texts, and in its space.

`right` is always a mask of the scored rows whose label was predicted correctly. The results are
the rows of the report's tables.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.stats import metrics
from snasa_core.stats.calibration import BINS
from snasa_core.text.emoji_map import only_emoji
from snasa_core.text.mixing import main_scripts
from snasa_core.text.words import Words

THRESHOLDS = (0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
FEWEST_ROWS = 10  # A smaller slice or bin would show only noise.
Rows = list[dict[str, Any]]


def _accuracy(right: np.ndarray, cross_validated: bool) -> dict[str, Any]:
    return {"n": len(right)} | metrics.share_with_interval(
        "accuracy", right.sum(), len(right), cross_validated
    )


def reliability(right: np.ndarray, confidence: np.ndarray, cross_validated: bool = False) -> Rows:
    """Accuracy against mean confidence, in bins of equal size."""
    count = np.clip(len(right) // FEWEST_ROWS, 1, BINS)
    bins = np.array_split(np.argsort(confidence), count)
    return [
        {"confidence": confidence[rows].mean()} | _accuracy(right[rows], cross_validated)
        for rows in bins
    ]


def coverage(right: np.ndarray, confidence: np.ndarray, cross_validated: bool = False) -> Rows:
    """For each threshold, the share of the rows that are at least so confident, and accuracy."""
    table = []
    for threshold in THRESHOLDS:
        kept = confidence >= threshold
        if kept.any():
            row = {"threshold": float(threshold), "coverage": kept.mean()}
            table.append(row | _accuracy(right[kept], cross_validated))
    return table


def slices(rows: pa.Table, right: np.ndarray, cross_validated: bool = False) -> Rows:
    """Accuracy by script, by code-mixing, with and without emoji, and by length."""
    words = Words.split(rows["clean"])
    scripts = main_scripts(words)
    mixing = rows["mixing"].to_numpy()
    has_emoji = only_emoji(words).texts.lengths > 0
    masks_by = {
        "script": {name.title() or "none": scripts == name for name in np.unique(scripts)},
        "mixing": {
            "none": mixing == 0,
            "up to a quarter": (mixing > 0) & (mixing <= 0.25),
            "more": mixing > 0.25,
        },
        "emoji": {"with": has_emoji, "without": ~has_emoji},
        "length": _thirds_by_length(Words.split(rows["text"]).texts.lengths),
    }
    return [
        {"by": by, "slice": name} | _accuracy(right[mask], cross_validated)
        for by, masks in masks_by.items()
        for name, mask in masks.items()
        if mask.sum() >= FEWEST_ROWS
    ]


def _thirds_by_length(lengths: np.ndarray) -> dict[str, np.ndarray]:
    short, long = np.quantile(lengths, [1 / 3, 2 / 3]).astype(int)
    middle = f"{short + 1} to {long}" if long > short + 1 else f"{short + 1}"
    return {
        f"up to {short} words": lengths <= short,
        f"{middle} words": (lengths > short) & (lengths <= long),
        f"over {long} words": lengths > long,
    }


def flattened(vectors: np.ndarray) -> np.ndarray:
    """(text, 2): the vectors' first two principal components, each scaled from 0 to 1."""
    centred = vectors - vectors.mean(axis=0)
    _, directions = np.linalg.eigh(centred.T @ centred)
    largest_first = directions[:, ::-1]
    points = centred @ largest_first[:, :2]
    return (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
