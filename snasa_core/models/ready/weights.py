"""The ready model's weights, which turn a text's features into logits."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np

from snasa_core.models.ready.features import NAMES, Features

CLASSES = ["negative", "neutral", "positive"]
WEIGHTS = files("snasa_core.models.ready") / "weights.json"  # written by benchmarks/ready.py


@dataclass(frozen=True)
class Weights:
    """Each name's contribution to the logits of CLASSES."""

    features: dict[str, list[float]]
    entries: dict[str, list[float]]  # corrections for single English words and signs


@dataclass(frozen=True)
class Regression:
    """The weights as arrays."""

    dense: np.ndarray  # (feature, class)
    shared: np.ndarray  # (shared entry, class)

    @classmethod
    def of(cls, weights: Weights, shared_entries: list[str]) -> Self:
        nothing = [0.0] * len(CLASSES)
        dense = [weights.features[name] for name in NAMES]
        shared = [weights.entries.get(entry, nothing) for entry in shared_entries]
        return cls(np.array(dense), np.array(shared, np.float32))

    def logits(self, features: Features) -> np.ndarray:
        return features.dense @ self.dense + features.shared.sums(self.shared)


@cache
def bundled_weights() -> Weights:
    return Weights(**json.loads(WEIGHTS.read_text("utf-8")))
