"""The default kind: a blend of the linear model, the `snasa` network and any encoder.

Each member is trained alone. Their log-probabilities are then added, with weights that are fitted
to held-out rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from snasa_core.models.about import Member
from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Classifier, Fitted, Matcher, classifier_of
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import fit_weights, logits_of, shares_of, softmax
from snasa_core.stats.metrics import scores
from snasa_core.text.words import Words


@dataclass(frozen=True)
class Blend:
    members: dict[str, Classifier]  # The keys are their kinds.
    weights: np.ndarray  # (member,)
    bias: np.ndarray  # (class,)

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        kinds = ["linear", "snasa", "encoder"] if settings.encoder_name else ["linear", "snasa"]
        fitted = {kind: classifier_of(kind).fit(data, settings) for kind in kinds}
        held_out = [member.held_out for member in fitted.values()]
        weights, bias = fit_weights(data.truth, held_out)
        blend = cls({kind: member.classifier for kind, member in fitted.items()}, weights, bias)

        shares = shares_of([logits_of(member) for member in held_out], weights)
        members = []
        for kind, probabilities, share in zip(kinds, held_out, shares, strict=True):
            macro_f1 = scores(data.confusion(probabilities))["macro_f1"]
            members.append(Member(kind=kind, share=share, macro_f1=float(macro_f1)))
        history = next(member.history for member in fitted.values() if member.history)
        return Fitted(blend, blend._combine(held_out), history, members)

    def predict_proba(self, texts: Words) -> np.ndarray:
        return self._combine([member.predict_proba(texts) for member in self.members.values()])

    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        return self._networks()[0].matches(texts)

    def embed(self, texts: Words) -> np.ndarray:
        """An encoder's space is used if there is one, and it is always the last member."""
        return self._networks()[-1].embed(texts)

    def move(self, device: str) -> None:
        for network in self._networks():
            network.move(device)

    def save(self) -> State:
        members = State.of(**{kind: member.save() for kind, member in self.members.items()})
        mix = State({}, {"weights": self.weights, "bias": self.bias})
        return State.of(members=members, mix=mix)

    @classmethod
    def load(cls, state: State) -> Self:
        stored = state.part("members")
        members = {kind: classifier_of(kind).load(stored.part(kind)) for kind in stored.values}
        return cls(members, **state.part("mix").arrays)

    def _networks(self) -> list[Matcher]:
        return [member for member in self.members.values() if isinstance(member, Matcher)]

    def _combine(self, probabilities: list[np.ndarray]) -> np.ndarray:
        logits = logits_of(np.stack(probabilities, axis=2))  # (text, class, member)
        return softmax(logits @ self.weights + self.bias)
