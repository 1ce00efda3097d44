"""What every kind of model provides, and the table of kinds."""

from dataclasses import dataclass, field
from importlib import import_module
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


@runtime_checkable
class Matcher(Protocol):
    """A classifier with a network, in whose sentiment space it can judge pairs."""

    def move(self, device: str) -> None: ...

    def matches(self, texts: "Words") -> "tuple[np.ndarray, np.ndarray]":
        """(text, reference) booleans for "same sentiment", and each reference's class."""
        ...


@dataclass(frozen=True)
class Kind:
    path: str  # imported on use, so that a linear model loads without torch
    stages: tuple[str, ...]  # those between `dataset` and `trained`
    trigrams_only: bool = False
    pairs_within: bool = False  # needed where the contrastive loss is the only one

    @property
    def classifier(self) -> type[Classifier]:
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(f"snasa_core.models.{module}"), name)


_SIAMESE = ("segmented", "vocabulary", "pairs")
KINDS = {
    "blend": Kind("blend.Blend", ("segmented", "emoji_labeled", "aids", "vocabulary", "pairs")),
    "linear": Kind("linear.Linear", ()),
    "encoder": Kind("encoder.Encoder", ("pairs",)),
    "snasa": Kind("snasa.Snasa", _SIAMESE),
    "emoji-snasa": Kind("snasa.Snasa", ("segmented", "emoji_labeled", "vocabulary", "pairs")),
    "snasa-paper": Kind("snasa_paper.SnasaPaper", _SIAMESE, trigrams_only=True, pairs_within=True),
}
DEFAULT_KIND = "blend"
DEFAULT_ENCODER = "sentence-transformers/LaBSE"
