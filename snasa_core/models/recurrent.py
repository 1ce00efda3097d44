"""The BiLSTM over embedded features that `snasa` and `snasa-paper` share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.network import SiameseNetwork
from snasa_core.text.ragged import Ragged

LONGEST = 2000  # time steps; a longer text keeps its start and its end
_STEPS_PER_BATCH = 8192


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


class Recurrent(SiameseNetwork):
    width: ClassVar[int]  # of an embedding
    units: ClassVar[int]  # of each direction
    initial_spread: ClassVar[float]  # of the embeddings
    rate: ClassVar[float]
    embedding_rate: ClassVar[float]

    def __init__(self, vocabulary: np.ndarray, classes: int, hints: int = 0) -> None:
        super().__init__()
        self.classes = classes
        initial = torch.randn(len(vocabulary), self.width) * self.initial_spread
        self.embedding = nn.Embedding.from_pretrained(initial, freeze=False, sparse=True)
        self.directions = nn.ModuleList(nn.LSTM(self.width + hints, self.units) for _ in range(2))

    def steps(self, batch: Encoded) -> tuple[Tensor, Ragged]:
        """Input vectors, and for each text the one that each time step reads."""
        raise NotImplementedError

    def read_out(self, inputs: Tensor, states: list[Tensor], real: Tensor) -> Tensor:
        """Gives (text, DIMENSIONS).

        `inputs` is (time, text, input), each direction's `states` are (time, text, units), and
        `real` is (time, text, 1), with 0 for padding.
        """
        raise NotImplementedError

    def optimizers(self) -> list[torch.optim.Optimizer]:
        dense = [p for p in self.parameters() if p is not self.embedding.weight]
        return [
            torch.optim.AdamW(dense, lr=self.rate, fused=self.device.type in ("cpu", "cuda")),
            RowAdagrad(self.embedding.weight, self.embedding_rate),
        ]

    def twin(self) -> Self:
        twin = super().twin()
        for module in twin.modules():
            if isinstance(module, nn.LSTM):
                module.flatten_parameters()  # as cuDNN needs them; a copy loses that
        return twin

    def forward(self, batch: Encoded) -> Tensor:
        return self.read(*self.steps(batch))

    def read(self, vectors: Tensor, steps: Ragged) -> Tensor:
        vectors = nn.functional.pad(vectors, (0, 0, 0, 1))  # last: padding
        outputs, order = [], []
        for rows in _similar_lengths(steps.lengths):
            # Each direction gets its own right-padded copy. Padding then comes after every real
            # step and changes nothing, without the cost of packed sequences.
            at = self.tensor(_pad(steps.take(rows), len(vectors) - 1))  # (direction, time, text)
            inputs = [nn.functional.embedding(one, vectors) for one in at]
            states = [lstm(x)[0] for lstm, x in zip(self.directions, inputs, strict=True)]
            real = (at[0] < len(vectors) - 1)[:, :, None].float()
            real[0] = 1  # an empty text reads one step of padding
            outputs.append(self.read_out(inputs[0], states, real))
            order.append(rows)
        if len(steps) == 1:
            return outputs[0]
        return torch.cat(outputs)[self.tensor(np.argsort(np.concatenate(order)))]


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one rate per embedding, for gradients that name each row once.

    PyTorch's own sorts the rows first, which on a GPU waits for the card at every step.
    """

    def __init__(self, table: Tensor, rate: float) -> None:
        super().__init__([table], {})
        self.table, self.rate, self.squares = table, rate, table.new_full((len(table),), 1e-20)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        assert self.table.grad is not None
        rows, gradient = self.table.grad._indices()[0], self.table.grad._values()
        self.squares.index_add_(0, rows, gradient.square().mean(dim=1))
        self.table.index_add_(0, rows, gradient * (-self.rate * self.squares[rows, None].rsqrt()))


def _similar_lengths(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of rows, longest first, in which padding is bounded and so is memory."""
    lengths = np.minimum(np.maximum(lengths, 1), LONGEST)
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        rows = order[: max(_STEPS_PER_BATCH // longest, 32)]
        rows = rows[lengths[rows] >= (longest - 32) / 2]
        yield rows
        order = order[len(rows) :]


def _pad(steps: Ragged, padding: int) -> np.ndarray:
    """(direction, time, text) indices, read forwards and backwards."""
    full = steps.lengths
    lengths = np.minimum(full, LONGEST)
    time = np.arange(max(lengths.max(), 1))[:, None]
    position = np.array([time + 0 * lengths, lengths - 1 - time])
    position += (position >= LONGEST // 2) * (full - lengths) + steps.offsets[:-1]
    return np.append(steps.values, padding)[np.where(time < lengths, position, -1)]
