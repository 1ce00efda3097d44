"""The `snasa` kind: the paper's siamese BiLSTM, made fast and accurate by six departures.

1. A time step reads a word (the mean of its features), not a trigram: five times fewer steps.
2. A word's features are its morphs' trigrams, plus the morphs, the word and its 4- and 5-grams.
3. Beside each word it reads hints: what naive Bayes and the lexicon say of it.
4. The encoding is each LSTM unit's strongest state, beside the sum of the words.
5. A softmax layer, trained beside the contrastive loss, replaces the vote and gives probabilities.
6. In training, each sentence's words are moved a little in the direction that hurts most, unless
   the corpus is small.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.features import Encoded, hints_of
from snasa_core.models.inputs import FEW_ROWS, TrainingData
from snasa_core.models.neural.network import DIMENSIONS, Arrays, Objective, Tensors
from snasa_core.models.neural.recurrent import Recurrent
from snasa_core.models.neural.replay import PaddedSizes
from snasa_core.models.neural.siamese import OverFeatures
from snasa_core.stats.evidence import log_ratios
from snasa_core.text.lexicon import TAGS
from snasa_core.text.ragged import Ragged
from snasa_core.text.trigrams import is_whole_word

FEATURE_DROPOUT = 0.5
WORD_DROPOUT = 0.2
DROPOUT = 0.3
PERTURBATION = 0.06  # A sentence's embeddings are moved by this share of their length.
HINT_FOLDS = 8
_SPARE_BAGS = 64  # A GPU sums each bag in turn, so padding is shared among at least this many.


class Network(Recurrent):
    embedding_width = 48
    embedding_deviation = 0.01
    embedding_rate = 0.02
    units = 32
    rate = 4e-3
    passage_words = 192
    # Its time steps are tiny. Threads that wait for each other at every one gain nothing, and on a
    # busy machine make it ten times slower.
    most_threads = 1
    evidence: Tensor  # (feature, 2 * class): of the parts of words, and of whole words

    def __init__(self, vocabulary: np.ndarray, classes: int) -> None:
        hints = 2 * classes + TAGS
        super().__init__(vocabulary, classes, hints)
        self.is_whole_word = is_whole_word(vocabulary)[:, None]  # (feature, 1)
        self.register_buffer("evidence", torch.zeros(len(vocabulary), 2 * classes))
        self.dense = nn.Linear(2 * self.units + self.embedding_width + hints, DIMENSIONS)
        self.head = nn.Linear(DIMENSIONS, classes)

    def fit_evidence(self, texts: Encoded, data: TrainingData, rows: np.ndarray) -> Encoded:
        """Count the naive Bayes evidence of each feature, and give the texts their hints.

        A training row's hints come from the other folds, or they would give its label away.
        """
        rows = rows & data.native
        # Rows that are not counted get an extra fold, whose hints come from all the counted rows.
        folds = np.where(rows, data.groups % HINT_FOLDS, HINT_FOLDS)
        distinct_words = texts.texts.once(len(texts.features))
        hints = []
        for fold in range(HINT_FOLDS + 1):
            weights = np.where(rows & (folds != fold), data.weights, 0)
            word_counts = distinct_words.spread(data.targets * weights[:, None], len(texts.tags))
            counts = texts.features.spread(word_counts, self.embedding.num_embeddings)
            of_parts = log_ratios(np.where(self.is_whole_word, 0, counts), smoothing=3)
            of_words = log_ratios(np.where(self.is_whole_word, counts, 0), smoothing=1.5)
            evidence = np.hstack([of_parts, of_words / 2])
            hints.append(hints_of(texts, evidence))
        # The extra fold came last, so scoring uses the evidence of all the rows.
        self.evidence = self.tensor(evidence)
        return replace(texts, hints=np.stack(hints), folds=folds)

    def steps(self, batch: Encoded, sizes: PaddedSizes | None) -> tuple[Arrays, Ragged]:
        if batch.hints is None or batch.folds is None:
            # In scoring, a word has the same hints in every text, so it needs only one vector.
            hints = hints_of(batch, self.evidence.cpu().numpy())
            return _bag_arrays(batch.features) | {"hints": hints}, batch.texts

        # In training, hints depend on the text's fold, so each time step has its own vector.
        words, texts = batch.texts.renumbered(len(batch.features))
        bags = batch.features.take(words)
        if self.training:
            bags = bags.filter(torch.rand(len(bags.values)).numpy() > FEATURE_DROPOUT)
        features, bags = bags.renumbered(self.embedding.num_embeddings)
        owners = texts.owners
        hints = batch.hints[batch.folds[owners], batch.texts.values]  # (step, hint)
        arrays = {"features": features, "words": texts.values, "hints": hints}
        if sizes:
            arrays = {name: sizes.pad(name, array) for name, array in arrays.items()}
            # The added steps belong to an extra text, which nothing reads.
            added_steps = len(arrays["words"]) - len(owners)
            owners = np.append(owners, np.full(added_steps, len(texts)))
            bags = _padded(bags, sizes)
        steps = Ragged(np.arange(len(texts.values)), texts.offsets)
        return arrays | _bag_arrays(bags) | {"owners": owners}, steps

    def vectors(self, inputs: Tensors) -> Tensor:
        is_scoring = "features" not in inputs
        if is_scoring:
            return torch.cat([_means(inputs, self.embedding.weight), inputs["hints"]], dim=1)
        words = self._dropout(_means(inputs, self.embedding(inputs["features"])))
        steps = torch.cat([words.index_select(0, inputs["words"]), inputs["hints"]], dim=1)
        return nn.functional.dropout1d(steps, WORD_DROPOUT, self.training)  # (step, input)

    def adversarial_read(self, inputs: Tensors, objective: Objective) -> Tensor:
        """Move each text's embeddings along the loss's gradient (Miyato et al. 2017), and read."""
        vectors = self.vectors(inputs)  # (step, input)
        owners = inputs["owners"]  # (step,): its text
        probe = vectors.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(objective(self.read(probe, inputs)), probe)
        gradient[:, self.embedding_width :] = 0  # The hints stay as they are.

        def norms(values: Tensor) -> Tensor:
            squares = values[:, : self.embedding_width].square().sum(dim=1)
            # One more total than there are texts takes the steps that are only padding.
            totals = squares.new_zeros(len(inputs["order"]) + 1)
            return totals.index_add_(0, owners, squares).sqrt()

        scale = PERTURBATION * norms(vectors.detach()) / (norms(gradient) + 1e-12)  # (text,)
        return self.read(vectors + gradient * scale[owners, None], inputs)

    def read_out(self, inputs: Tensor, states: list[Tensor], real: Tensor) -> Tensor:
        # States lie between -1 and 1, so padding that is lowered by 2 is never the strongest.
        lowered = 2 * real - 2
        strongest = [(one + lowered).amax(dim=0) for one in states]
        words = inputs.sum(dim=0) / real.sum(dim=0).sqrt()
        return torch.relu(self.dense(self._dropout(torch.cat([*strongest, words], dim=1))))

    def _dropout(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        kept = (torch.rand_like(values) > DROPOUT).float()
        return values * (kept / (1 - DROPOUT))


def _bag_arrays(bags: Ragged) -> Arrays:
    """A bag is the features of one word."""
    return {"bag values": bags.values, "bag offsets": bags.offsets.astype(np.int32)}


def _means(inputs: Tensors, table: Tensor) -> Tensor:
    """(word, width): the mean of each word's bag of features."""
    values = inputs["bag values"]
    offsets = inputs["bag offsets"]
    sums = nn.functional.embedding_bag(values, table, offsets[:-1], mode="sum")
    return sums / offsets.diff().clamp(min=1)[:, None]


def _padded(bags: Ragged, sizes: PaddedSizes) -> Ragged:
    """Pad the features and the bags to the given sizes. The added features fill the added bags."""
    values = sizes.pad("bag values", bags.values)
    spare = sizes.size("bags", len(bags) + _SPARE_BAGS) - len(bags)
    ends = np.linspace(len(bags.values), len(values), spare + 1)[1:]
    return Ragged(values, np.append(bags.offsets, ends))


class NetworkOfFewRows(Network):
    """Few rows are learned in a few dozen steps. Perturbing them doubles the cost, for no gain."""

    rate = 1e-2
    patient_steps = 30

    def adversarial_read(self, inputs: Tensors, objective: Objective) -> Tensor:
        return self.read(self.vectors(inputs), inputs)


class Snasa(OverFeatures):
    network_type = Network

    @classmethod
    def network_for(cls, data: TrainingData) -> type[Recurrent]:
        rows = np.count_nonzero(data.native & ~data.dev)
        return NetworkOfFewRows if rows <= FEW_ROWS else Network
