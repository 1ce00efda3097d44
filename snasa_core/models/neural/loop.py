"""The one training loop, shared by every network."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from tqdm import tqdm

from snasa_core.base.errors import SnasaError
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.devices import choose_device, explaining_gpu_errors, seeded
from snasa_core.models.neural.network import Batch, Network
from snasa_core.models.neural.runs import PairedRun, Run
from snasa_core.models.protocol import History
from snasa_core.settings.model import TrainingSettings
from snasa_core.stats.calibration import merit
from snasa_core.stats.metrics import scores

PATIENT_STEPS = 60  # small corpora wait at least this long for a better score
LEAST_PROGRESS = 0.001  # in log loss; an epoch that gains less does not prolong training
_TELL_EVERY = 10  # seconds
log = logging.getLogger(__name__)
N = TypeVar("N", bound=Network)


def train[N: Network](
    build: Callable[[], N], texts: Batch, data: TrainingData, settings: TrainingSettings
) -> tuple[N, History, np.ndarray]:
    """Train until the held-out log loss stops falling.

    Gives the best epoch's network, a row per epoch, and that epoch's held-out probabilities.
    """
    device = choose_device(settings.device)
    with explaining_gpu_errors(), seeded(device, data.seed):
        trained = _train(lambda: build().to(device), texts, data, settings)
        if device.type == "cuda":  # a worker lives on, and other processes need the card
            torch.cuda.empty_cache()
    return trained


def _train[N: Network](
    build: Callable[[], N], texts: Batch, data: TrainingData, settings: TrainingSettings
) -> tuple[N, History, np.ndarray]:
    # The first run gives the model. Any others only help to choose its epoch.
    sort = Run if data.pairs is None else partial(PairedRun, margin=settings.margin)
    runs = [sort(build(), texts, data, held) for held in data.held_out]
    patience = max(settings.patience, PATIENT_STEPS // len(runs[0].rounds[0]))
    history: History = []
    lowest, progressed, told = np.inf, 0, time.monotonic()
    with tqdm(desc="training", unit="step", leave=False, disable=None) as bar:
        for epoch in range(1, settings.epochs + 1):
            bar.reset(sum(len(run.rounds[0]) for run in runs))
            bar.set_description(f"epoch {epoch}")
            measures, *_ = [run.epoch(epoch, bar.update).tolist() for run in runs]
            guesses = np.concatenate([run.guess() for run in runs])
            measured = scores(data.confusion(guesses))
            row = {"epoch": epoch} | dict(zip(("loss", "pair_accuracy"), measures, strict=False))
            loss = row["loss"]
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
    if lowest == np.inf:
        raise SnasaError(
            "Training diverged: no epoch gave a finite loss. Try another seed or rate."
        )
    history = [row | {"chosen": row["epoch"] == chosen} for row in history]
    held_out = best.cpu().centre_on(data.truth, best_guesses)
    return best, history, held_out  # type: ignore[return-value]
