"""The BiLSTM over embedded features that `snasa` and `snasa-paper` share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.neural.network import Arrays, SiameseNetwork, Tensors
from snasa_core.models.neural.optimizers import optimizers_for
from snasa_core.models.neural.padding import padded_groups, read_groups, real_steps
from snasa_core.models.neural.replay import Room
from snasa_core.text.ragged import Ragged


@dataclass(frozen=True)
class Encoded:
    texts: Ragged  # for each text, its words
    features: Ragged  # for each word, its feature ids
    tags: np.ndarray  # for each word, what the lexicon says
    # In training only: (fold, word, hint), and the fold whose hints each text reads.
    hints: np.ndarray | None = None
    folds: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Encoded":
        folds = None if self.folds is None else self.folds[rows]
        return replace(self, texts=self.texts.take(rows), folds=folds)

    def passages(self, words: int) -> "Encoded":
        """Of long texts, a training step reads a random passage each. Scoring reads them whole."""
        texts = self.texts
        if len(texts.values) <= words * len(texts):
            return self
        spare = np.maximum(texts.lengths - words, 0)
        starts = texts.offsets[:-1] + (torch.rand(len(texts)).numpy() * (spare + 1)).astype(int)
        at = np.arange(len(texts.values)) - starts[texts.owners]
        return replace(self, texts=texts.filter((at >= 0) & (at < words)))


class Recurrent(SiameseNetwork):
    """`arrange` does all of a pass's work on the host, so that a GPU can replay the rest."""

    width: ClassVar[int]  # of an embedding
    units: ClassVar[int]  # of each direction
    initial_spread: ClassVar[float]  # of the embeddings
    rate: ClassVar[float]
    embedding_rate: ClassVar[float]
    passage: ClassVar[int]  # words

    def __init__(self, vocabulary: np.ndarray, classes: int, hints: int = 0) -> None:
        super().__init__()
        self.classes = classes
        initial = torch.randn(len(vocabulary), self.width).mul_(self.initial_spread)
        self.embedding = nn.Embedding.from_pretrained(initial, freeze=False, sparse=True)
        self.directions = nn.ModuleList(nn.LSTM(self.width + hints, self.units) for _ in range(2))

    def steps(self, batch: Encoded, room: Room | None) -> tuple[Arrays, Ragged]:
        """What `vectors` needs, padded to any `room`, and the vector that each time step reads."""
        raise NotImplementedError

    def vectors(self, inputs: Tensors) -> Tensor:
        raise NotImplementedError

    def read_out(self, inputs: Tensor, states: list[Tensor], real: Tensor) -> Tensor:
        """Gives (text, DIMENSIONS).

        `inputs` is (time, text, input), each direction's `states` are (time, text, units), and
        `real` is (time, text, 1), with 0 for padding.
        """
        raise NotImplementedError

    def optimizers(self) -> list[torch.optim.Optimizer]:
        return optimizers_for(self, self.rate, self.embedding_rate)

    def arrange(self, batch: Encoded, room: Room | None = None) -> Arrays:
        arrays, steps = self.steps(batch.passages(self.passage) if self.training else batch, room)
        after_padding = Ragged(steps.values + 1, steps.offsets)  # `read` puts its vector first
        return arrays | padded_groups(after_padding, 0, self.device)

    def forward(self, batch: Encoded) -> Tensor:
        inputs = self.tensors(self.arrange(batch))
        return self.read(self.vectors(inputs), inputs)

    def hardened(self, batch: Encoded, objective: Callable[[Tensor], Tensor]) -> Tensor:
        return self.read_hardened(self.tensors(self.arrange(batch)), objective)

    def read_hardened(self, inputs: Tensors, objective: Callable[[Tensor], Tensor]) -> Tensor:
        return self.read(self.vectors(inputs), inputs)

    def read(self, vectors: Tensor, inputs: Tensors) -> Tensor:
        vectors = nn.functional.pad(vectors, (0, 0, 1, 0))

        def group(at: Tensor) -> Tensor:
            steps = [vectors.index_select(0, one.flatten()).unflatten(0, one.shape) for one in at]
            states = [lstm(x)[0] for lstm, x in zip(self.directions, steps, strict=True)]
            return self.read_out(steps[0], states, real_steps(at[0], 0))

        return read_groups(inputs, group)
