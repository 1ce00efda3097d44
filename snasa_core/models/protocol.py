"""What every kind of model provides."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from snasa_core.models.inputs import TrainingData
from snasa_core.models.state import State
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.words import Words

History = list[dict[str, float]]  # a row per epoch; empty for a kind that has none


class Classifier(Protocol):
    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> "Fitted": ...

    def predict_proba(self, texts: Words) -> np.ndarray: ...

    def save(self) -> State: ...

    @classmethod
    def load(cls, state: State) -> Self: ...


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    held_out: np.ndarray  # probabilities for the rows of `TrainingData.held_out`, mask by mask
    history: History
    members: list[dict[str, Any]] = field(default_factory=list)  # of a blend
    tried: list[dict[str, Any]] = field(default_factory=list)  # the points of a baseline's grid


def classifier_of(kind: str) -> type[Classifier]:
    """It is imported on use, so that a linear model loads without PyTorch."""
    module, _, name = KINDS[kind].path.rpartition(".")
    return getattr(import_module(f"snasa_core.models.{module}"), name)


@runtime_checkable
class Embedder(Protocol):
    """A classifier with a network."""

    def move(self, device: str) -> None: ...

    def embed(self, texts: Words) -> np.ndarray:
        """Each text's place in the network's sentiment space, at unit length."""
        ...


@runtime_checkable
class Matcher(Embedder, Protocol):
    """One that is siamese, and so can judge pairs."""

    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        """(text, reference) booleans for "same sentiment", and each reference's class."""
        ...
