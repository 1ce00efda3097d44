"""What the baselines that are networks share: a grid search, training, moving and saving.

A kind subclasses `BaselineNetwork` for its layers, and `Baseline` to list its `candidates`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import torch

from snasa_core.models.baselines.grid import Candidates, search
from snasa_core.models.baselines.readers import Reader
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.classifier import Neural
from snasa_core.models.neural.devices import (
    explaining_gpu_errors,
    keeping_random_state,
    move_together,
)
from snasa_core.models.neural.network import Network
from snasa_core.models.neural.optimizers import Optimizer, optimizers_for
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.text.words import Words

DROPOUT = 0.4
EMBEDDING_RATE = 0.05


class BaselineNetwork(Network):
    """`arguments` are saved with it, and with the reader they build it again."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments
        self.dropout = torch.nn.Dropout(DROPOUT)

    def optimizers(self) -> list[Optimizer]:
        return optimizers_for(self, self.arguments["rate"], EMBEDDING_RATE)


@dataclass(frozen=True)
class Baseline(Neural):
    network_type: ClassVar[Any]

    network: BaselineNetwork
    reader: Reader

    @classmethod
    @explaining_gpu_errors()
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        return search(data, partial(cls.candidates, settings))

    @classmethod
    def candidates(cls, settings: ModelSettings, data: TrainingData) -> Candidates:
        """A fit for each point of the grid."""
        raise NotImplementedError

    @classmethod
    def trained(
        cls,
        reader: Reader,
        texts: Any,
        data: TrainingData,
        settings: ModelSettings,
        **arguments: Any,
    ) -> Fitted:
        """Train one network on `texts`, which are the data's words as that network reads them."""
        from snasa_core.models.neural.loop import train

        def build() -> BaselineNetwork:
            return cls.network_type(reader, classes=len(data.classes), **arguments)

        network, history, held_out = train(build, texts, data, settings.training)
        return Fitted(cls(network, reader), held_out, history)

    def batch(self, texts: Words) -> Any:
        return self.reader(texts)

    def move(self, device: str) -> None:
        backbones = [] if self.reader.backbone is None else [self.reader.backbone]
        move_together([self.network, *backbones], device)

    def save(self) -> State:
        network = State(self.network.arguments, self.network.arrays())
        return State.of(network=network, reader=self.reader.save())

    @classmethod
    def load(cls, state: State) -> Self:
        stored = state.part("network")
        reader = Reader.load(state.part("reader"))
        with keeping_random_state():
            network = cls.network_type(reader, **stored.values)
        return cls(network.restore(stored.arrays), reader)
