"""SNASA made fast and accurate. It departs from the paper in four ways.

1. A time step reads a word (the mean of its features), not a trigram: five times fewer steps.
2. A word's features are its morphs' trigrams, plus the morphs, the word and its 4- and 5-grams.
3. All the LSTM's states are pooled, not just the last, beside the mean of the words.
4. A softmax layer, trained beside the contrastive loss, replaces the vote and gives probabilities.
"""

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.network import DIMENSIONS, Encoded, SiameseNetwork
from snasa_core.models.siamese import Siamese
from snasa_core.text.words import Ragged

WIDTH, UNITS = 64, 64
DROPOUT, WORD_DROPOUT = 0.3, 0.2
HELPER_WEIGHT = 0.5
PAIR = 1.0
SEP = 0
INIT = 0.1
FDROP = 0.0
BAG = 1.0
LSTMW = 1.0


class Network(SiameseNetwork):
    def __init__(self, features: int, classes: int, margin: float) -> None:
        super().__init__(features, classes, margin, width=WIDTH, units=UNITS)
        nn.init.normal_(self.embedding.weight, std=INIT)
        self.dense = nn.Linear(2 * UNITS + WIDTH, DIMENSIONS)
        self.head = nn.Linear(DIMENSIONS, classes)
        self.head2 = nn.Linear(DIMENSIONS, classes)
        self.dropout = nn.Dropout(DROPOUT)

    def steps(self, batch: Encoded) -> tuple[Tensor, Ragged]:
        words, at = np.unique(batch.texts.values, return_inverse=True)
        bags = batch.features.take(words)
        if self.training and FDROP:
            keep = np.random.random(len(bags.values)) > FDROP
            bags = Ragged.from_lengths(
                bags.values[keep], np.bincount(bags.owners[keep], minlength=len(bags))
            )
        features, in_bags = np.unique(bags.values, return_inverse=True)
        vectors = nn.functional.embedding_bag(
            self.tensor(in_bags),
            self.embedding(self.tensor(features)),
            self.tensor(bags.offsets),
            include_last_offset=True,
        )  # (word, WIDTH)
        vectors = nn.functional.dropout1d(vectors, WORD_DROPOUT, self.training)
        return self.dropout(vectors), Ragged(at, batch.texts.offsets)

    def read_out(self, inputs: Tensor, states: list[Tensor], lengths: Tensor) -> Tensor:
        padding = torch.arange(len(inputs), device=self.device)[:, None] >= lengths  # (time, text)
        strongest = (torch.cat(states, dim=2) - 2.0 * padding[..., None]).max(dim=0).values
        bag = inputs.sum(dim=0) / lengths[:, None].sqrt()
        return torch.relu(
            self.dense(self.dropout(torch.cat([strongest * LSTMW, bag * BAG], dim=1)))
        )

    def loss(
        self, pair_loss: Tensor, vectors: Tensor, labels: Tensor, weights: Tensor, helper: Tensor
    ) -> Tensor:
        logits = self.head(vectors)
        if SEP:
            logits = torch.where(helper[:, None], self.head2(vectors), logits)
        each = nn.functional.cross_entropy(logits, labels, reduction="none")
        return PAIR * pair_loss + (each * weights * torch.where(helper, HELPER_WEIGHT, 1.0)).mean()

    def probabilities(self, vectors: Tensor) -> Tensor:
        return self.head(vectors).softmax(dim=1)


class Snasa(Siamese):
    network_type = Network
