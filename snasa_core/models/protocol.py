"""What every kind of model provides."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

if TYPE_CHECKING:
    import numpy as np

    from snasa_core.settings import ModelSettings
    from snasa_core.text.words import Words
    from snasa_core.training.data import TrainingData

History = list[dict[str, float]]  # a row per epoch; empty for a kind that has none


@dataclass(frozen=True)
class State:
    """A fitted model as JSON values and arrays. Nothing is pickled."""

    values: dict[str, Any]
    arrays: "dict[str, np.ndarray]"

    @classmethod
    def of(cls, **parts: "State") -> Self:
        arrays = {f"{name}/{k}": v for name, part in parts.items() for k, v in part.arrays.items()}
        return cls({name: part.values for name, part in parts.items()}, arrays)

    def part(self, name: str) -> "State":
        own = ((key.partition("/"), array) for key, array in self.arrays.items())
        return State(self.values[name], {key[2]: array for key, array in own if key[0] == name})


class Classifier(Protocol):
    @classmethod
    def fit(cls, data: "TrainingData", settings: "ModelSettings") -> "Fitted": ...

    def predict_proba(self, texts: "Words") -> "np.ndarray": ...

    def save(self) -> State: ...

    @classmethod
    def load(cls, state: State) -> Self: ...


@dataclass(frozen=True)
class Fitted:
    classifier: Classifier
    held_out: "np.ndarray"  # probabilities for the rows of `TrainingData.held_out`, mask by mask
    history: History
    members: list[dict[str, Any]] = field(default_factory=list)  # of a blend
    tried: list[dict[str, Any]] = field(default_factory=list)  # the points of a baseline's grid


@runtime_checkable
class Embedder(Protocol):
    """A classifier with a network."""

    def move(self, device: str) -> None: ...

    def embed(self, texts: "Words") -> "np.ndarray":
        """Each text's place in the network's sentiment space, at unit length."""
        ...


@runtime_checkable
class Matcher(Embedder, Protocol):
    """One that is siamese, and so can judge pairs."""

    def matches(self, texts: "Words") -> "tuple[np.ndarray, np.ndarray]":
        """(text, reference) booleans for "same sentiment", and each reference's class."""
        ...
