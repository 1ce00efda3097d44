"""The `encoder` kind: a small siamese head on a pretrained multilingual transformer.

The head is first trained on the frozen transformer, whose vectors are computed once. If layers are
to be tuned, it is trained again with them, and the better fit is kept. Copies of the network share
the frozen weights, so that each fold does not cost the transformer's memory again.
"""

import copy
import logging
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.base.errors import SnasaError
from snasa_core.base.progress import progress
from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.backbone import Backbone
from snasa_core.models.neural.devices import (
    GpuMemoryError,
    choose_device,
    explaining_gpu_errors,
    keeping_random_state,
)
from snasa_core.models.neural.loop import train
from snasa_core.models.neural.network import DIMENSIONS, SiameseNetwork
from snasa_core.models.neural.siamese import Siamese
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import balanced_log_loss
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

# The transformer's vectors are scaled to this standard deviation, and then pass through dropout.
DEVIATION = 0.1
DROPOUT = 0.5
HEAD_RATE = 1e-3
LAYER_RATE = 3e-5
MOST_CACHED_TEXTS = 100_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tokens:
    tokens: Ragged
    vectors: np.ndarray | None = None  # These are computed once if the transformer is frozen.

    def take(self, rows: np.ndarray) -> "Tokens":
        return Tokens(self.tokens.take(rows), None if self.vectors is None else self.vectors[rows])


class Network(SiameseNetwork):
    centre: Tensor
    scale: Tensor

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.register_buffer("centre", torch.zeros(backbone.width))
        self.register_buffer("scale", torch.ones(backbone.width))
        self.dense = nn.Linear(backbone.width, DIMENSIONS)
        self.head = nn.Linear(DIMENSIONS, classes)

    def forward(self, batch: Tokens) -> Tensor:
        if batch.vectors is not None:
            return self._top(self.tensor(batch.vectors))
        parts = _in_parts(np.arange(len(batch.tokens)), batch.tokens)
        vectors = [
            self._top(self.backbone(batch.tokens.take(rows)))
            for rows in progress(parts, "encoding")
        ]
        original_order = np.argsort(np.concatenate(parts))
        return torch.cat(vectors)[self.tensor(original_order)]

    def _top(self, pooled: Tensor) -> Tensor:
        standardized = (pooled - self.centre) * self.scale
        return torch.relu(self.dense(nn.functional.dropout(standardized, DROPOUT, self.training)))

    def optimizers(self) -> list[torch.optim.Optimizer]:
        top = {"params": [*self.dense.parameters(), *self.head.parameters()], "lr": HEAD_RATE}
        tuned = [weight for weight in self.backbone.parameters() if weight.requires_grad]
        return [torch.optim.AdamW([top, {"params": tuned, "lr": LAYER_RATE}], fused=True)]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # The backbone's own dropout stays off, as it was when `centre` and `scale` were measured.
        self.backbone.eval()
        return self

    def snapshot(self) -> Self:
        return _sharing(self, self.backbone)


