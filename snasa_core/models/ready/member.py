"""The ready model for one corpus, as a member of a trained model's prior.

It keeps its own copy of the word lists and weights, so a later release's do not change it.
"""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from snasa_core.models.ready.features import Features
from snasa_core.models.ready.lists import ENGLISH, WordLists
from snasa_core.models.ready.tagging import Tagger, related, shared_entries
from snasa_core.models.ready.weights import Regression, Weights
from snasa_core.models.state import State
from snasa_core.stats.calibration import softmax
from snasa_core.text.words import Words


@dataclass(frozen=True)
class ReadyMember:
    tagger: Tagger
    regression: Regression

    @classmethod
    def of(cls, languages: list[str], weights: Weights) -> Self:
        """Where the lists of these languages disagree, the first one counts."""
        lists = WordLists.of(dict.fromkeys([*related(languages), ENGLISH]))
        shared = shared_entries(lists)
        return cls(Tagger.of(lists, languages, shared), Regression.of(weights, shared))

    def predict_proba(self, texts: Words) -> np.ndarray:
        features = Features.of(self.tagger(texts), len(self.regression.shared))
        return softmax(self.regression.logits(features))

    def save(self) -> State:
        return State.of(tagger=self.tagger.save(), regression=State({}, asdict(self.regression)))

    @classmethod
    def load(cls, state: State) -> Self:
        return cls(Tagger.load(state.part("tagger")), Regression(**state.part("regression").arrays))
