"""One network in training: its steps, on rows or on pairs, and the running average of its weights.

The average is what is validated and served. A block is the rows of one step, and a round is the
blocks of one epoch. A few rounds are laid out in advance, and the epochs take them in turn.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.losses import contrastive, halfway
from snasa_core.models.neural.network import (
    Arrays,
    Batch,
    Network,
    Objective,
    SiameseNetwork,
    Tensors,
)
from snasa_core.models.neural.recurrent import Recurrent
from snasa_core.models.neural.replay import PaddedSizes, Replayer
from snasa_core.models.pairs import ROUNDS, block_size

REFERENCES_PER_CLASS = 100  # The paper has as many.
STAND_IN_ROWS = 200  # If no row is held out, this many training rows set the matching threshold.
STEPS_BETWEEN_AVERAGES = 8
HELPER_WEIGHT = 0.5  # A helper's row has this weight in a siamese network's softmax loss.
# The rows of this many blocks are sorted by length together, so that little is spent on padding.
_BLOCKS_SORTED_TOGETHER = 16
# This is a training pass over a step's texts, which gives their vectors.
Forward = Callable[[Objective], Tensor]


@dataclass(frozen=True)
class Block:
    """One step's rows, and what the loss needs to know of them.

    The targets are `labels` and `weights`, and for a siamese network `pairs` and `pair weights`.
    A pair is its left and right, as positions among the rows, and y.
    """

    rows: np.ndarray
    targets: Arrays


class Run:
    """Trains on every row that is neither a dev row nor in the mask `held_out`."""

    def __init__(self, network: Network, texts: Batch, data: TrainingData, held_out: np.ndarray):
        self.network = network.train()
        self.data = data
        self.held_out = held_out
        self.texts = network.fit_evidence(texts, data, ~data.dev & ~held_out)
        self.average = network.snapshot().eval()
        self.optimizers = network.optimizers()
        self.rng = np.random.default_rng(data.seed)
        self.rounds = list(self._rounds())
        self.steps = 0

    @property
    def steps_per_epoch(self) -> int:
        return len(self.rounds[0])

    def epoch(self, number: int, after_step: Callable[[], object]) -> Tensor:
        """Train for an epoch, and return the mean loss and then any accuracy on pairs.

        They stay on the device, because reading them would wait for a GPU.
        """
        blocks = self.rounds[(number - 1) % len(self.rounds)]
        measures = []
        for i in self.rng.permutation(len(blocks)):
            measures.append(self._step(blocks[i]))
            self.steps += 1
            average_is_due = self.steps % STEPS_BETWEEN_AVERAGES == 0
            # Without this, a tiny corpus would validate its initial weights.
            ends_short_first_epoch = (
                self.steps == len(blocks) and len(blocks) < STEPS_BETWEEN_AVERAGES
            )
            if average_is_due or ends_short_first_epoch:
                self._update_average(len(blocks))
            after_step()
        return torch.stack(measures).mean(dim=0)

    @torch.no_grad()
    def validate(self) -> np.ndarray:
        """The average's probabilities for the held-out rows."""
        rows = self._judged_rows()
        vectors = self.average(self.texts.take(rows))
        probabilities = self.average.probabilities(vectors).cpu().numpy()
        return probabilities[self.held_out[rows]]

    def prepare_to_serve(self, network: Any) -> None:
        """`network` is the average, or a snapshot. With only a softmax head it needs nothing."""

    def _judged_rows(self) -> np.ndarray:
        rows = np.flatnonzero(self.held_out)
        return rows if len(rows) else np.flatnonzero(self.data.own)[:STAND_IN_ROWS]

    def _rounds(self) -> Iterator[list[Block]]:
        data = self.data
        usable = ~data.dev & ~self.held_out
        weights = data.balanced_weights(usable)
        size = block_size(usable.sum())
        for _ in range(ROUNDS):
            rows = self.rng.permutation(np.flatnonzero(usable))
            bucket = np.arange(len(rows)) // (size * _BLOCKS_SORTED_TOGETHER)
            rows = rows[np.lexsort([data.words.texts.lengths[rows], bucket])]
            yield [
                Block(some, {"labels": data.labels[some], "weights": weights[some]})
                for some in np.array_split(rows, math.ceil(len(rows) / size))
            ]

    def _step(self, block: Block) -> Tensor:
        forward = partial(self.network.adversarial_forward, self.texts.take(block.rows))
        return self._update_weights(forward, self.network.tensors(block.targets))

    def _update_weights(self, forward: Forward, targets: Tensors) -> Tensor:
        loss, *other_measures = self._measure(forward, targets)
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
        self.network.zero_grad()
        return torch.stack([loss.detach(), *other_measures])

    def _measure(self, forward: Forward, targets: Tensors) -> list[Tensor]:
        """A step's loss, followed by anything else that the history shows."""

        def objective(vectors: Tensor) -> Tensor:
            loss = self.network.loss(vectors, targets["labels"], targets["weights"])
            return torch.as_tensor(loss)

        vectors = forward(objective)
        return [objective(vectors)]

    @torch.no_grad()
    def _update_average(self, steps_per_epoch: int) -> None:
        """Keep an exponential average of the weights over about the last epoch."""
        share = min(1.0, STEPS_BETWEEN_AVERAGES / min(self.steps, steps_per_epoch))
        for mean, weight in zip(self.average.parameters(), self.network.parameters(), strict=True):
            if weight.requires_grad:
                mean.lerp_(weight, share)


