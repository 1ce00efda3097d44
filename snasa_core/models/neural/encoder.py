"""The `encoder` kind: a small siamese head on a pretrained multilingual transformer.

The head is first trained on the frozen transformer, whose outputs are computed once. Then the top
layers are tuned with it, and whichever of the two does better on held-out rows is kept.
"""

import logging
import math
import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import torch

from snasa_core.base.errors import SnasaError
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.backbone import Backbone
from snasa_core.models.neural.devices import (
    GpuMemoryError,
    choose_device,
    explaining_gpu_errors,
    keeping_random_state,
    release_memory,
    seeded,
)
from snasa_core.models.neural.encoder_network import EncoderNetwork, Head, Pooled
from snasa_core.models.neural.frozen import FrozenOutputs
from snasa_core.models.neural.loop import train
from snasa_core.models.neural.network import Arrays
from snasa_core.models.neural.siamese import Siamese
from snasa_core.models.neural.tuning import Tuning
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import EncoderSettings, ModelSettings
from snasa_core.stats.calibration import balanced_log_loss
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

MOST_CACHED_TEXTS = 100_000
MOST_STORED_BYTES = 4_000_000_000
# An encoder is warned of, and then refused, if it cannot spell these shares of the texts' tokens.
MANY_UNKNOWN = 0.05
MOST_UNKNOWN = 0.5
_ROWS_TO_CHECK = 10_000
_ROWS_TO_STANDARDIZE = 10_000
log = logging.getLogger(__name__)


class Encoder(Siamese):
    network: EncoderNetwork

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        device = choose_device(settings.training.device)
        fitted = cls._fit_on(device, data, settings)
        release_memory(device)
        return fitted

    @classmethod
    def _fit_on(cls, device: torch.device, data: TrainingData, settings: ModelSettings) -> Fitted:
        name = settings.encoder_name
        assert name is not None
        backbone = _pretrained(name)
        layers = _layers_to_tune(backbone, settings.encoder, device)
        data = _without_emoji_labels(data)
        tokens = _tokens_of_used_rows(backbone, data)
        own = np.flatnonzero(data.learnable)[:_ROWS_TO_CHECK]
        _check_unknown(name, backbone.unknown_share(data.words.take(own)))

        outputs = _frozen_outputs(backbone, _depth_to_store(backbone, layers, tokens))
        with explaining_gpu_errors():
            on_device = backbone.copy().to(device)
            pooled = _pooled(on_device, tokens, outputs)
        heads, frozen = cls._fit_frozen(backbone, pooled, data, settings)
        if not layers or not settings.encoder.tuning_minutes:
            return frozen

        def start(position: int) -> EncoderNetwork:
            return _network(on_device.copy(layers), heads[position].arrays()).to(device)

        try:
            with explaining_gpu_errors(), seeded(device, data.seed):
                tuning = Tuning(data, tokens, outputs)
                network, held_out = tuning.run(start, settings.encoder.tuning_minutes)
        except GpuMemoryError:
            if settings.encoder.tuned_layers is not None:
                raise
            log.warning("The GPU is too small to tune every layer, so none is tuned.")
            return frozen
        network.backbone.freeze()
        tuned = Fitted(cls(network), network.fit_thresholds(data.truth, held_out), frozen.history)
        return _better(frozen, tuned, data.truth)

    @classmethod
    def _fit_frozen(
        cls, backbone: Backbone, pooled: Pooled, data: TrainingData, settings: ModelSettings
    ) -> tuple[list[Head], Fitted]:
        """Also gives the head of each mask of `data.held_out`, for tuning to start from."""
        own = np.flatnonzero(data.learnable)[:_ROWS_TO_STANDARDIZE]
        heads = []

        def build() -> Head:
            head = Head(backbone.width, len(data.classes))
            head.standardize_like(pooled.vectors[own].astype(np.float32))
            heads.append(head)
            return head

        best, history, held_out = train(build, pooled, data, settings.training)
        return heads, Fitted(cls(_network(backbone.copy(), best.arrays())), held_out, history)

    def batch(self, texts: Words) -> Ragged:
        return self.network.backbone.tokens(texts)

    def save(self) -> State:
        weights = self.network.state_dict().items()
        top = {name: one.cpu().numpy() for name, one in weights if not name.startswith("backbone.")}
        return State.of(backbone=self.network.backbone.save(), top=State({}, top))

    @classmethod
    def load(cls, state: State) -> Self:
        return cls(_network(Backbone.load(state.part("backbone")), state.part("top").arrays))


