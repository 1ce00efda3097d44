"""Tuning a transformer's top layers within a time limit, once for each set of held-out rows.

Each network starts from a head that was trained on the frozen transformer, so that even a few steps
gain something. With few labels, a first epoch has rows of the helpers too. The rest have the
target's alone, and none has dropout.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from snasa_core.base.progress import Countdown
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.encoder_network import EncoderNetwork
from snasa_core.models.neural.frozen import FrozenOutputs
from snasa_core.models.neural.runs import HELPER_WEIGHT, REFERENCES_PER_CLASS
from snasa_core.text.ragged import Ragged

# These were chosen on dev rows.
# The head has all but learned its training rows by heart, and would send down next to no gradient.
# So its logits are first multiplied by this.
SOFTENING = 0.25
HEAD_RATE = 5e-5
LAYER_RATE = 1e-4  # This is the top layer's.
RATE_KEPT_BELOW = 0.9  # Each layer has this share of the rate of the one above it.
WARM_UP = 0.1  # of the steps
BATCH = 16
ROWS_FOR_ONE_EPOCH = 10_000  # A quarter as many rows get twice the epochs.
MOST_EPOCHS = 8
HELPED_BELOW = 1000  # rows of the target
MOST_HELPER_ROWS = 1200
_STEPS_TO_TIME = 5  # The first steps are slow, so the pace is judged only after these.
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tuning:
    data: TrainingData
    tokens: Ragged  # of each row of `data`
    outputs: FrozenOutputs

    def run(
        self, start: Callable[[int], EncoderNetwork], minutes: float
    ) -> tuple[EncoderNetwork, np.ndarray]:
        """`start` makes the network for each mask of `data.held_out`, given its position.

        Returns the first network, which has left out only dev, and the held-out probabilities.
        """
        data = self.data
        learnable = data.learnable
        rng = np.random.default_rng(data.seed)
        epochs = self._epochs(learnable, rng)
        plans = [list(self._batches(epochs, mask, rng)) for mask in data.held_out]
        steps_left = sum(map(len, plans))
        deadline = time.monotonic() + 60 * minutes
        log.info("Tuning the encoder, for at most %g minutes", minutes)
        held_out = []
        with Countdown("Tuning the encoder", total=steps_left) as countdown:
            for position, (mask, plan) in enumerate(zip(data.held_out, plans, strict=True)):
                seconds = (deadline - time.monotonic()) * len(plan) / steps_left
                steps_left -= len(plan)
                network = start(position)
                weights = data.balanced_weights(learnable & ~mask)
                weights[data.helper] = HELPER_WEIGHT
                schedule = Schedule(len(plan), seconds)
                self._tune(network, plan, weights, schedule, countdown)
                vectors = self._vectors(network, np.flatnonzero(mask))
                held_out.append(network.probabilities(vectors).detach().cpu().numpy())
                if position == 0:
                    served = network
                    if schedule.steps < len(plan):
                        message = "`tuning_minutes` left time for %d of the model's %d steps."
                        log.info(message, schedule.steps, len(plan))
        self._prepare_to_match(served, rng.permutation(np.flatnonzero(learnable)))
        return served.cpu(), np.concatenate(held_out)

    def _epochs(self, learnable: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """The rows of each epoch."""
        own = np.flatnonzero(learnable)
        epochs = [own] * round(np.clip(math.sqrt(ROWS_FOR_ONE_EPOCH / len(own)), 1, MOST_EPOCHS))
        encoded = np.flatnonzero(self.data.helper & (self.tokens.lengths > 0))
        if len(own) >= HELPED_BELOW or not len(encoded):
            return epochs
        return [np.append(own, rng.permutation(encoded)[:MOST_HELPER_ROWS]), *epochs]

    def _batches(
        self, epochs: list[np.ndarray], held_out: np.ndarray, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """A batch has texts of about one length, so that next to nothing is spent on padding."""
        for epoch in epochs:
            rows = epoch[~held_out[epoch]]
            blurred_lengths = self.tokens.lengths[rows] * rng.lognormal(0, 0.05, len(rows))
            by_length = rows[np.argsort(blurred_lengths)]
            batches = np.array_split(by_length, math.ceil(len(rows) / BATCH))
            yield from (batches[i] for i in rng.permutation(len(batches)))

    def _tune(
        self,
        network: EncoderNetwork,
        plan: list[np.ndarray],
        weights: np.ndarray,
        schedule: "Schedule",
        countdown: Countdown,
    ) -> None:
        for weight in network.head.parameters():
            weight.data *= SOFTENING
        optimizer = _optimizer(network)
        rates = [group["lr"] for group in optimizer.param_groups]
        shown = 0.0
        for rows, factor in zip(plan, schedule, strict=False):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            vectors = network.top(self.outputs.resume(network.backbone, self.tokens.take(rows)))
            targets = network.tensor(self.data.targets[rows])
            loss = network.loss(vectors, targets, network.tensor(weights[rows]))
            torch.as_tensor(loss).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            countdown.advance(len(plan) * schedule.share_done - shown)
            shown = len(plan) * schedule.share_done

    @torch.no_grad()
    def _vectors(self, network: EncoderNetwork, rows: np.ndarray) -> Tensor:
        backbone = network.backbone
        tokens = self.tokens.take(rows)
        pooled = torch.empty(len(rows), backbone.width, device=network.device)
        for some in backbone.batches(tokens):
            pooled[network.tensor(some)] = self.outputs.resume(backbone, tokens.take(some))
        return network.top(pooled)

    def _prepare_to_match(self, network: EncoderNetwork, shuffled: np.ndarray) -> None:
        """Tuning has moved the space, so the reference sentences are placed in it again."""
        labels = self.data.labels
        classes = range(len(self.data.classes))
        of_classes = [shuffled[labels[shuffled] == one][:REFERENCES_PER_CLASS] for one in classes]
        vectors = [self._vectors(network, rows) for rows in of_classes]
        network.place_references(vectors)
        network.fit_match_threshold(torch.cat(vectors), labels[np.concatenate(of_classes)])


class Schedule:
    """Gives each step's share of the learning rate, which rises and then falls to nothing.

    If the steps would take too long, there are fewer, and the rate falls sooner.
    """

    def __init__(self, steps: int, seconds: float) -> None:
        self.steps = steps
        self._planned = steps
        self._seconds = seconds
        self._taken = 0

    @property
    def share_done(self) -> float:
        return self._taken / self.steps

    def __iter__(self) -> Iterator[float]:
        started = time.monotonic()
        while self._taken < self.steps:
            self._taken += 1
            rising = self._taken / (WARM_UP * self.steps)
            falling = (self.steps - self._taken + 1) / ((1 - WARM_UP) * self.steps)
            yield min(rising, falling, 1.0)
            elapsed = time.monotonic() - started
            if self._taken >= _STEPS_TO_TIME or elapsed > self._seconds:
                affordable = int(self._taken * self._seconds / elapsed)
                self.steps = int(np.clip(affordable, self._taken, self._planned))


def _optimizer(network: EncoderNetwork) -> torch.optim.Optimizer:
    groups = [{"params": network.top_weights(), "lr": HEAD_RATE}]
    for below_top, layer in enumerate(reversed(network.backbone.layers())):
        if weights := [weight for weight in layer.parameters() if weight.requires_grad]:
            groups.append({"params": weights, "lr": LAYER_RATE * RATE_KEPT_BELOW**below_top})
    return torch.optim.AdamW(groups, fused=True)
