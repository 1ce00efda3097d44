"""Where a model is right and wrong: by confidence, by sort of text, and in its sentiment space."""

from typing import Any

import numpy as np
import pyarrow as pa

from snasa_core.stats import metrics
from snasa_core.stats.calibration import BINS
from snasa_core.text.emoji_map import only_emoji
from snasa_core.text.mixing import main_scripts
from snasa_core.text.words import Words

THRESHOLDS = (0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
FEWEST = 10  # rows in a slice or a bin
Rows = list[dict[str, Any]]


def _accuracy(right: np.ndarray, cross_validated: bool) -> dict[str, Any]:
    return {"n": len(right)} | metrics.share_with_interval(
        "accuracy", right.sum(), len(right), cross_validated
    )


def reliability(right: np.ndarray, confidence: np.ndarray, cross_validated: bool = False) -> Rows:
    """Accuracy against mean confidence, in bins of equal size."""
    bins = np.array_split(np.argsort(confidence), np.clip(len(right) // FEWEST, 1, BINS))
    return [
        {"confidence": confidence[rows].mean()} | _accuracy(right[rows], cross_validated)
        for rows in bins
    ]


def coverage(right: np.ndarray, confidence: np.ndarray, cross_validated: bool = False) -> Rows:
    """What trusting only the labels at or above a confidence would give."""
    return [
        {"threshold": float(least), "coverage": kept.mean()}
        | _accuracy(right[kept], cross_validated)
        for least in THRESHOLDS
        if (kept := confidence >= least).any()
    ]


def slices(rows: pa.Table, right: np.ndarray, cross_validated: bool = False) -> Rows:
    words = Words.split(rows["clean"])
    mixing, lengths = rows["mixing"].to_numpy(), Words.split(rows["text"]).texts.lengths
    short, long = np.quantile(lengths, [1 / 3, 2 / 3]).astype(int)
    scripts, has_emoji = main_scripts(words), only_emoji(words).texts.lengths > 0
    found = {
        "script": {name.title() or "none": scripts == name for name in np.unique(scripts)},
        "mixing": {
            "none": mixing == 0,
            "up to a quarter": (mixing > 0) & (mixing <= 0.25),
            "more": mixing > 0.25,
        },
        "emoji": {"with": has_emoji, "without": ~has_emoji},
        "length": {
            f"up to {short} words": lengths <= short,
            f"{short + 1}{f' to {long}' if long > short + 1 else ''} words": (lengths > short)
            & (lengths <= long),
            f"over {long} words": lengths > long,
        },
    }
    return [
        {"by": by, "slice": name} | _accuracy(right[mask], cross_validated)
        for by, masks in found.items()
        for name, mask in masks.items()
        if mask.sum() >= FEWEST
    ]


def flattened(vectors: np.ndarray) -> np.ndarray:
    """(text, 2): the two directions in which they spread most, each scaled from 0 to 1."""
    centred = vectors - vectors.mean(axis=0)
    found = centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return (found - found.min(axis=0)) / np.maximum(np.ptp(found, axis=0), 1e-9)
