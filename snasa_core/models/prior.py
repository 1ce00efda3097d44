"""What a model knows before anybody has labelled its corpus, and how that fades as labels come.

A prior's members are classifiers that never saw the corpus's own labels: the ready model, or one
that learned from weak labels. Their logits are added to those of the model's own classifier. Each
has a usual weight, from which people's labels move it, and the more labels the further.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from snasa_core.models.about import Member
from snasa_core.models.inputs import TrainingData
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.stats.calibration import centred, fit_mixture, logits_of, shares_of, softmax
from snasa_core.stats.metrics import scores
from snasa_core.text.words import Words

READY = "ready"
# These were chosen on dev rows. The penalty pulls the weights towards their usual values.
PENALTY = 15.0
KEPT_WEIGHT = 0.7  # of its weight with no labels, which a member usually keeps beside a classifier
# The classifier's logits usually get a standard deviation of this, times the root of its labels.
OWN_DEVIATION = 0.015


def usual_own_weight(labels: int) -> float:
    """The weight of a classifier's logits, once they have a standard deviation of 1."""
    return min(OWN_DEVIATION * np.sqrt(labels), 1)


class Scorer(Protocol):
    def predict_proba(self, texts: Words) -> np.ndarray: ...

    def save(self) -> State: ...


type Loader = Callable[[str, State], Scorer]  # It is given a kind, and what was saved of it.


@dataclass(frozen=True)
class PriorMember:
    name: str  # what users see, such as "weak labels"
    kind: str  # READY, or one of KINDS
    scorer: Scorer
    projection: np.ndarray  # (its class, the model's class): 1 where they are the same class
    weight: float

    @classmethod
    def of(
        cls,
        name: str,
        kind: str,
        scorer: Scorer,
        knows: list[str],
        classes: list[str],
        weight: float,
    ) -> Self:
        """`knows` are the scorer's classes, and `classes` the model's."""
        same = [[one in (other, other.removeprefix("very_")) for other in classes] for one in knows]
        return cls(name, kind, scorer, np.array(same, np.float64), weight)

    def logits(self, texts: Words) -> np.ndarray:
        """(text, class). It says nothing for or against a class that it does not know."""
        return centred(centred(logits_of(self.scorer.predict_proba(texts))) @ self.projection)

    def described(self, share: float, macro_f1: float | None = None) -> Member:
        return Member(kind=self.kind, name=self.name, share=share, macro_f1=macro_f1)

    def save(self) -> State:
        values = {"name": self.name, "kind": self.kind, "weight": self.weight}
        own = State(values, {"projection": self.projection})
        return State.of(member=own, scorer=self.scorer.save())

    @classmethod
    def load(cls, state: State, load_scorer: Loader) -> Self:
        own = state.part("member")
        scorer = load_scorer(own.values["kind"], state.part("scorer"))
        return cls(scorer=scorer, projection=own.arrays["projection"], **own.values)


@dataclass(frozen=True)
class Prior:
    members: list[PriorMember]
    own_weight: float  # of the logits of the model's own classifier
    bias: np.ndarray  # (class,)

    @classmethod
    def fit(
        cls, members: Sequence[PriorMember], fitted: Fitted, data: TrainingData, kind: str
    ) -> tuple[Self, Fitted]:
        """Weigh the members against a classifier of this kind, on its held-out rows.

        Gives the prior, and the fit with the held-out probabilities and members of the two joined.
        """
        texts = data.words.take(data.held_out_rows)
        own = centred(logits_of(fitted.held_out))
        deviation = max(own.std(), 1e-6)
        each = [own / deviation, *(member.logits(texts) for member in members)]
        usual_own = usual_own_weight(data.own.sum())
        usual = np.array([usual_own, *(KEPT_WEIGHT * member.weight for member in members)])
        weights, bias = fit_mixture(data.truth, np.stack(each, axis=2), usual, PENALTY)
        weighed = [
            replace(member, weight=weight)
            for member, weight in zip(members, weights[1:].tolist(), strict=True)
        ]
        prior = cls(weighed, float(weights[0] / deviation), bias)

        own_share, *shares = shares_of(each, weights)
        own_f1, *f1s = (float(scores(data.confusion(one))["macro_f1"]) for one in each)
        inner = fitted.members or [Member(kind=kind, share=1, macro_f1=own_f1)]
        described = [one.model_copy(update={"share": one.share * own_share}) for one in inner]
        for member, share, macro_f1 in zip(members, shares, f1s, strict=True):
            described.append(member.described(share, macro_f1))
        return prior, replace(fitted, held_out=prior(texts, fitted.held_out), members=described)

    def __call__(self, texts: Words, own: np.ndarray) -> np.ndarray:
        """Join the prior with the (text, class) probabilities of the model's own classifier."""
        logits = self.own_weight * logits_of(own) + self.bias
        for member in self.members:
            logits += member.weight * member.logits(texts)
        return softmax(logits)

    def save(self) -> State:
        members = {str(position): one.save() for position, one in enumerate(self.members)}
        mix = State({"own_weight": self.own_weight}, {"bias": self.bias})
        return State.of(members=State.of(**members), mix=mix)

    @classmethod
    def load(cls, state: State, load_scorer: Loader) -> Self:
        stored, mix = state.part("members"), state.part("mix")
        members = [
            PriorMember.load(stored.part(position), load_scorer) for position in stored.values
        ]
        return cls(members, mix.values["own_weight"], mix.arrays["bias"])
