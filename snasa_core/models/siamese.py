"""The model protocol for any siamese network."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch

from snasa_core.models.network import Encoded, SiameseNetwork
from snasa_core.models.protocol import Fitted, State
from snasa_core.settings import TrainingSettings
from snasa_core.text.segmentation import Segmenter
from snasa_core.text.trigrams import Vocabulary, word_features
from snasa_core.text.words import Words
from snasa_core.training.data import TrainingData
from snasa_core.training.loop import train


@dataclass(frozen=True)
class Siamese:
    network_type: ClassVar[type[SiameseNetwork]]

    network: SiameseNetwork
    vocabulary: Vocabulary
    recipe: dict  # all that rebuilds the two, but for the weights

    @classmethod
    def fit(cls, data: TrainingData, settings: TrainingSettings) -> Fitted:
        assert data.pairs is not None
        recipe = {
            "classes": len(data.classes),
            "morphs": data.morphs,
            "trigrams_only": data.trigrams_only,
            "features": data.features,
        }
        # A large helper corpus is only sampled, and a feature of no paired row would stay random.
        paired = np.union1d(data.pairs["left"].to_numpy(), data.pairs["right"].to_numpy())
        used = np.unique(_vocabulary(recipe).encode(data.words.take(paired).distinct).values)
        recipe["features"] = [data.features[i] for i in used]
        vocabulary = _vocabulary(recipe)
        texts = Encoded(data.words.texts, vocabulary.encode(data.words.distinct))
        network, history, held_out = train(lambda: cls._network(recipe), texts, data, settings)
        return Fitted(cls(network, vocabulary, recipe), held_out, history)

    def predict_proba(self, texts: Words) -> np.ndarray:
        return self.network.predict_proba(self._encode(texts))

    @torch.no_grad()
    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        cosines = self.network.similarities(self.network(self._encode(texts)))
        return (cosines > self.network.threshold).numpy(), self.network.reference_classes.numpy()

    def save(self) -> State:
        return State(self.recipe, {k: v.numpy() for k, v in self.network.state_dict().items()})

    @classmethod
    def load(cls, state: State) -> Self:
        weights = {name: torch.from_numpy(array) for name, array in state.arrays.items()}
        with torch.random.fork_rng(devices=[]):  # leave the caller's generator as it was
            network = cls._network(state.values)
        network.references = weights["references"]
        network.reference_classes = weights["reference_classes"]
        network.load_state_dict(weights)
        return cls(network.eval(), _vocabulary(state.values), state.values)

    @classmethod
    def _network(cls, recipe: dict) -> SiameseNetwork:
        return cls.network_type(len(recipe["features"]), recipe["classes"])

    def _encode(self, texts: Words) -> Encoded:
        return Encoded(texts.texts, self.vocabulary.encode(texts.distinct))


def _vocabulary(recipe: dict) -> Vocabulary:
    featurize = word_features(Segmenter(recipe["morphs"]), recipe["trigrams_only"])
    return Vocabulary(recipe["features"], featurize)
