"""SNASA made fast and accurate. It departs from the paper in six ways.

1. A time step reads a word (the mean of its features), not a trigram: five times fewer steps.
2. A word's features are its morphs' trigrams, plus the morphs, the word and its 4- and 5-grams.
3. Beside each word it reads hints: what naive Bayes and the lexicon say of it.
4. The encoding is each LSTM unit's strongest state, beside the sum of the words.
5. A softmax layer, trained beside the contrastive loss, replaces the vote and gives probabilities.
6. In training, each sentence's words are moved a little in the direction that hurts most.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.network import DIMENSIONS, Arrays, Tensors
from snasa_core.models.neural.recurrent import Encoded, Recurrent
from snasa_core.models.neural.replay import Room
from snasa_core.models.neural.siamese import OverFeatures
from snasa_core.stats.evidence import log_ratios
from snasa_core.text.lexicon import POLARITY, TAGS
from snasa_core.text.ragged import Ragged
from snasa_core.text.trigrams import is_whole_word

FEATURE_DROPOUT, WORD_DROPOUT, DROPOUT = 0.5, 0.2, 0.3
NUDGE = 0.06  # of the length of a sentence's embeddings
FOLDS = 8
_SPARE_BAGS = 64  # a GPU sums each bag in turn, so padding is shared among at least this many
_OF_TAG = np.column_stack([np.eye(TAGS, dtype=np.float32)[:, 1:], POLARITY])


class Network(Recurrent):
    width, units, initial_spread, rate, embedding_rate = 48, 32, 0.01, 4e-3, 0.02
    passage = 192
    # Its time steps are tiny. Threads that wait for each other at every one gain nothing, and on a
    # busy machine make it ten times slower.
    most_threads = 1
    evidence: Tensor  # (feature, 2 * class): of the parts of words, and of whole words

    def __init__(self, vocabulary: np.ndarray, classes: int) -> None:
        hints = 2 * classes + TAGS
        super().__init__(vocabulary, classes, hints)
        self.whole = is_whole_word(vocabulary)[:, None]
        self.register_buffer("evidence", torch.zeros(len(vocabulary), 2 * classes))
        self.dense = nn.Linear(2 * self.units + self.width + hints, DIMENSIONS)
        self.head = nn.Linear(DIMENSIONS, classes)

    def study(self, texts: Encoded, data: TrainingData, rows: np.ndarray) -> Encoded:
        """A training row's hints come from the other folds, or they would give its label away."""
        rows = rows & data.native
        folds = np.where(rows, data.groups % FOLDS, FOLDS)
        present = texts.texts.once(len(texts.features))
        hints = []
        for fold in range(FOLDS + 1):  # the last leaves nothing out
            counted = data.targets * (data.weights * (rows & (folds != fold)))[:, None]
            counts = texts.features.spread(
                present.spread(counted, len(texts.tags)), len(self.whole)
            )
            parts, whole = log_ratios(counts * ~self.whole, 3), log_ratios(counts * self.whole, 1.5)
            evidence = np.hstack([parts, whole / 2])
            hints.append(_hints(texts, evidence))
        self.evidence = self.tensor(evidence)
        return replace(texts, hints=np.stack(hints), folds=folds)

    def steps(self, batch: Encoded, room: Room | None) -> tuple[Arrays, Ragged]:
        if batch.hints is None or batch.folds is None:  # scoring: a vector for each word
            hints = _hints(batch, self.evidence.cpu().numpy())
            return _bag_arrays(batch.features) | {"hints": hints}, batch.texts
        words, texts = batch.texts.renumbered(len(batch.features))
        bags = batch.features.take(words)
        if self.training:
            bags = bags.filter(torch.rand(len(bags.values)).numpy() > FEATURE_DROPOUT)
        features, bags = bags.renumbered(len(self.whole))
        owners = texts.owners
        hints = batch.hints[batch.folds[owners], batch.texts.values]
        arrays = {"features": features, "words": texts.values, "hints": hints}
        if room:  # no text reads the padding, and its steps belong to one text more than there are
            arrays = {name: room.repeated(name, array) for name, array in arrays.items()}
            owners = np.append(owners, np.full(len(arrays["words"]) - len(owners), len(texts)))
            bags = _padded(bags, room)
        steps = Ragged(np.arange(len(texts.values)), texts.offsets)
        return arrays | _bag_arrays(bags) | {"owners": owners}, steps

    def vectors(self, inputs: Tensors) -> Tensor:
        if "features" not in inputs:
            return torch.cat([_means(inputs, self.embedding.weight), inputs["hints"]], dim=1)
        words = self._dropout(_means(inputs, self.embedding(inputs["features"])))
        steps = torch.cat([words.index_select(0, inputs["words"]), inputs["hints"]], dim=1)
        return nn.functional.dropout1d(steps, WORD_DROPOUT, self.training)  # (step, input)

    def read_hardened(self, inputs: Tensors, objective: Callable[[Tensor], Tensor]) -> Tensor:
        vectors, owners = self.vectors(inputs), inputs["owners"]
        probe = vectors.detach().requires_grad_()
        (slope,) = torch.autograd.grad(objective(self.read(probe, inputs)), probe)
        slope[:, self.width :] = 0

        def lengths(values: Tensor) -> Tensor:
            squares = values[:, : self.width].square().sum(dim=1)
            totals = squares.new_zeros(len(inputs["order"]) + 1)
            return totals.index_add_(0, owners, squares).sqrt()

        scale = NUDGE * lengths(vectors.detach()) / (lengths(slope) + 1e-12)  # (text,)
        return self.read(vectors + slope * scale[owners, None], inputs)

    def read_out(self, inputs: Tensor, states: list[Tensor], real: Tensor) -> Tensor:
        strongest = [(one + (2 * real - 2)).amax(dim=0) for one in states]  # between -1 and 1
        words = inputs.sum(dim=0) / real.sum(dim=0).sqrt()
        return torch.relu(self.dense(self._dropout(torch.cat([*strongest, words], dim=1))))

    def _dropout(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values * ((torch.rand_like(values) > DROPOUT) / (1 - DROPOUT))


def _bag_arrays(bags: Ragged) -> Arrays:
    return {"bag values": bags.values, "bag offsets": bags.offsets.astype(np.int32)}


def _means(inputs: Tensors, table: Tensor) -> Tensor:
    """(word, width): the mean of each word's bag of features."""
    values, offsets = inputs["bag values"], inputs["bag offsets"]
    sums = nn.functional.embedding_bag(values, table, offsets[:-1], mode="sum")
    return sums / offsets.diff().clamp(min=1)[:, None]


def _padded(bags: Ragged, room: Room) -> Ragged:
    values = room.repeated("bag values", bags.values)
    spare = room.size("bags", len(bags) + _SPARE_BAGS) - len(bags)
    ends = np.linspace(len(bags.values), len(values), spare + 1)[1:]
    return Ragged(values, np.append(bags.offsets, ends))


def _hints(batch: Encoded, evidence: np.ndarray) -> np.ndarray:
    """(word, hint): the mean evidence of its parts, its own, and its place in the lexicon."""
    sums = batch.features.sums(evidence)
    sums[:, : sums.shape[1] // 2] /= np.maximum(batch.features.lengths, 1)[:, None]
    return np.hstack([sums, _OF_TAG[batch.tags]])


class Snasa(OverFeatures):
    network_type = Network
