"""SNASA as published: trigrams, a BiLSTM, eq. 2, the loss of eq. 3 and a vote among references.

docs/models.md lists what the paper leaves open, and the choice made for each.
"""

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.network import DIMENSIONS, Encoded, SiameseNetwork
from snasa_core.models.siamese import Siamese
from snasa_core.text.words import Ragged

# The paper feeds one-hot trigrams to the LSTM. An embedding is that input matrix, factorized.
WIDTH, UNITS = 64, 128
PFORGET = 2.0
PINIT = 0.1
PDROP = 0.0
PRELU = 1
POOL = 0


class Network(SiameseNetwork):
    def __init__(self, features: int, classes: int, margin: float) -> None:
        super().__init__(features, classes, margin, width=WIDTH, units=UNITS)
        self.dense = nn.Linear(2 * UNITS, DIMENSIONS)
        nn.init.normal_(self.embedding.weight, std=PINIT)
        nn.init.zeros_(self.dense.bias)
        with torch.no_grad():
            for name, bias in self.directions.named_parameters():
                if "bias_hh" in name:
                    bias[UNITS : 2 * UNITS] = (
                        PFORGET  # open forget gates: a tweet is 100 steps long
                    )

    def steps(self, batch: Encoded) -> tuple[Tensor, Ragged]:
        sequences = batch.texts.expand(batch.features)  # a time step per trigram
        trigrams, at = np.unique(sequences.values, return_inverse=True)
        return nn.functional.dropout(
            self.embedding(self.tensor(trigrams)), PDROP, self.training
        ), Ragged(at, sequences.offsets)

    def read_out(self, inputs: Tensor, states: list[Tensor], lengths: Tensor) -> Tensor:
        texts = torch.arange(len(lengths), device=self.device)
        last = torch.cat([state[lengths - 1, texts] for state in states], dim=1)  # [fw, bw]
        pad = (torch.arange(len(inputs))[:, None] >= lengths)[..., None]
        if POOL == 1:
            last = (torch.cat(states, dim=2) * ~pad).sum(0) / lengths[:, None].sqrt()
        if POOL == 2:
            last = (torch.cat(states, dim=2) - 2.0 * pad).max(0).values
        # Section 4.2 applies a ReLU to the BiLSTM's output, and eq. 2 another to the dense layer's.
        return torch.relu(self.dense(torch.relu(last) if PRELU else last))

    def probabilities(self, vectors: Tensor) -> Tensor:
        """Each class's share of the matches. The mean cosine, worth under a vote, breaks ties."""
        cosines = self.similarities(vectors)  # (text, reference)
        members = nn.functional.one_hot(self.reference_classes, self.classes).float()
        votes = (cosines > self.threshold) + (cosines + 1e-6) / len(members)
        votes = votes @ (members / members.sum(dim=0).clamp(min=1))  # (text, class)
        return votes / votes.sum(dim=1, keepdim=True)


class SnasaPaper(Siamese):
    network_type = Network
