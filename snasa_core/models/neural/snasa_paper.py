"""The `snasa-paper` kind: SNASA as Choudhary et al. (2018) published it.

A BiLSTM reads character trigrams, and a dense layer (eq. 2) maps its states to the sentiment space.
It learns from the contrastive loss (eq. 3) alone, and labels a text by a vote among references.
docs/models.md lists what the paper leaves open, and the choice made for each.
"""

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.features import Encoded
from snasa_core.models.neural.network import DIMENSIONS, Arrays, Tensors, set_forget_bias
from snasa_core.models.neural.recurrent import Recurrent
from snasa_core.models.neural.replay import PaddedSizes
from snasa_core.models.neural.siamese import OverFeatures
from snasa_core.text.ragged import Ragged


class Network(Recurrent):
    embedding_width = 64
    embedding_deviation = 0.1
    embedding_rate = 0.3
    units = 128
    rate = 2e-3
    passage_words = 64
    votes = True

    def __init__(self, vocabulary: np.ndarray, classes: int) -> None:
        super().__init__(vocabulary, classes)
        self.dense = nn.Linear(2 * self.units, DIMENSIONS)
        nn.init.zeros_(self.dense.bias)
        # The forget gates start nearly shut, so that nearby trigrams are learned from first.
        set_forget_bias(self.directions, -2)

    def steps(self, batch: Encoded, sizes: PaddedSizes | None) -> tuple[Arrays, Ragged]:
        # The paper feeds the LSTM one-hot trigrams; an embedding factorizes that input matrix.
        sequences = batch.texts.expand(batch.features)  # (text, trigram)
        trigrams, steps = sequences.renumbered(self.embedding.num_embeddings)
        if sizes:
            trigrams = sizes.pad("trigrams", trigrams)
        return {"trigrams": trigrams}, steps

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
        """It has no softmax head, so the contrastive loss is the only one."""
        return 0

    def fit_thresholds(self, truth: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The paper's vote has no thresholds to fit."""
        return held_out

    def probabilities(self, vectors: Tensor) -> Tensor:
        """Each class's share of the matches. The mean cosine, worth under a vote, breaks ties."""
        cosines = self.similarities(vectors)  # (text, reference)
        members = nn.functional.one_hot(self.reference_classes, self.classes).float()
        matches = (cosines > self.threshold).float()
        tie_breaks = (cosines + 1e-6) / len(members)
        class_means = members / members.sum(dim=0).clamp(min=1)  # (reference, class)
        votes = (matches + tie_breaks) @ class_means  # (text, class)
        return votes / votes.sum(dim=1, keepdim=True)


class SnasaPaper(OverFeatures):
    network_type = Network
