"""Siamese training across languages on a pretrained multilingual transformer."""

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
from snasa_core.models.neural.devices import GpuMemoryError, choose_device, explaining_gpu_errors
from snasa_core.models.neural.loop import train
from snasa_core.models.neural.network import DIMENSIONS, SiameseNetwork
from snasa_core.models.neural.siamese import Siamese
from snasa_core.models.protocol import Fitted
from snasa_core.models.state import State
from snasa_core.settings.model import ModelSettings
from snasa_core.stats.calibration import merit
from snasa_core.text.ragged import Ragged
from snasa_core.text.words import Words

DROPOUT, SPREAD = 0.5, 0.1  # of the transformer's vectors, once standardized
HEAD_RATE, LAYER_RATE = 1e-3, 3e-5
MOST_REMEMBERED = 100_000  # texts
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tokens:
    tokens: Ragged
    vectors: np.ndarray | None = None  # worked out once, while the transformer is frozen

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
        found = [
            self._top(self.backbone(batch.tokens.take(rows)))
            for rows in progress(parts, "encoding")
        ]
        return torch.cat(found)[self.tensor(np.argsort(np.concatenate(parts)))]

    def _top(self, found: Tensor) -> Tensor:
        found = nn.functional.dropout((found - self.centre) * self.scale, DROPOUT, self.training)
        return torch.relu(self.dense(found))

    def optimizers(self) -> list[torch.optim.Optimizer]:
        top = {"params": [*self.dense.parameters(), *self.head.parameters()], "lr": HEAD_RATE}
        tuned = [weight for weight in self.backbone.parameters() if weight.requires_grad]
        return [torch.optim.AdamW([top, {"params": tuned, "lr": LAYER_RATE}], fused=True)]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()  # its vectors are standardized as they are without dropout
        return self

    def twin(self) -> Self:
        return _sharing(self, self.backbone)


class Encoder(Siamese):
    network: Network

    @classmethod
    def fit(cls, data: TrainingData, settings: ModelSettings) -> Fitted:
        """Train on the frozen transformer, then with its top layers tuned. The better one wins."""
        assert settings.encoder_name is not None
        device = choose_device(settings.training.device)
        backbone, remembered = _pretrained(settings.encoder_name)
        used = np.union1d(data.paired, np.flatnonzero(data.dev))
        tokens = backbone.tokens(data.words)
        vectors = np.zeros((len(tokens), backbone.width), np.float16)
        with explaining_gpu_errors():
            vectors[used] = _frozen_vectors(backbone, device, tokens.take(used), remembered)
        own = vectors[~data.dev & ~data.helper][:10_000].astype(np.float32)
        centre, scale = own.mean(axis=0), SPREAD / (own.std(axis=0) + 1e-3)

        def fit(layers: int) -> Fitted:
            shared = _movable(backbone)  # among this fit's folds, but not with the other fit

            def build() -> Network:
                network = Network(_thawed(shared, layers), len(data.classes))
                network.centre, network.scale = torch.tensor(centre), torch.tensor(scale)
                return network

            texts = Tokens(tokens, None if layers else vectors)
            network, history, held_out = train(build, texts, data, settings.training)
            network.backbone.freeze()
            return Fitted(cls(network), held_out, history)

        asked = settings.encoder.tuned_layers
        if asked and not backbone.layers():
            raise SnasaError(
                f"The layers of {settings.encoder_name} cannot be told apart, so none can be "
                "tuned. Set tuned_layers = 0, or choose another encoder."
            )
        fitted = [fit(0)]
        if layers := _usual_layers(backbone, device) if asked is None else asked:
            try:
                fitted.append(fit(layers))
            except GpuMemoryError:
                if asked is not None:
                    raise
                log.warning("The GPU is too small to tune every layer, so none is tuned.")
        return min(fitted, key=lambda one: merit(data.truth, one.held_out))

    def batch(self, texts: Words) -> Tokens:
        return Tokens(self.network.backbone.tokens(texts))

    def save(self) -> State:
        weights = self.network.state_dict().items()
        top = {name: one.cpu().numpy() for name, one in weights if not name.startswith("backbone.")}
        return State.of(backbone=self.network.backbone.save(), top=State({}, top))

    @classmethod
    def load(cls, state: State) -> Self:
        top = state.part("top").arrays
        with torch.random.fork_rng(devices=[]):  # leave the caller's generator as it was
            network = Network(Backbone.load(state.part("backbone")), len(top["head.bias"]))
        return cls(network.restore(top))


def _usual_layers(backbone: Backbone, device: torch.device) -> int:
    return len(backbone.layers()) if device.type == "cuda" else 0


@lru_cache(1)
def _pretrained(name: str) -> tuple[Backbone, dict[bytes, np.ndarray]]:
    """With the vectors worked out so far, which trials and cross-validation ask for again."""
    log.info("Loading the encoder %s", name)
    return Backbone.pretrained(name), {}


@torch.no_grad()
def _frozen_vectors(
    backbone: Backbone, device: torch.device, tokens: Ragged, remembered: dict[bytes, np.ndarray]
) -> np.ndarray:
    if len(remembered) > MOST_REMEMBERED:
        remembered.clear()
    keys = [ids.tobytes() for ids in np.split(tokens.values, tokens.offsets[1:-1])]
    new = np.flatnonzero([key not in remembered for key in keys])
    if len(new):
        log.info("Encoding %s texts", f"{len(new):,}")
        backbone = _movable(backbone).to(device)
    for rows in progress(_in_parts(new, tokens), "encoding"):
        found = backbone(tokens.take(rows)).half().cpu().numpy()
        remembered.update(zip((keys[row] for row in rows), found, strict=True))
    return np.stack([remembered[key] for key in keys])


def _in_parts(rows: np.ndarray, tokens: Ragged) -> list[np.ndarray]:
    """Of similar length, and few enough for progress to show."""
    rows = rows[np.argsort(tokens.lengths[rows], kind="stable")]
    return np.array_split(rows, len(rows) // 512 + 1)


def _sharing(module: Any, backbone: Backbone, aliases: bool = False) -> Any:
    """A copy that shares the backbone's tokenizer and frozen weights.

    `aliases` share only the weights' memory, so each copy can move to a device of its own.
    """
    frozen = (weight for weight in backbone.parameters() if not weight.requires_grad)
    shared = {id(one): nn.Parameter(one.data, False) if aliases else one for one in frozen}
    return copy.deepcopy(module, shared | {id(backbone.tokenizer): backbone.tokenizer})


def _movable(backbone: Backbone) -> Backbone:
    return _sharing(backbone, backbone, aliases=True)


def _thawed(backbone: Backbone, layers: int) -> Backbone:
    """With its own, trainable top layers. Word embeddings stay frozen, and so aligned."""
    backbone = _sharing(backbone, backbone)
    every = backbone.layers()
    for i in range(max(len(every) - layers, 0), len(every)):
        every[i] = copy.deepcopy(every[i]).float().requires_grad_()
    return backbone
