"""The default kind: a blend of the linear model, the `snasa` network and any encoder.

Each member is trained alone. Their log-probabilities are then added, with weights that are fitted
to held-out rows. The members are in order of speed, and a text of which the first ones are sure
is not read by the rest.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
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

# These limit how far a shortcut may depart from the whole blend, as a mean over all texts.
MOST_CHANGED = 0.005  # the share that get another label
MOST_DIVERGENCE = 0.005  # Kullback-Leibler's, which is about the rise in log loss


@dataclass(frozen=True)
class Mix:
    """A blend of the first members, as many as it has weights."""

    weights: np.ndarray  # (member,)
    bias: np.ndarray  # (class,)
    # It answers for a text whose likeliest class leads the next by more than this, in logits.
    sure_above: float = -np.inf

    @classmethod
    def shortcut(cls, truth: np.ndarray, held_out: list[np.ndarray], whole: np.ndarray) -> Self:
        """A mix of these members, for the texts where it is near the `whole` blend's probabilities.

        It is fitted to the truth as the whole blend is, so that its probabilities hold as well.
        """
        weights, bias = fit_weights(truth, held_out)
        logits = cls(weights, bias).logits(held_out)
        leads = _leads(logits)
        changed = logits.argmax(axis=1) != whole.argmax(axis=1)
        divergence = (whole * (logits_of(whole) - logits_of(softmax(logits)))).sum(axis=1)

        # Rows take the shortcut, the surest first, until one passes a limit. As in conformal
        # prediction, a new text counts as one more changed row, so few rows allow no shortcut.
        order = np.argsort(-leads)
        too_many = (np.cumsum(changed[order]) + 1) / (len(truth) + 1) > MOST_CHANGED
        too_far = np.cumsum(divergence[order]) / len(truth) > MOST_DIVERGENCE
        return cls(weights, bias, float(leads[order][too_many | too_far].max(initial=0)))

    def logits(self, probabilities: list[np.ndarray]) -> np.ndarray:
        weighted = zip(self.weights, probabilities, strict=True)
        return self.bias + sum(weight * logits_of(member) for weight, member in weighted)

    def save(self) -> State:
        # JSON has no infinity, so the bar is an array too.
        return State({}, {name: np.asarray(value) for name, value in asdict(self).items()})

    @classmethod
    def load(cls, state: State) -> Self:
        arrays = state.arrays
        return cls(arrays["weights"], arrays["bias"], float(arrays.get("sure_above", -np.inf)))


@dataclass(frozen=True)
class Blend:
    members: dict[str, Classifier]  # The keys are their kinds.
    mixes: list[Mix]  # the shortcuts, and last the mix of all the members

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        kinds = ["linear", "snasa", "encoder"] if settings.encoder_name else ["linear", "snasa"]
        fitted = {kind: classifier_of(kind).fit(data, settings) for kind in kinds}
        held_out = [member.held_out for member in fitted.values()]
        mixes = fit_mixes(data.truth, held_out)
        blend = cls({kind: member.classifier for kind, member in fitted.items()}, mixes)

        shares = shares_of([logits_of(member) for member in held_out], mixes[-1].weights)
        members = []
        for kind, probabilities, share in zip(kinds, held_out, shares, strict=True):
            macro_f1 = scores(data.confusion(probabilities))["macro_f1"]
            members.append(Member(kind=kind, share=share, macro_f1=float(macro_f1)))
        history = next(member.history for member in fitted.values() if member.history)
        mixed = cascade(mixes, lambda member, rows: held_out[member][rows], len(data.truth))
        return Fitted(blend, mixed, history, members)

    def predict_proba(self, texts: Words) -> np.ndarray:
        members = list(self.members.values())

        def read(member: int, rows: np.ndarray) -> np.ndarray:
            some = texts if len(rows) == len(texts) else texts.take(rows)
            return members[member].predict_proba(some)

        return cascade(self.mixes, read, len(texts))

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
        *shortcuts, whole = (mix.save() for mix in self.mixes)
        numbered = {str(position): one for position, one in enumerate(shortcuts)}
        return State.of(members=members, mix=whole, shortcuts=State.of(**numbered))

    @classmethod
    def load(cls, state: State) -> Self:
        stored = state.part("members")
        members = {kind: classifier_of(kind).load(stored.part(kind)) for kind in stored.values}
        # The blends of release 0.1.0 have no shortcuts.
        numbers = state.values.get("shortcuts", {})
        mixes = [*(state.part("shortcuts").part(number) for number in numbers), state.part("mix")]
        return cls(members, [Mix.load(mix) for mix in mixes])

    def _networks(self) -> list[Matcher]:
        return [member for member in self.members.values() if isinstance(member, Matcher)]


def fit_mixes(truth: np.ndarray, held_out: list[np.ndarray]) -> list[Mix]:
    """A shortcut after each member but the last, and then the mix of them all."""
    of_all = Mix(*fit_weights(truth, held_out))
    whole = softmax(of_all.logits(held_out))
    shortcuts = [Mix.shortcut(truth, held_out[:end], whole) for end in range(1, len(held_out))]
    return [*shortcuts, of_all]


def cascade(
    mixes: list[Mix], read: Callable[[int, np.ndarray], np.ndarray], texts: int
) -> np.ndarray:
    """Each text's probabilities, by the first mix that is sure of it.

    `read` is given a member's position and some rows, and gives its probabilities for those.
    """
    logits = np.empty((texts, len(mixes[-1].bias)))
    unsure = np.arange(texts)
    found: list[np.ndarray] = []  # each member's probabilities for the unsure rows
    for mix in mixes:
        if len(unsure) == 0:
            break
        found += [read(member, unsure) for member in range(len(found), len(mix.weights))]
        mixed = mix.logits(found)
        logits[unsure] = mixed
        remains = _leads(mixed) <= mix.sure_above
        unsure = unsure[remains]
        found = [member[remains] for member in found]
    return softmax(logits)


def _leads(logits: np.ndarray) -> np.ndarray:
    """How far each row's largest logit is above its second."""
    ordered = np.sort(logits, axis=1)
    return ordered[:, -1] - ordered[:, -2]
