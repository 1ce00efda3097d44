"""SNASA made fast and accurate. It departs from the paper in four ways.

1. A time step reads a word (the mean of its features), not a trigram: five times fewer steps.
2. A word's features are its morphs' trigrams, plus the morphs, the word and its 4- and 5-grams.
3. The encoding is each LSTM unit's strongest state, beside the sum of the words.
4. A softmax layer, trained beside the contrastive loss, replaces the vote and gives probabilities.
"""

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.network import DIMENSIONS, WIDTH, Encoded, SiameseNetwork
from snasa_core.models.siamese import Siamese
from snasa_core.text.words import Ragged

FEATURE_DROPOUT, WORD_DROPOUT, DROPOUT = 0.3, 0.2, 0.3
HELPER_WEIGHT = 0.5  # in the softmax loss


class Network(SiameseNetwork):
    units, initial_spread, embedding_rate = 64, 0.01, 0.1

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features, classes)
        self.dense = nn.Linear(2 * self.units + WIDTH, DIMENSIONS)
        self.head = nn.Linear(DIMENSIONS, classes)
        self.dropout = nn.Dropout(DROPOUT)

    def steps(self, batch: Encoded) -> tuple[Tensor, Ragged]:
        words, at = np.unique(batch.texts.values, return_inverse=True)
        bags = batch.features.take(words)
        if self.training:
            bags = bags.filter(torch.rand(len(bags.values)).numpy() > FEATURE_DROPOUT)
        features, in_bags = np.unique(bags.values, return_inverse=True)
        vectors = nn.functional.embedding_bag(
            self.tensor(in_bags),
            self.embedding(self.tensor(features)),
            self.tensor(bags.offsets),
            include_last_offset=True,
        )  # (word, WIDTH)
        vectors = nn.functional.dropout1d(vectors, WORD_DROPOUT, self.training)
        return self.dropout(vectors), Ragged(at, batch.texts.offsets)

    def read_out(self, inputs: Tensor, states: Tensor, real: Tensor) -> Tensor:
        strongest = (states - 2 * (1 - real)).max(dim=0).values  # states lie between -1 and 1
        words = inputs.sum(dim=0) / real.sum(dim=0).sqrt()
        return torch.relu(self.dense(self.dropout(torch.cat([strongest, words], dim=1))))

    def loss(
        self, pair_loss: Tensor, vectors: Tensor, labels: Tensor, weights: Tensor, helper: Tensor
    ) -> Tensor:
        each = nn.functional.cross_entropy(self.head(vectors), labels, reduction="none")
        return pair_loss + (each * weights * torch.where(helper, HELPER_WEIGHT, 1.0)).mean()

    def probabilities(self, vectors: Tensor) -> Tensor:
        return self.head(vectors).softmax(dim=1)


class Snasa(Siamese):
    network_type = Network