class Encoder(Siamese):
    network: Network

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        """Train on the frozen transformer, then with its top layers tuned. The better one wins."""
        assert settings.encoder_name is not None
        device = choose_device(settings.training.device)
        backbone, cache = _pretrained(settings.encoder_name)
        used = np.union1d(data.paired, np.flatnonzero(data.dev))
        tokens = backbone.tokens(data.words)
        vectors = np.zeros((len(tokens), backbone.width), np.float16)
        with explaining_gpu_errors():
            vectors[used] = _frozen_vectors(backbone, device, tokens.take(used), cache)
        own = vectors[~data.dev & ~data.helper][:10_000].astype(np.float32)
        centre = own.mean(axis=0)
        scale = DEVIATION / (own.std(axis=0) + 1e-3)

        def fit(layers: int) -> Fitted:
            # This fit's folds share one copy, which can move without taking the other fit's along.
            shared = _movable(backbone)

            def build() -> Network:
                network = Network(_thawed(shared, layers), len(data.classes))
                network.centre = torch.tensor(centre)
                network.scale = torch.tensor(scale)
                return network

            texts = Tokens(tokens) if layers else Tokens(tokens, vectors)
            network, history, held_out = train(build, texts, data, settings.training)
            network.backbone.freeze()
            return Fitted(cls(network), held_out, history)

        asked = settings.encoder.tuned_layers
        if asked and not backbone.layers():
            raise SnasaError(
                f"The layers of {settings.encoder_name} cannot be told apart, so none can be "
                "tuned. Set tuned_layers = 0, or choose another encoder."
            )
        layers = _usual_layers(backbone, device) if asked is None else asked
        fitted = [fit(layers=0)]
        if layers:
            try:
                fitted.append(fit(layers))
            except GpuMemoryError:
                if asked is not None:
                    raise
                log.warning("The GPU is too small to tune every layer, so none is tuned.")
        return min(fitted, key=lambda one: balanced_log_loss(data.truth, one.held_out))

    def batch(self, texts: Words) -> Tokens:
        return Tokens(self.network.backbone.tokens(texts))

    def save(self) -> State:
        weights = self.network.state_dict().items()
        top = {name: one.cpu().numpy() for name, one in weights if not name.startswith("backbone.")}
        return State.of(backbone=self.network.backbone.save(), top=State({}, top))

    @classmethod
    def load(cls, state: State) -> Self:
        top = state.part("top").arrays
        with keeping_random_state():
            network = Network(Backbone.load(state.part("backbone")), classes=len(top["head.bias"]))
        return cls(network.restore(top))


def _usual_layers(backbone: Backbone, device: torch.device) -> int:
    """Unless the user says otherwise, a GPU tunes every layer and a CPU none."""
    return len(backbone.layers()) if device.type == "cuda" else 0


@lru_cache(1)
def _pretrained(name: str) -> tuple[Backbone, dict[bytes, np.ndarray]]:
    """The transformer, and a cache of its vectors, which trials and folds ask for again."""
    log.info("Loading the encoder %s", name)
    return Backbone.pretrained(name), {}


@torch.no_grad()
def _frozen_vectors(
    backbone: Backbone, device: torch.device, tokens: Ragged, cache: dict[bytes, np.ndarray]
) -> np.ndarray:
    if len(cache) > MOST_CACHED_TEXTS:
        cache.clear()
    keys = [ids.tobytes() for ids in np.split(tokens.values, tokens.offsets[1:-1])]
    new = np.flatnonzero([key not in cache for key in keys])
    if len(new):
        log.info("Encoding %s texts", f"{len(new):,}")
        backbone = _movable(backbone).to(device)
    for rows in progress(_in_parts(new, tokens), "encoding"):
        found = backbone(tokens.take(rows)).half().cpu().numpy()
        cache.update(zip((keys[row] for row in rows), found, strict=True))
    return np.stack([cache[key] for key in keys])


def _in_parts(rows: np.ndarray, tokens: Ragged) -> list[np.ndarray]:
    """Split the rows into parts of similar length, small enough for progress to show."""
    rows = rows[np.argsort(tokens.lengths[rows], kind="stable")]
    return np.array_split(rows, len(rows) // 512 + 1)


def _sharing(module: Any, backbone: Backbone) -> Any:
    """Copy a module, but share the backbone's tokenizer and frozen weights."""
    shared = {id(weight): weight for weight in _frozen_weights(backbone)}
    return copy.deepcopy(module, memo=shared | {id(backbone.tokenizer): backbone.tokenizer})


def _movable(backbone: Backbone) -> Backbone:
    """A copy that shares only the memory of the frozen weights, so it can change device alone."""
    aliases = {
        id(weight): nn.Parameter(weight.data, requires_grad=False)
        for weight in _frozen_weights(backbone)
    }
    return copy.deepcopy(backbone, memo=aliases | {id(backbone.tokenizer): backbone.tokenizer})


def _frozen_weights(backbone: Backbone) -> list[nn.Parameter]:
    return [weight for weight in backbone.parameters() if not weight.requires_grad]


def _thawed(backbone: Backbone, layers: int) -> Backbone:
    """A copy with trainable top layers. Word embeddings stay frozen, so languages stay aligned."""
    backbone = _sharing(backbone, backbone)
    stack = backbone.layers()
    for i in range(max(len(stack) - layers, 0), len(stack)):
        stack[i] = copy.deepcopy(stack[i]).float().requires_grad_()
    return backbone