def _network(backbone: Backbone, head: Arrays) -> EncoderNetwork:
    with keeping_random_state():
        return EncoderNetwork(backbone, classes=len(head["head.bias"])).restore(head)


def _pretrained(name: str) -> Backbone:
    """It is loaded again if its name now stands for other files."""
    files = sorted(Path(name).iterdir()) if Path(name).is_dir() else []
    stats = [file.stat() for file in files if file.is_file()]
    return _loaded(name, tuple((one.st_ino, one.st_size, one.st_ctime_ns) for one in stats))


@lru_cache(1)
def _loaded(name: str, files: tuple) -> Backbone:
    """`files` only keys the cache."""
    log.info("Loading the encoder %s", name)
    return Backbone.for_sentiment(name)


def _frozen_outputs(backbone: Backbone, depth: int) -> FrozenOutputs:
    """They serve the trials of aids and then the fit. A forked process must not share the file."""
    key = (backbone, depth, os.getpid())
    if len(_cached_outputs(*key)) > MOST_CACHED_TEXTS:
        _cached_outputs.cache_clear()
    return _cached_outputs(*key)


@lru_cache(1)
def _cached_outputs(backbone: Backbone, depth: int, process: int) -> FrozenOutputs:
    """`backbone` and `process` only key the cache."""
    return FrozenOutputs(depth)


def _layers_to_tune(backbone: Backbone, settings: EncoderSettings, device: torch.device) -> int:
    """Unless the user says otherwise, a GPU tunes every layer and a CPU the top third."""
    layers = len(backbone.layers())
    if settings.tuned_layers is None:
        return layers if device.type == "cuda" else math.ceil(layers / 3)
    if settings.tuned_layers and not layers:
        raise SnasaError(
            "The encoder's layers cannot be told apart, so none can be tuned. "
            "Set tuned_layers = 0, or choose another encoder."
        )
    return min(settings.tuned_layers, layers)


def _depth_to_store(backbone: Backbone, tuned_layers: int, tokens: Ragged) -> int:
    """Nothing is stored of a huge corpus, since tuning has time for only a part of it."""
    state_bytes = 2 * backbone.hidden_size * len(tokens.values)
    if not tuned_layers or state_bytes > MOST_STORED_BYTES:
        return 0
    return len(backbone.layers()) - tuned_layers


def _without_emoji_labels(data: TrainingData) -> TrainingData:
    """Such a row still has its emoji as it was written, and they would give its label away."""
    assert data.pairs is not None
    left, right = (data.pairs[side].to_numpy() for side in ("left", "right"))
    trusted = data.trusted[left] & data.trusted[right]
    weights = np.where(data.trusted | data.dev, data.weights, 0)
    return replace(data, weights=weights, prepared={"pairs": data.pairs.filter(trusted)})


def _tokens_of_used_rows(backbone: Backbone, data: TrainingData) -> Ragged:
    """Most rows of a large helper corpus are in no pair. They get no tokens."""
    used = np.union1d(data.paired, np.flatnonzero(data.dev | data.learnable))
    tokens = backbone.tokens(data.words.take(used))
    lengths = np.zeros(len(data.words), int)
    lengths[used] = tokens.lengths
    return Ragged(tokens.values, np.append(0, np.cumsum(lengths)))


def _check_unknown(name: str, share: float) -> None:
    problem = (
        f"The tokenizer of {name} cannot spell {share:.0%} of the words of these texts, so the "
        "encoder cannot read them. Choose one that knows their script."
    )
    if share > MOST_UNKNOWN:
        raise SnasaError(problem)
    if share > MANY_UNKNOWN:
        log.warning(problem)


def _pooled(backbone: Backbone, tokens: Ragged, outputs: FrozenOutputs) -> Pooled:
    used = np.flatnonzero(tokens.lengths)
    outputs.add(backbone, tokens.take(used))
    vectors = np.zeros((len(tokens), backbone.width), np.float16)
    vectors[used] = outputs.vectors(tokens.take(used))
    return Pooled(vectors)


def _better(frozen: Fitted, tuned: Fitted, truth: np.ndarray) -> Fitted:
    before = balanced_log_loss(truth, frozen.held_out)
    after = balanced_log_loss(truth, tuned.held_out)
    kept = "tuned" if after < before else "frozen"
    message = "The held-out log loss is %.3f frozen and %.3f tuned, so the %s encoder is kept."
    log.info(message, before, after, kept)
    return tuned if after < before else frozen
