"""One network in training: its steps, on rows or on pairs, and its running average."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.losses import contrastive
from snasa_core.models.neural.network import Arrays, Batch, Network, SiameseNetwork, Tensors
from snasa_core.models.neural.recurrent import Recurrent
from snasa_core.models.neural.replay import Replayer, Room
from snasa_core.models.pairs import ROUNDS, block_size

REFERENCES = 100  # per class, as in the paper
FINISHED_ON = 200  # training rows, where none is held out
AVERAGE_EVERY = 8  # steps
HELPER_WEIGHT = 0.5  # in a siamese network's softmax loss
_SORTED_TOGETHER = 16  # blocks; texts of like length waste little on padding
# A training pass over a step's texts. It is given the loss as a function of their vectors.
Forward = Callable[[Callable[[Tensor], Tensor]], Tensor]


@dataclass(frozen=True)
class Block:
    """One step's rows, and what the loss needs to know of them.

    The targets are `labels` and `weights`, and for a siamese network `pairs` and `pair weights`.
    A pair is its left and right, as positions among the rows, and y.
    """

    rows: np.ndarray
    targets: Arrays


class Run:
    """Trains on every row that is not held out."""

    def __init__(self, network: Network, texts: Batch, data: TrainingData, held: np.ndarray):
        self.network, self.data, self.held = network.train(), data, held
        self.texts = network.study(texts, data, ~data.dev & ~held)
        self.average = network.twin().eval()
        self.optimizers = network.optimizers()
        self.rng = np.random.default_rng(data.seed)
        self.rounds = list(self._rounds())
        self.steps = 0

    def epoch(self, number: int, tick: Callable[[], object]) -> Tensor:
        """The mean loss, then any pair accuracy. They stay on the device, so as not to wait."""
        blocks, measures = self.rounds[(number - 1) % len(self.rounds)], []
        for i in self.rng.permutation(len(blocks)):
            measures.append(self._step(blocks[i]))
            self.steps += 1
            if self.steps % AVERAGE_EVERY == 0 or self.steps == len(blocks) < AVERAGE_EVERY:
                self._update_average(len(blocks))
            tick()
        return torch.stack(measures).mean(dim=0)

    @torch.no_grad()
    def guess(self) -> np.ndarray:
        """Make the average ready to serve, and give its probabilities for the held-out rows."""
        rows = np.flatnonzero(self.held)
        if not len(rows):  # it learns from every row, so some of those must serve to finish it
            rows = np.flatnonzero(self.data.own)[:FINISHED_ON]
        vectors = self.average(self.texts.take(rows))
        self._finish(rows, vectors)
        return self.average.probabilities(vectors).cpu().numpy()[self.held[rows]]

    def _finish(self, rows: np.ndarray, vectors: Tensor) -> None:
        pass

    def _rounds(self) -> Iterator[list[Block]]:
        data, usable = self.data, ~self.data.dev & ~self.held
        weights, size = data.balanced_weights(usable), block_size(usable.sum())
        for _ in range(ROUNDS):
            rows = self.rng.permutation(np.flatnonzero(usable))
            stretch = np.arange(len(rows)) // (size * _SORTED_TOGETHER)
            rows = rows[np.lexsort([data.words.texts.lengths[rows], stretch])]
            blocks = np.array_split(rows, -(-len(rows) // size))
            yield [
                Block(one, {"labels": data.labels[one], "weights": weights[one]}) for one in blocks
            ]

    def _step(self, block: Block) -> Tensor:
        forward = partial(self.network.hardened, self.texts.take(block.rows))
        return self._learn(forward, self.network.tensors(block.targets))

    def _learn(self, forward: Forward, targets: Tensors) -> Tensor:
        loss, *others = self._measure(forward, targets)
        loss.backward()
        for group in self.optimizers[0].param_groups:
            torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return torch.stack([loss.detach(), *others])

    def _measure(self, forward: Forward, targets: Tensors) -> list[Tensor]:
        def objective(vectors: Tensor) -> Tensor:
            loss = self.network.loss(vectors, targets["labels"], targets["weights"])
            return torch.as_tensor(loss)

        return [objective(forward(objective))]

    @torch.no_grad()
    def _update_average(self, steps_per_epoch: int) -> None:
        """An exponential average of the weights over about the last epoch."""
        share = min(1.0, AVERAGE_EVERY / min(self.steps, steps_per_epoch))
        for mean, now in zip(self.average.parameters(), self.network.parameters(), strict=True):
            if now.requires_grad:
                mean.lerp_(now, share)


class PairedRun(Run):
    """Trains on every pair that has no held-out row."""

    average: SiameseNetwork

    def __init__(
        self, network: Network, texts: Batch, data: TrainingData, held: np.ndarray, margin: float
    ):
        super().__init__(network, texts, data, held)
        self.margin, self.references = margin, list(self._choose_references())
        self.room = Room()
        replayable = isinstance(network, Recurrent) and network.device.type == "cuda"
        self.replayer = Replayer(network.device) if replayable else None

    def _step(self, block: Block) -> Tensor:
        if self.replayer is None:
            return super()._step(block)
        network, block = self.network, _padded(block, self.room)
        assert isinstance(network, Recurrent)

        def step(inputs: Tensors) -> Tensor:
            network.zero_grad()  # a recording that failed may have left gradients
            # AdamW is recorded only with this flag, and warns if it has it at any other time.
            for group in self.optimizers[0].param_groups:
                group["capturable"] = torch.cuda.is_current_stream_capturing()
            return self._learn(partial(network.read_hardened, inputs), inputs)

        texts: Any = self.texts.take(block.rows)
        return self.replayer.run(step, network.arrange(texts, self.room) | block.targets)

    def _finish(self, rows: np.ndarray, vectors: Tensor) -> None:
        network = self.average
        network.set_references([self.texts.take(rows) for rows in self.references])
        same = network.tensor(self.data.labels[rows])[:, None] == network.reference_classes
        network.threshold = _halfway(network.similarities(vectors), same, ~same)

    def _rounds(self) -> Iterator[list[Block]]:
        data, held = self.data, self.held
        assert data.pairs is not None
        round_, block, left, right, y = (
            data.pairs[name].to_numpy() for name in ("round", "block", "left", "right", "y")
        )
        weights = data.balanced_weights(~data.dev & ~data.helper) + data.helper
        alone = weights * np.where(data.helper, HELPER_WEIGHT, 1).astype(np.float32)
        for number in np.unique(round_):
            usable = np.flatnonzero((round_ == number) & ~held[left] & ~held[right])
            blocks = []
            for pairs in np.split(usable, np.flatnonzero(np.diff(block[usable])) + 1):
                rows, at = np.unique(np.stack([left[pairs], right[pairs]]), return_inverse=True)
                targets = {"labels": data.labels[rows], "weights": alone[rows]}
                targets["pairs"] = np.column_stack([*at, y[pairs]])
                targets["pair weights"] = weights[left[pairs]]
                blocks.append(Block(rows, targets))
            yield blocks

    def _choose_references(self) -> Iterator[np.ndarray]:
        """For each class, paired sentences of the rich corpus, or of the target if it has none."""
        data = self.data
        paired = np.unique(np.concatenate([b.rows for blocks in self.rounds for b in blocks]))
        paired = self.rng.permutation(paired[data.trusted[paired]])
        for label in range(len(data.classes)):
            rows = paired[data.labels[paired] == label]
            yield (rows[data.helper[rows]] if data.helper[rows].any() else rows)[:REFERENCES]

    def _measure(self, forward: Forward, targets: Tensors) -> list[Tensor]:
        left, right, y = targets["pairs"].T

        def objective(vectors: Tensor) -> tuple[Tensor, Tensor]:
            unit = torch.nn.functional.normalize(vectors, dim=1)  # (sentence, DIMENSIONS)
            cosine = (unit @ unit.T).flatten().index_select(0, left * len(unit) + right)  # (pair,)
            paired = contrastive(cosine, y, self.margin, targets["pair weights"])
            alone = self.network.loss(vectors, targets["labels"], targets["weights"])
            return paired + alone, cosine.detach()

        loss, cosine = objective(forward(lambda vectors: objective(vectors)[0]))
        same, different = y > 0, y < 0  # padding is neither
        correct = torch.where(cosine > _halfway(cosine, same, different), same, different)
        return [loss, correct.sum() / (same | different).sum()]


def _padded(block: Block, room: Room) -> Block:
    """With further rows and pairs that weigh nothing, so that the loss stays as it is."""
    targets = {name: room.repeated(name, array) for name, array in block.targets.items()}
    for name in ("weights", "pair weights"):
        real = len(block.targets[name])
        targets[name][real:] = 0
        targets[name] *= len(targets[name]) / real  # the losses are means
    targets["pairs"][len(block.targets["pairs"]) :, 2] = 0
    return Block(room.repeated("rows", block.rows), targets)


def _halfway(cosines: Tensor, same: Tensor, different: Tensor) -> Tensor:
    """The cosine midway between the mean of same pairs and that of different ones."""
    means = [(cosines * some).sum() / some.sum().clamp(min=1) for some in (same, different)]
    return (means[0] + means[1]) / 2
