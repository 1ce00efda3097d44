"""What the siamese networks share: their input, the BiLSTM, and the reference sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.text.words import Ragged

WIDTH = 64  # of an embedding
DIMENSIONS = 128  # of the sentiment space; d in the paper
LONGEST = 2000  # time steps; a longer text keeps its start and its end
_STEPS_PER_BATCH = 16_384


@dataclass(frozen=True)
class Encoded:
    texts: Ragged  # for each text, its words
    features: Ragged  # for each word, its feature ids

    def take(self, rows: np.ndarray) -> "Encoded":
        return Encoded(self.texts.take(rows), self.features)


class SiameseNetwork(nn.Module):
    """Maps a text into the sentiment space. Both twins are this one module."""

    units: ClassVar[int]  # of each direction
    initial_spread: ClassVar[float]  # of the embeddings
    embedding_rate: ClassVar[float]
    references: Tensor  # (reference, DIMENSIONS), of unit length
    reference_classes: Tensor  # (reference,)
    threshold: Tensor  # two texts match if their cosine is above it

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.embedding = nn.Embedding(features, WIDTH, sparse=True)
        nn.init.normal_(self.embedding.weight, std=self.initial_spread)
        self.directions = nn.ModuleList(nn.LSTM(WIDTH, self.units) for _ in range(2))
        self.register_buffer("threshold", torch.zeros(()))
        self.register_buffer("references", torch.zeros(0, DIMENSIONS))
        self.register_buffer("reference_classes", torch.zeros(0, dtype=torch.long))

    def steps(self, batch: Encoded) -> tuple[Tensor, Ragged]:
        """Vectors (n, WIDTH), and for each text the vector that each time step reads."""
        raise NotImplementedError

    def read_out(self, inputs: Tensor, states: Tensor, real: Tensor) -> Tensor:
        """Gives (text, DIMENSIONS).

        `inputs` is (time, text, WIDTH), `states` is (time, text, 2 * units), and `real` is
        (time, text, 1), with 0 for padding.
        """
        raise NotImplementedError

    def probabilities(self, vectors: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(
        self, pair_loss: Tensor, vectors: Tensor, labels: Tensor, weights: Tensor, helper: Tensor
    ) -> Tensor:
        return pair_loss

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def forward(self, batch: Encoded) -> Tensor:
        vectors, steps = self.steps(batch)
        vectors = torch.cat([vectors, vectors.new_zeros(1, vectors.shape[1])])  # last: padding
        outputs, order = [], []
        for rows in _similar_lengths(steps.lengths):
            # Each direction gets its own right-padded copy. Padding then comes after every real
            # step and changes nothing, without the cost of packed sequences.
            ahead, back, lengths = _pad(steps.take(rows), padding=len(vectors) - 1)
            inputs = [nn.functional.embedding(self.tensor(at), vectors) for at in (ahead, back)]
            states = [lstm(x)[0] for lstm, x in zip(self.directions, inputs, strict=True)]
            real = self.tensor(np.arange(len(ahead))[:, None, None] < lengths[:, None]).float()
            outputs.append(self.read_out(inputs[0], torch.cat(states, dim=2), real))
            order.append(rows)
        return torch.cat(outputs)[self.tensor(np.argsort(np.concatenate(order)))]

    @torch.no_grad()
    def predict_proba(self, batch: Encoded) -> np.ndarray:
        return self.probabilities(self(batch)).cpu().numpy()

    @torch.no_grad()
    def set_references(self, per_class: list[Encoded]) -> None:
        self.references = nn.functional.normalize(torch.cat([self(b) for b in per_class]), dim=1)
        sizes = [len(batch.texts) for batch in per_class]
        self.reference_classes = self.tensor(np.repeat(np.arange(len(sizes)), sizes))

    def similarities(self, vectors: Tensor) -> Tensor:
        """(text, reference) cosines."""
        return nn.functional.normalize(vectors, dim=1) @ self.references.T


def _similar_lengths(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of rows, longest first, in which padding is bounded and so is memory."""
    lengths = np.clip(lengths, 1, LONGEST)
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        rows = order[: _STEPS_PER_BATCH // longest]
        rows = rows[lengths[rows] >= (longest - 32) / 2]
        yield rows
        order = order[len(rows) :]


def _pad(steps: Ragged, padding: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(time, text) indices read forwards and backwards, and the lengths; empty texts get one."""
    full = steps.lengths
    lengths = np.minimum(full, LONGEST)
    time = np.arange(max(lengths.max(), 1))[:, None]
    values = np.append(steps.values, padding)

    def at(position: np.ndarray) -> np.ndarray:
        position = position + (position >= LONGEST // 2) * (full - lengths)
        return values[np.where(time < lengths, steps.offsets[:-1] + position, -1)]

    return at(time), at(lengths - 1 - time), np.maximum(lengths, 1)
