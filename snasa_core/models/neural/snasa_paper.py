"""SNASA as published: trigrams, a BiLSTM, eq. 2, the loss of eq. 3 and a vote among references.

docs/models.md lists what the paper leaves open, and the choice made for each.
"""

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.neural.network import DIMENSIONS, Arrays, Tensors
from snasa_core.models.neural.recurrent import Encoded, Recurrent
from snasa_core.models.neural.replay import Room
from snasa_core.models.neural.siamese import OverFeatures
from snasa_core.text.ragged import Ragged


class Network(Recurrent):
    width, units, initial_spread, rate, embedding_rate = 64, 128, 0.1, 2e-3, 0.3
    passage = 64

    def __init__(self, vocabulary: np.ndarray, classes: int) -> None:
        super().__init__(vocabulary, classes)
        self.dense = nn.Linear(2 * self.units, DIMENSIONS)
        nn.init.zeros_(self.dense.bias)
        for name, bias in self.directions.named_parameters():
            if "bias_hh" in name:  # forget gates start nearly shut: nearby trigrams come first
                nn.init.constant_(bias[self.units : 2 * self.units], -2)

    def steps(self, batch: Encoded, room: Room | None) -> tuple[Arrays, Ragged]:
        # The paper feeds the LSTM one-hot trigrams; an embedding factorizes that input matrix.
        sequences = batch.texts.expand(batch.features)  # a time step per trigram
        trigrams, steps = sequences.renumbered(self.embedding.num_embeddings)
        return {"trigrams": room.repeated("trigrams", trigrams) if room else trigrams}, steps

    def vectors(self, inputs: Tensors) -> Tensor:
        return self.embedding(inputs["trigrams"])

    def read_out(self, inputs: Tensor, states: list[Tensor], real: Tensor) -> Tensor:
        # The paper does not say how states become the "encodings" [fw, bw]. The last state, 100
        # steps on, learns next to nothing from this loss, so they are summed.
        encodings = torch.cat([(one * real).sum(dim=0) for one in states], dim=1)
        encodings = encodings / real.sum(dim=0).sqrt()
        # Section 4.2 applies a ReLU to the BiLSTM's output, and eq. 2 another to the dense layer's.
        return torch.relu(self.dense(torch.relu(encodings)))

    def loss(self, vectors: Tensor, labels: Tensor, weights: Tensor) -> float:
        return 0  # the contrastive loss is the only one

    def centre_on(self, truth: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        return held_out

    def probabilities(self, vectors: Tensor) -> Tensor:
        """Each class's share of the matches. The mean cosine, worth under a vote, breaks ties."""
        cosines = self.similarities(vectors)  # (text, reference)
        members = nn.functional.one_hot(self.reference_classes, self.classes).float()
        votes = (cosines > self.threshold) + (cosines + 1e-6) / len(members)
        votes = votes @ (members / members.sum(dim=0).clamp(min=1))  # (text, class)
        return votes / votes.sum(dim=1, keepdim=True)


class SnasaPaper(OverFeatures):
    network_type = Network
