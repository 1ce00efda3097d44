"""The pairs that a siamese network trains on."""

from typing import Any

import numpy as np

from assets.base import Stored, View
from assets.metadata import figures, records


def pairs_are_balanced_and_rightly_marked(stored: Stored) -> str | None:
    """There are as many -1 pairs as +1, and +1 means the same class."""
    pairs, labels = stored.read("pairs", ["left", "right", "y"]), stored.read("train", ["label"])
    codes = labels["label"].combine_chunks().dictionary_encode().indices.to_numpy()
    left, right, y = (column.to_numpy() for column in pairs.columns)
    wrong = np.flatnonzero((codes[left] == codes[right]) != (y > 0))
    if len(wrong):
        return f"{len(wrong):,} pairs are marked wrongly, such as rows {wrong[:10].tolist()}."
    return f"The marks add up to {y.sum()}, not 0." if y.sum() else None


def _metadata(stored: Stored) -> dict[str, Any]:
    pairs, train = stored.read("pairs", ["left", "right", "y"]), stored.read("train", ["text"])
    some = pairs.take(np.random.default_rng(0).integers(len(pairs), size=8))
    examples = [
        {"y": row["y"]} | {side: train["text"][row[side]].as_py() for side in ("left", "right")}
        for row in some.to_pylist()
    ]
    return figures(stored.facts) | {"examples": records(examples)}


VIEWS = {
    "pairs": View(
        "One row per pair of a target sentence and a helper sentence: y is +1 for the same class "
        "or emoji, and -1 otherwise. A block of pairs is one training step.",
        "pairs",
        _metadata,
        blocking=[pairs_are_balanced_and_rightly_marked],
    )
}
