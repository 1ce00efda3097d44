"""The networks of the `encoder` kind: a small siamese head, alone and on a transformer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.neural.backbone import Backbone
from snasa_core.models.neural.network import DIMENSIONS, SiameseNetwork
from snasa_core.models.neural.optimizers import ClippedAdamW, Optimizer

DEVIATION = 0.1  # The transformer's vectors are scaled to this standard deviation.
DROPOUT = 0.5
RATE = 1e-3


@dataclass(frozen=True)
class Pooled:
    """Texts as the frozen transformer's (text, width) vectors."""

    vectors: np.ndarray

    def take(self, rows: np.ndarray) -> "Pooled":
        return Pooled(self.vectors[rows])


class Head(SiameseNetwork):
    centre: Tensor
    scale: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.dense = nn.Linear(width, DIMENSIONS)
        self.head = nn.Linear(DIMENSIONS, classes)

    def standardize_like(self, vectors: np.ndarray) -> None:
        self.centre = torch.from_numpy(vectors.mean(axis=0))
        self.scale = torch.from_numpy(DEVIATION / (vectors.std(axis=0) + 1e-3))

    def forward(self, batch: Any) -> Tensor:
        return self.top(self.tensor(batch.vectors))

    def top(self, pooled: Tensor) -> Tensor:
        """From (text, width) to (text, DIMENSIONS)."""
        standardized = (pooled - self.centre) * self.scale
        return torch.relu(self.dense(nn.functional.dropout(standardized, DROPOUT, self.training)))

    def top_weights(self) -> list[nn.Parameter]:
        return [*self.dense.parameters(), *self.head.parameters()]

    def optimizers(self) -> list[Optimizer]:
        return [ClippedAdamW(self.top_weights(), RATE)]


class EncoderNetwork(Head):
    """Its batches are token ids."""

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__(backbone.width, classes)
        self.backbone = backbone

    def forward(self, batch: Any) -> Tensor:
        return self.top(self.backbone(batch))
