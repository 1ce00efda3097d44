"""The one training loop, shared by every network."""

import copy
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import tqdm

from snasa_core.errors import SnasaError
from snasa_core.evaluation.metrics import confusion, scores
from snasa_core.models.network import Encoded, SiameseNetwork
from snasa_core.models.protocol import History
from snasa_core.settings import TrainingSettings
from snasa_core.training.data import TrainingData
from snasa_core.training.losses import contrastive

REFERENCES = 100  # per class, as in the paper
AVERAGE_EVERY = 8  # steps
PATIENT_STEPS = 100  # small corpora wait at least this long for a better score
LEARNING_RATE = 2e-3
_TELL_EVERY = 10  # seconds
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Block:
    """The pairs of one step. `left` and `right` are positions in `rows`."""

    rows: np.ndarray
    left: np.ndarray
    right: np.ndarray
    y: np.ndarray


def train(
    build: Callable[[], SiameseNetwork],
    texts: Encoded,
    data: TrainingData,
    settings: TrainingSettings,
) -> tuple[SiameseNetwork, History, np.ndarray]:
    """Train until held-out macro-F1 stops rising.

    Gives the best epoch's network, a row per epoch, and that epoch's held-out probabilities.
    """
    torch.manual_seed(data.seed)
    # The first run gives the model. Any others only help to choose its epoch.
    runs = [_Run(build(), texts, data, held, settings) for held in data.held_out()]
    truth = np.concatenate([data.labels[run.held] for run in runs])
    steps = len(runs[0].rounds[0])
    patience = max(settings.patience, PATIENT_STEPS // steps)
    history: History = []
    best, best_epoch, best_state = -1.0, 0, {}
    best_guesses, told = np.empty(0), time.monotonic()
    with tqdm(desc="training", unit="step", leave=False, disable=None) as bar:
        for epoch in range(1, settings.epochs + 1):
            bar.reset(sum(len(run.rounds[0]) for run in runs))
            bar.set_description(f"epoch {epoch}")
            (loss, pair_accuracy), *_ = [run.epoch(epoch, bar.update) for run in runs]
            guesses = np.concatenate([run.guess() for run in runs])
            measured = scores(confusion(truth, guesses.argmax(axis=1), len(data.classes)))
            macro_f1 = float(measured["macro_f1"])
            history.append(
                {
                    "epoch": epoch,
                    "loss": loss,
                    "pair_accuracy": pair_accuracy,
                    "accuracy": float(measured["accuracy"]),
                    "macro_f1": macro_f1,
                }
            )
            bar.set_postfix(loss=f"{loss:.3f}", dev_macro_f1=f"{macro_f1:.3f}")
            if bar.disable and time.monotonic() - told > _TELL_EVERY:  # no terminal: use the log
                log.info("epoch %d: loss %.3f, dev macro-F1 %.3f", epoch, loss, macro_f1)
                told = time.monotonic()
            if macro_f1 > best:
                best, best_epoch, best_guesses = macro_f1, epoch, guesses
                best_state = copy.deepcopy(runs[0].average.state_dict())
            elif epoch - best_epoch >= patience:
                break
    runs[0].average.load_state_dict(best_state)
    history = [row | {"chosen": row["epoch"] == best_epoch} for row in history]
    return runs[0].average.cpu(), history, best_guesses


def _choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise SnasaError('device = "cuda", but PyTorch sees no CUDA card. Set device = "auto".')
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


class _Run:
    """One network, trained on every pair that has no held-out row, and its running average."""

    def __init__(
        self,
        network: SiameseNetwork,
        texts: Encoded,
        data: TrainingData,
        held: np.ndarray,
        settings: TrainingSettings,
    ) -> None:
        device = _choose_device(settings.device)
        self.average = copy.deepcopy(network).to(device).eval()
        self.network = network.to(device).train()
        self.texts, self.data, self.held, self.margin = texts, data, held, settings.margin
        self.rng = np.random.default_rng(data.seed)
        self.rounds = list(_rounds(data, held))
        self.steps = 0
        own = ~data.dev & ~data.helper
        self.row_weights = data.weights.astype(np.float32)
        self.row_weights[own] = data.balanced_weights(own)
        self.references = list(self._choose_references())
        self.dense = [p for p in network.parameters() if p is not network.embedding.weight]
        self.optimizers = [
            torch.optim.AdamW(self.dense, lr=LEARNING_RATE, fused=True),
            # A step touches few embeddings; Adagrad updates only those.
            torch.optim.Adagrad(network.embedding.parameters(), lr=network.embedding_rate),
        ]

    def epoch(self, number: int, tick: Callable[[], object]) -> tuple[float, float]:
        """Mean loss and pair accuracy on the training pairs."""
        blocks = self.rounds[(number - 1) % len(self.rounds)]
        total = torch.zeros(2, device=self.network.device)
        for i in self.rng.permutation(len(blocks)):
            total += self._step(blocks[i])
            self.steps += 1
            if self.steps % AVERAGE_EVERY == 0:
                self._update_average(len(blocks))
            tick()
        loss, pair_accuracy = (total / len(blocks)).tolist()
        return loss, pair_accuracy

    @torch.no_grad()
    def guess(self) -> np.ndarray:
        """Make the average ready to serve, and give its probabilities for the held-out rows."""
        network = self.average
        network.set_references([self.texts.take(rows) for rows in self.references])
        vectors = network(self.texts.take(np.flatnonzero(self.held)))
        same = network.tensor(self.data.labels[self.held])[:, None] == network.reference_classes
        network.threshold = _halfway(network.similarities(vectors), same)
        return network.probabilities(vectors).cpu().numpy()

    def _choose_references(self) -> Iterator[np.ndarray]:
        """For each class, paired sentences of the rich corpus, or of the target if it has none."""
        data = self.data
        paired = np.unique(np.concatenate([b.rows for blocks in self.rounds for b in blocks]))
        paired = self.rng.permutation(paired[data.given[paired]])
        for label in range(len(data.classes)):
            rows = paired[data.labels[paired] == label]
            yield (rows[data.helper[rows]] if data.helper[rows].any() else rows)[:REFERENCES]

    def _step(self, block: Block) -> torch.Tensor:
        network, data, tensor = self.network, self.data, self.network.tensor
        vectors = network(self.texts.take(block.rows))  # (sentence, DIMENSIONS)
        unit = torch.nn.functional.normalize(vectors, dim=1)
        cosine = (unit @ unit.T)[tensor(block.left), tensor(block.right)]  # (pair,)
        y, weights = tensor(block.y), tensor(self.row_weights[block.rows])
        pair_loss = contrastive(cosine, y, self.margin, weights[tensor(block.left)])
        loss = network.loss(
            pair_loss,
            vectors,
            tensor(data.labels[block.rows]),
            weights,
            tensor(data.helper[block.rows]),
        )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.dense, 1.0)
        with torch.sparse.check_sparse_tensor_invariants(False):
            for optimizer in self.optimizers:
                optimizer.step()
                optimizer.zero_grad()
        right = (cosine > _halfway(cosine, y > 0)) == (y > 0)
        return torch.stack([loss.detach(), right.float().mean()])

    @torch.no_grad()
    def _update_average(self, steps_per_epoch: int) -> None:
        """An exponential average of the weights over about the last epoch."""
        share = min(1.0, AVERAGE_EVERY / min(self.steps, steps_per_epoch))
        for mean, now in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(now, share)


def _halfway(cosines: torch.Tensor, same: torch.Tensor) -> torch.Tensor:
    """The cosine midway between the mean of same pairs and that of different ones."""
    means = [(cosines * some).sum() / some.sum().clamp(min=1) for some in (same, ~same)]
    return (means[0] + means[1]) / 2


def _rounds(data: TrainingData, held: np.ndarray) -> Iterator[list[Block]]:
    assert data.pairs is not None
    round_, block, left, right, y = (
        data.pairs[name].to_numpy() for name in ("round", "block", "left", "right", "y")
    )
    for number in np.unique(round_):
        usable = np.flatnonzero((round_ == number) & ~held[left] & ~held[right])
        blocks = []
        for pairs in np.split(usable, np.flatnonzero(np.diff(block[usable])) + 1):
            rows, at = np.unique(np.stack([left[pairs], right[pairs]]), return_inverse=True)
            blocks.append(Block(rows, at[0], at[1], y[pairs]))
        yield blocks
