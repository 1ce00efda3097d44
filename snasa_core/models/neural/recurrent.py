"""The BiLSTM over embedded features that the kinds `snasa` and `snasa-paper` share.

A pass has three parts. `arrange` turns texts into padded arrays on the host, `vectors` embeds them
on the device, and `read` runs the LSTMs. Only the first depends on the texts' lengths, so a GPU can
record the other two and replay them.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.features import Encoded
from snasa_core.models.groups import padded_groups
from snasa_core.models.neural.network import Arrays, Objective, SiameseNetwork, Tensors
from snasa_core.models.neural.optimizers import Optimizer, optimizers_for
from snasa_core.models.neural.padding import read_groups, real_steps
from snasa_core.models.neural.replay import PaddedSizes
from snasa_core.text.ragged import Ragged


class Recurrent(SiameseNetwork):
    """A subclass sets the sizes, and fills in `steps`, `vectors` and `read_out`."""

    embedding_width: ClassVar[int]
    embedding_deviation: ClassVar[float]  # The embeddings start with this standard deviation.
    embedding_rate: ClassVar[float]
    units: ClassVar[int]  # Each direction has this many.
    rate: ClassVar[float]
    passage_words: ClassVar[int]  # Training reads this much of a long text. Scoring reads it all.

    def __init__(self, vocabulary: np.ndarray, classes: int, hints: int = 0) -> None:
        super().__init__()
        self.classes = classes
        initial = torch.randn(len(vocabulary), self.embedding_width).mul_(self.embedding_deviation)
        self.embedding = nn.Embedding.from_pretrained(initial, freeze=False, sparse=True)
        self.directions = nn.ModuleList(
            nn.LSTM(self.embedding_width + hints, self.units) for _ in range(2)
        )

    def steps(self, batch: Encoded, sizes: PaddedSizes | None) -> tuple[Arrays, Ragged]:
        """Return the arrays that `vectors` needs, and which of its rows each time step reads.

        If `sizes` are given, the arrays are padded to them.
        """
        raise NotImplementedError

    def vectors(self, inputs: Tensors) -> Tensor:
        """(row, input): the vectors that the time steps read."""
        raise NotImplementedError

    def read_out(self, inputs: Tensor, states: list[Tensor], real: Tensor) -> Tensor:
        """Pool the LSTMs' states into (text, DIMENSIONS).

        `inputs` is (time, text, input), each direction's `states` are (time, text, units), and
        `real` is (time, text, 1), with 0 for padding.
        """
        raise NotImplementedError

    def optimizers(self) -> list[Optimizer]:
        return optimizers_for(self, self.rate, self.embedding_rate)

    def arrange(self, batch: Encoded, sizes: PaddedSizes | None = None) -> Arrays:
        if self.training:
            batch = _passages(batch, self.passage_words)
        arrays, steps = self.steps(batch, sizes)
        # Row 0 is kept for padding, and `read` puts a vector of zeros there.
        shifted = Ragged(steps.values + 1, steps.offsets)
        return arrays | padded_groups(shifted, padding=0, on_gpu=self.on_gpu)

    def forward(self, batch: Encoded) -> Tensor:
        inputs = self.tensors(self.arrange(batch))
        return self.read(self.vectors(inputs), inputs)

    def adversarial_forward(self, batch: Encoded, objective: Objective) -> Tensor:
        return self.adversarial_read(self.tensors(self.arrange(batch)), objective)

    def adversarial_read(self, inputs: Tensors, objective: Objective) -> Tensor:
        """The part of `adversarial_forward` that runs on the device."""
        return self.read(self.vectors(inputs), inputs)

    def read(self, vectors: Tensor, inputs: Tensors) -> Tensor:
        table = nn.functional.pad(vectors, (0, 0, 1, 0))  # (1 + row, input)
        return read_groups(inputs, lambda group: self.read_group(table, group))

    def read_group(self, table: Tensor, group: Tensor) -> Tensor:
        """(text, DIMENSIONS) for one group of rows of the table. `portable.tracing` exports it."""

        def look_up(ids: Tensor) -> Tensor:
            return table.index_select(0, ids.flatten()).view(*ids.shape, -1)

        sequences = [look_up(ids) for ids in group]  # (time, text, input) for each direction
        states = [lstm(one)[0] for lstm, one in zip(self.directions, sequences, strict=True)]
        return self.read_out(sequences[0], states, real_steps(group[0], padding=0))


def _passages(batch: Encoded, words: int) -> Encoded:
    """Cut each text to a random passage of so many words, if the mean text is longer."""
    texts = batch.texts
    if len(texts.values) <= words * len(texts):
        return batch
    excess = np.maximum(texts.lengths - words, 0)
    starts = texts.offsets[:-1] + (torch.rand(len(texts)).numpy() * (excess + 1)).astype(int)
    from_start = np.arange(len(texts.values)) - starts[texts.owners]
    in_passage = (from_start >= 0) & (from_start < words)
    return replace(batch, texts=texts.filter(in_passage))