class PairedRun(Run):
    """Trains a siamese network on every pair that has no held-out row."""

    average: SiameseNetwork

    def __init__(
        self,
        network: Network,
        texts: Batch,
        data: TrainingData,
        held_out: np.ndarray,
        margin: float,
    ):
        super().__init__(network, texts, data, held_out)
        self.margin = margin
        self.references = list(self._choose_references())
        self.sizes = PaddedSizes()
        replayable = isinstance(network, Recurrent) and network.device.type == "cuda"
        self.replayer = Replayer(network.device) if replayable else None

    def _step(self, block: Block) -> Tensor:
        if self.replayer is None:
            return super()._step(block)
        network = self.network
        assert isinstance(network, Recurrent)

        def step(inputs: Tensors) -> Tensor:
            network.zero_grad()  # A recording that failed may have left gradients.
            return self._update_weights(partial(network.adversarial_read, inputs), inputs)

        block = _padded(block, self.sizes)
        texts: Any = self.texts.take(block.rows)
        return self.replayer.run(step, network.arrange(texts, self.sizes) | block.targets)

    def validate(self) -> np.ndarray:
        if self.average.votes:
            self.prepare_to_serve(self.average)
        return super().validate()

    @torch.no_grad()
    def prepare_to_serve(self, network: SiameseNetwork) -> None:
        """Embed the reference sentences, and set the cosine above which two texts match."""
        network.set_references([self.texts.take(of_class) for of_class in self.references])
        rows = self._judged_rows()
        network.fit_match_threshold(network(self.texts.take(rows)), self.data.labels[rows])

    def _rounds(self) -> Iterator[list[Block]]:
        data = self.data
        assert data.pairs is not None
        rounds = data.pairs["round"].to_numpy()
        blocks = data.pairs["block"].to_numpy()
        left = data.pairs["left"].to_numpy()
        right = data.pairs["right"].to_numpy()
        y = data.pairs["y"].to_numpy()
        usable = ~self.held_out[left] & ~self.held_out[right]
        balanced = data.balanced_weights(~data.dev & ~data.helper)
        row_weights = np.where(data.helper, HELPER_WEIGHT, balanced)
        pair_weights = np.where(data.helper, 1, balanced)[left]

        def block_of(pairs: np.ndarray) -> Block:
            rows, positions = np.unique(np.stack([left[pairs], right[pairs]]), return_inverse=True)
            targets = {
                "labels": data.labels[rows],
                "weights": row_weights[rows],
                "pairs": np.column_stack([*positions, y[pairs]]),  # (pair, 3)
                "pair weights": pair_weights[pairs],
            }
            return Block(rows, targets)

        for number in np.unique(rounds):
            in_round = np.flatnonzero((rounds == number) & usable)
            block_starts = np.flatnonzero(np.diff(blocks[in_round])) + 1
            yield [block_of(pairs) for pairs in np.split(in_round, block_starts)]

    def _choose_references(self) -> Iterator[np.ndarray]:
        """For each class, paired rows of the helper corpus, or of the target if that has none."""
        data = self.data
        every_block = (block for blocks in self.rounds for block in blocks)
        paired = np.unique(np.concatenate([block.rows for block in every_block]))
        paired = self.rng.permutation(paired[data.trusted[paired]])
        for label in range(len(data.classes)):
            rows = paired[data.labels[paired] == label]
            if data.helper[rows].any():
                rows = rows[data.helper[rows]]
            yield rows[:REFERENCES_PER_CLASS]

    def _measure(self, forward: Forward, targets: Tensors) -> list[Tensor]:
        left, right, y = targets["pairs"].T

        def loss_and_cosines(vectors: Tensor) -> tuple[Tensor, Tensor]:
            unit = torch.nn.functional.normalize(vectors, dim=1)  # (sentence, DIMENSIONS)
            cosines = (unit @ unit.T).flatten().index_select(0, left * len(unit) + right)  # (pair,)
            pair_loss = contrastive(cosines, y, self.margin, targets["pair weights"])
            softmax_loss = self.network.loss(vectors, targets["labels"], targets["weights"])
            return pair_loss + softmax_loss, cosines.detach()

        def objective(vectors: Tensor) -> Tensor:
            loss, _ = loss_and_cosines(vectors)
            return loss

        loss, cosines = loss_and_cosines(forward(objective))
        # A pair that is only padding has a y of 0, and so is neither.
        same = y > 0
        different = y < 0
        judged_same = cosines > halfway(cosines, same, different)
        correct = torch.where(judged_same, same, different)
        return [loss, correct.sum() / (same | different).sum()]


def _padded(block: Block, sizes: PaddedSizes) -> Block:
    """Add rows and pairs that weigh nothing, so that the loss stays as it is."""
    targets = {name: sizes.pad(name, array) for name, array in block.targets.items()}
    for name in ("weights", "pair weights"):
        real = len(block.targets[name])
        targets[name][real:] = 0
        # The losses are means, which the padding would dilute.
        targets[name] *= len(targets[name]) / real
    y = targets["pairs"][:, 2]
    y[len(block.targets["pairs"]) :] = 0
    return Block(sizes.pad("rows", block.rows), targets)
