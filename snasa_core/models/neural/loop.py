"""The one training loop, shared by every network: epochs, early stopping and progress.

A network is trained for each set of held-out rows, and all go through their epochs together. The
first leaves out only the dev rows, and becomes the model. The others help to choose its epoch.
"""

import logging
import time
from collections.abc import Callable
from typing import Self

import numpy as np

from snasa_core.base.errors import SnasaError
from snasa_core.base.progress import progress_bar
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.devices import (
    choose_device,
    explaining_gpu_errors,
    release_memory,
    seeded,
)
from snasa_core.models.neural.network import Batch, Network
from snasa_core.models.neural.runs import PairedRun, Run
from snasa_core.models.protocol import History
from snasa_core.settings.model import TrainingSettings
from snasa_core.stats.calibration import balanced_log_loss
from snasa_core.stats.metrics import scores

LEAST_GAIN = 0.001  # An epoch that lowers the log loss by less does not prolong training.
_SECONDS_BETWEEN_LOGS = 10
log = logging.getLogger(__name__)


def train[N: Network](
    build: Callable[[], N], texts: Batch, data: TrainingData, settings: TrainingSettings
) -> tuple[N, History, np.ndarray]:
    """Train until the held-out log loss stops falling.

    Returns the best epoch's network, a row per epoch, and that epoch's held-out probabilities.
    """
    device = choose_device(settings.device)
    with explaining_gpu_errors(), seeded(device, data.seed):
        trained = _train(lambda: build().to(device), texts, data, settings)
        release_memory(device)
    return trained


def _train[N: Network](
    build: Callable[[], N], texts: Batch, data: TrainingData, settings: TrainingSettings
) -> tuple[N, History, np.ndarray]:
    runs: list[Run]
    if data.pairs is None:
        runs = [Run(build(), texts, data, mask) for mask in data.held_out]
    else:
        runs = [PairedRun(build(), texts, data, mask, settings.margin) for mask in data.held_out]
    patience = max(settings.patience, runs[0].network.patient_steps // runs[0].steps_per_epoch)

    history: History = []
    best_loss = np.inf
    last_gain_epoch = 0
    with _Progress(steps=sum(run.steps_per_epoch for run in runs)) as progress:
        for epoch in range(1, settings.epochs + 1):
            progress.start(epoch)
            measures = [run.epoch(epoch, progress.bar.update).tolist() for run in runs]
            held_out = np.concatenate([run.validate() for run in runs])
            row = _history_row(epoch, measures[0], data, held_out)
            history.append(row)
            progress.report(row)

            if row["log_loss"] < best_loss - LEAST_GAIN:
                last_gain_epoch = epoch
            if row["log_loss"] < best_loss:
                best_loss = row["log_loss"]
                best_epoch = epoch
                best_network = runs[0].average.snapshot()
                best_held_out = held_out
            if epoch - last_gain_epoch >= patience:
                break
    if best_loss == np.inf:
        raise SnasaError(
            "Training diverged: no epoch gave a finite loss. Try another seed or rate."
        )
    history = [row | {"chosen": row["epoch"] == best_epoch} for row in history]
    runs[0].prepare_to_serve(best_network)
    held_out = best_network.cpu().fit_thresholds(data.truth, best_held_out)
    return best_network, history, held_out  # type: ignore[return-value]


def _history_row(
    epoch: int, measures: list[float], data: TrainingData, held_out: np.ndarray
) -> dict[str, float]:
    """`measures` are the training loss and, if the network trains on pairs, its accuracy there."""
    row = {"epoch": epoch, "loss": measures[0]}
    if data.pairs is not None:
        row["pair_accuracy"] = measures[1]
    scored = scores(data.confusion(held_out))
    row["accuracy"] = float(scored["accuracy"])
    row["macro_f1"] = float(scored["macro_f1"])
    row["log_loss"] = balanced_log_loss(data.truth, held_out)
    return row


class _Progress:
    """Shows a bar on a terminal. Elsewhere it logs an epoch now and then."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.bar = progress_bar("training", unit="step")
        self.last_logged = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def start(self, epoch: int) -> None:
        self.bar.reset(self.steps)
        self.bar.set_description(f"epoch {epoch}")

    def report(self, row: dict[str, float]) -> None:
        macro_f1 = 100 * row["macro_f1"]
        self.bar.set_postfix(loss=f"{row['loss']:.3f}", held_out_macro_f1=f"{macro_f1:.1f}")
        level = logging.DEBUG
        log_is_due = time.monotonic() - self.last_logged >= _SECONDS_BETWEEN_LOGS
        if self.bar.disable and log_is_due:
            level = logging.INFO
            self.last_logged = time.monotonic()
        message = "epoch %d: loss %.3f, held-out macro-F1 %.1f"
        log.log(level, message, row["epoch"], row["loss"], macro_f1)
