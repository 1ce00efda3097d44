"""The default kind: the linear model, the `snasa` network and any encoder, by fitted weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Classifier, Fitted, Matcher, classifier_of
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import fit_weights, logits_of, softmax
from snasa_core.stats.metrics import scores
from snasa_core.text.words import Words


@dataclass(frozen=True)
class Blend:
    members: dict[str, Classifier]  # by kind
    weights: np.ndarray  # of each member's log-probabilities
    bias: np.ndarray  # (class,)

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        kinds = ["linear", "snasa", *(["encoder"] if settings.encoder_name else [])]
        if data.intended is not None:  # only an encoder can carry labels into another language
            kinds = ["encoder"]
        fitted = {kind: classifier_of(kind).fit(data, settings) for kind in kinds}
        guesses = [one.held_out for one in fitted.values()]
        weights, bias = fit_weights(data.truth, guesses)
        blend = cls({kind: one.classifier for kind, one in fitted.items()}, weights, bias)
        says = weights * [
            (x - x.mean(axis=1, keepdims=True)).std() for x in map(logits_of, guesses)
        ]
        members = []
        for kind, found, say in zip(kinds, guesses, says / says.sum(), strict=True):
            matrix = data.confusion(found)
            members.append({"kind": kind, "share": say, "macro_f1": scores(matrix)["macro_f1"]})
        history = next(one.history for one in fitted.values() if one.history)
        return Fitted(blend, blend._combine(guesses), history, members)

    def predict_proba(self, texts: Words) -> np.ndarray:
        return self._combine([member.predict_proba(texts) for member in self.members.values()])

    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        return self._networks()[0].matches(texts)

    def embed(self, texts: Words) -> np.ndarray:
        return self._networks()[-1].embed(texts)  # an encoder's, if there is one

    def move(self, device: str) -> None:
        for network in self._networks():
            network.move(device)

    def save(self) -> State:
        members = State.of(**{kind: member.save() for kind, member in self.members.items()})
        return State.of(
            members=members, mix=State({}, {"weights": self.weights, "bias": self.bias})
        )

    @classmethod
    def load(cls, state: State) -> Self:
        stored = state.part("members")
        members = {kind: classifier_of(kind).load(stored.part(kind)) for kind in stored.values}
        return cls(members, **state.part("mix").arrays)

    def _networks(self) -> list[Matcher]:
        return [member for member in self.members.values() if isinstance(member, Matcher)]

    def _combine(self, guesses: list[np.ndarray]) -> np.ndarray:
        return softmax(logits_of(np.stack(guesses, axis=2)) @ self.weights + self.bias)
