"""The classifiers around siamese networks: matching texts with references, fitting and saving."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch

from snasa_core.models.features import Encoded, FeatureReader
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.classifier import Neural
from snasa_core.models.neural.devices import explaining_gpu_errors, keeping_random_state, threads
from snasa_core.models.neural.network import SiameseNetwork
from snasa_core.models.neural.recurrent import Recurrent
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.kinds import KINDS
from snasa_core.settings.model import ModelSettings
from snasa_core.text.words import Words


@dataclass(frozen=True)
class Siamese(Neural):
    network: SiameseNetwork

    @explaining_gpu_errors()
    @torch.inference_mode()
    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        network = self.network
        with threads(network.most_threads):
            alike = network.similarities(network(self.batch(texts))) > network.threshold
        return alike.cpu().numpy(), network.reference_classes.cpu().numpy()


@dataclass(frozen=True)
class OverFeatures(Siamese):
    """A siamese classifier whose BiLSTM reads the features that the `vocabulary` stage chose."""

    network_type: ClassVar[type[Recurrent]]

    network: Recurrent
    reader: FeatureReader

    @classmethod
    def network_for(cls, data: TrainingData) -> type[Recurrent]:
        """The network to train. A subclass of `network_type` may train otherwise."""
        return cls.network_type

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        from snasa_core.models.neural.loop import train

        reader = FeatureReader.fit(data, KINDS[settings.kind].trigrams_only)

        def build() -> Recurrent:
            return cls.network_for(data)(reader.vocabulary.keys, len(data.classes))

        texts = reader.encode(data.words)
        with threads(cls.network_type.most_threads):
            network, history, held_out = train(build, texts, data, settings.training)
        return Fitted(cls(network, reader), held_out, history)

    def batch(self, texts: Words) -> Encoded:
        return self.reader.encode(texts)

    def save(self) -> State:
        return self.reader.save_with(self.network.arrays(), self.network.classes)

    @classmethod
    def load(cls, state: State) -> Self:
        reader = FeatureReader.load(state)
        stored = state.part("network")
        with keeping_random_state():
            network = cls.network_type(reader.vocabulary.keys, stored.values["classes"])
        return cls(network.restore(stored.arrays), reader)
