"""The protocol that every kind of model follows, and the look-up from a kind's name to its class.

A classifier sees only cleaned texts, and knows nothing of calibration or of files. `model.Model`
wraps it for users.
"""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from snasa_core.base.errors import require_full_install
from snasa_core.models.about import Member
from snasa_core.models.inputs import TrainingData
from snasa_core.models.state import State
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.words import Words

History = list[dict[str, float]]  # It has a row for each epoch, if the kind has epochs.


class Classifier(Protocol):
    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> "Fitted": ...

    def predict_proba(self, texts: Words) -> np.ndarray:
        """(text, class) probabilities, as if the classes were about equally common."""
        ...

    def save(self) -> State: ...

    @classmethod
    def load(cls, state: State) -> Self: ...


@dataclass(frozen=True)
class Fitted:
    """A trained classifier, and what was measured on the way.

    `held_out` has the (row, class) probabilities of the rows in `TrainingData.held_out`, mask by
    mask. Each must come from a model that did not learn from that row.
    """

    classifier: Classifier
    held_out: np.ndarray
    history: History
    members: list[Member] = field(default_factory=list)  # A blend lists its members.
    tried: list[dict[str, Any]] = field(default_factory=list)  # A baseline lists its grid.


def classifier_of(kind: str) -> type[Classifier]:
    """The kind's class. It is imported on use, so that a linear model loads without PyTorch."""
    module, _, name = KINDS[kind].path.rpartition(".")
    try:
        return getattr(import_module(f"snasa_core.models.{module}"), name)
    except ModuleNotFoundError as error:
        require_full_install(str(error.name).partition(".")[0], f"A model of the kind {kind!r}")
        raise


@runtime_checkable
class Embedder(Protocol):
    """A classifier with a network."""

    def move(self, device: str) -> None: ...

    def embed(self, texts: Words) -> np.ndarray:
        """Each text's place in the network's sentiment space, at unit length."""
        ...


@runtime_checkable
class Matcher(Embedder, Protocol):
    """A classifier with a siamese network, which can tell whether two texts are alike."""

    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        """(text, reference) booleans for "same sentiment", and each reference's class."""
        ...
