"""The one training loop, shared by every network."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from snasa_core.evaluation.calibration import merit
from snasa_core.evaluation.metrics import confusion, scores
from snasa_core.models.network import Batch, SiameseNetwork
from snasa_core.models.protocol import History
from snasa_core.settings import TrainingSettings
from snasa_core.training.data import TrainingData
from snasa_core.training.devices import choose_device, explaining_memory
from snasa_core.training.losses import contrastive

REFERENCES = 100  # per class, as in the paper
AVERAGE_EVERY = 8  # steps
PATIENT_STEPS = 60  # small corpora wait at least this long for a better score
LEAST_PROGRESS = 0.001  # in log loss; an epoch that gains less does not prolong training
_TELL_EVERY = 10  # seconds
log = logging.getLogger(__name__)
Network = TypeVar("Network", bound=SiameseNetwork)


@dataclass(frozen=True)
class Block:
    """One step's rows, and its pairs as positions among them."""

    rows: np.ndarray
    pairs: Tensor  # (3, pair): left, right and y
    labels: Tensor
    weights: Tensor
    helper: Tensor


@explaining_memory()
@torch.random.fork_rng(devices=[])  # leave the caller's generator as it was
def train(
    build: Callable[[], Network], texts: Batch, data: TrainingData, settings: TrainingSettings
) -> tuple[Network, History, np.ndarray]:
    """Train until the held-out log loss stops falling.

    Gives the best epoch's network, a row per epoch, and that epoch's held-out probabilities.
    """
    torch.manual_seed(data.seed)
    device = choose_device(settings.device)
    # The first run gives the model. Any others only help to choose its epoch.
    runs = [Run(build().to(device), texts, data, held, settings.margin) for held in data.held_out]
    patience = max(settings.patience, PATIENT_STEPS // len(runs[0].rounds[0]))
    history: History = []
    lowest, progressed, told = np.inf, 0, time.monotonic()
    with tqdm(desc="training", unit="step", leave=False, disable=None) as bar:
        for epoch in range(1, settings.epochs + 1):
            bar.reset(sum(len(run.rounds[0]) for run in runs))
            bar.set_description(f"epoch {epoch}")
            (loss, pair_accuracy), *_ = [run.epoch(epoch, bar.update).tolist() for run in runs]
            guesses = np.concatenate([run.guess() for run in runs])
            measured = scores(confusion(data.truth, guesses.argmax(axis=1), len(data.classes)))
            row = {"epoch": epoch, "loss": loss, "pair_accuracy": pair_accuracy}
            row |= {name: float(measured[name]) for name in ("accuracy", "macro_f1")}
            history.append(row | {"log_loss": (now := merit(data.truth, guesses))})
            bar.set_postfix(loss=f"{loss:.3f}", dev_macro_f1=f"{row['macro_f1']:.3f}")
            quiet = not bar.disable or time.monotonic() - told < _TELL_EVERY  # else no terminal
            message = "epoch %d: loss %.3f, dev macro-F1 %.3f"
            log.log(logging.DEBUG if quiet else logging.INFO, message, epoch, loss, row["macro_f1"])
            told = told if quiet else time.monotonic()
            progressed = epoch if now < lowest - LEAST_PROGRESS else progressed
            if now < lowest:
                lowest, chosen, best, best_guesses = now, epoch, runs[0].average.twin(), guesses
            if epoch - progressed >= patience:
                break
    history = [row | {"chosen": row["epoch"] == chosen} for row in history]
    held_out = best.cpu().centre_on(data.truth, best_guesses)
    return best, history, held_out  # type: ignore[return-value]


class Run:
    """One network, trained on every pair that has no held-out row, and its running average."""

    def __init__(
        self,
        network: SiameseNetwork,
        texts: Batch,
        data: TrainingData,
        held: np.ndarray,
        margin: float,
    ) -> None:
        self.network, self.data, self.held, self.margin = network.train(), data, held, margin
        self.texts = network.study(texts, data, ~data.dev & ~held)
        self.average = network.twin().eval()
        self.optimizers = network.optimizers()
        self.rng = np.random.default_rng(data.seed)
        self.rounds = list(self._rounds())
        self.references = list(self._choose_references())
        self.steps = 0

    def epoch(self, number: int, tick: Callable[[], object]) -> Tensor:
        """Mean loss and pair accuracy on the training pairs. No step waits for the device."""
        blocks = self.rounds[(number - 1) % len(self.rounds)]
        total = torch.zeros(2, device=self.network.device)
        for i in self.rng.permutation(len(blocks)):
            total += self._step(blocks[i])
            self.steps += 1
            if self.steps % AVERAGE_EVERY == 0 or self.steps == len(blocks) < AVERAGE_EVERY:
                self._update_average(len(blocks))
            tick()
        return total / len(blocks)

    @torch.no_grad()
    def guess(self) -> np.ndarray:
        """Make the average ready to serve, and give its probabilities for the held-out rows."""
        network = self.average
        network.set_references([self.texts.take(rows) for rows in self.references])
        vectors = network(self.texts.take(np.flatnonzero(self.held)))
        same = network.tensor(self.data.labels[self.held])[:, None] == network.reference_classes
        network.threshold = _halfway(network.similarities(vectors), same)
        return network.probabilities(vectors).cpu().numpy()

    def _rounds(self) -> Iterator[list[Block]]:
        data, held, tensor = self.data, self.held, self.network.tensor
        assert data.pairs is not None
        round_, block, left, right, y = (
            data.pairs[name].to_numpy() for name in ("round", "block", "left", "right", "y")
        )
        weights = data.balanced_weights(~data.dev & ~data.helper) + data.helper
        for number in np.unique(round_):
            usable = np.flatnonzero((round_ == number) & ~held[left] & ~held[right])
            blocks = []
            for pairs in np.split(usable, np.flatnonzero(np.diff(block[usable])) + 1):
                rows, at = np.unique(np.stack([left[pairs], right[pairs]]), return_inverse=True)
                of_rows = (tensor(x[rows]) for x in (data.labels, weights, data.helper))
                blocks.append(Block(rows, tensor(np.stack([*at, y[pairs]])), *of_rows))
            yield blocks

    def _choose_references(self) -> Iterator[np.ndarray]:
        """For each class, paired sentences of the rich corpus, or of the target if it has none."""
        data = self.data
        paired = np.unique(np.concatenate([b.rows for blocks in self.rounds for b in blocks]))
        paired = self.rng.permutation(paired[data.given[paired]])
        for label in range(len(data.classes)):
            rows = paired[data.labels[paired] == label]
            yield (rows[data.helper[rows]] if data.helper[rows].any() else rows)[:REFERENCES]

    def _step(self, block: Block) -> Tensor:
        network, (left, right, y) = self.network, block.pairs

        def objective(vectors: Tensor) -> tuple[Tensor, Tensor]:
            unit = torch.nn.functional.normalize(vectors, dim=1)  # (sentence, DIMENSIONS)
            cosine = (unit @ unit.T)[left, right]  # (pair,)
            pair_loss = contrastive(cosine, y, self.margin, block.weights[left])
            loss = network.loss(pair_loss, vectors, block.labels, block.weights, block.helper)
            return loss, cosine.detach()

        batch = self.texts.take(block.rows)
        loss, cosine = objective(network.hardened(batch, lambda vectors: objective(vectors)[0]))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.optimizers[0].param_groups[0]["params"], 1.0)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        correct = (cosine > _halfway(cosine, y > 0)) == (y > 0)
        return torch.stack([loss.detach(), correct.float().mean()])

    @torch.no_grad()
    def _update_average(self, steps_per_epoch: int) -> None:
        """An exponential average of the weights over about the last epoch."""
        share = min(1.0, AVERAGE_EVERY / min(self.steps, steps_per_epoch))
        for mean, now in zip(self.average.parameters(), self.network.parameters(), strict=True):
            if now.requires_grad:
                mean.lerp_(now, share)


def _halfway(cosines: Tensor, same: Tensor) -> Tensor:
    """The cosine midway between the mean of same pairs and that of different ones."""
    means = [(cosines * some).sum() / some.sum().clamp(min=1) for some in (same, ~same)]
    return (means[0] + means[1]) / 2
