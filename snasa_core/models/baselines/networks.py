"""The model protocol for the baselines that are networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import torch

from snasa_core.models.baselines.grid import Point, search
from snasa_core.models.baselines.readers import Reader
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.classifier import Neural
from snasa_core.models.neural.devices import explaining_gpu_errors, move_together
from snasa_core.models.neural.network import Network
from snasa_core.models.neural.optimizers import optimizers_for
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.text.words import Words

DROPOUT = 0.4
CHANGE_RATE = 0.05  # of word vectors


class BaselineNetwork(Network):
    """`shape` holds the arguments that build it again, less the reader."""

    def __init__(self, **shape: Any) -> None:
        super().__init__()
        self.shape, self.dropout = shape, torch.nn.Dropout(DROPOUT)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return optimizers_for(self, self.shape["rate"], CHANGE_RATE)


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
    def candidates(
        cls, settings: ModelSettings, data: TrainingData
    ) -> Iterator[tuple[Point, Fitted]]:
        raise NotImplementedError

    @classmethod
    def trained(
        cls, reader: Reader, texts: Any, data: TrainingData, settings: ModelSettings, **shape: Any
    ) -> Fitted:
        from snasa_core.models.neural.loop import train

        def build() -> BaselineNetwork:
            return cls.network_type(reader, classes=len(data.classes), **shape)

        network, history, held_out = train(build, texts, data, settings.training)
        return Fitted(cls(network, reader), held_out, history)

    def batch(self, texts: Words) -> Any:
        return self.reader(texts)

    def move(self, device: str) -> None:
        backbones = [] if self.reader.backbone is None else [self.reader.backbone]
        move_together([self.network, *backbones], device)

    def save(self) -> State:
        network = State(self.network.shape, self.network.arrays())
        return State.of(network=network, reader=self.reader.save())

    @classmethod
    def load(cls, state: State) -> Self:
        stored, reader = state.part("network"), Reader.load(state.part("reader"))
        with torch.random.fork_rng(devices=[]):  # leave the caller's generator as it was
            return cls(cls.network_type(reader, **stored.values).restore(stored.arrays), reader)
