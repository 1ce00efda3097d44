"""What the training loop asks of a network, and what a siamese one adds."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.inputs import TrainingData
from snasa_core.stats.calibration import fit_shift, shifted

DIMENSIONS = 128  # of the sentiment space; d in the paper
Arrays = dict[str, np.ndarray]
Tensors = dict[str, Tensor]


class Batch(Protocol):
    """Texts in the form that some network reads."""

    def take(self, rows: np.ndarray) -> Self: ...


class Network(nn.Module):
    """Maps a batch to a vector for each text, from which `head` gives the probabilities."""

    most_threads: ClassVar[int | None] = None
    head: nn.Linear
    here: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("here", torch.zeros(0), persistent=False)

    def optimizers(self) -> list[torch.optim.Optimizer]:
        """The first one's first group has its gradients clipped."""
        raise NotImplementedError

    def study(self, texts: Any, data: TrainingData, rows: np.ndarray) -> Batch:
        """Learn what needs no gradients from the masked rows. Gives the texts to train on."""
        return texts

    def hardened(self, batch: Any, objective: Callable[[Tensor], Tensor]) -> Tensor:
        """The forward pass of training, which may be made harder."""
        return self(batch)

    def probabilities(self, vectors: Tensor) -> Tensor:
        return self.head(vectors).softmax(dim=1)

    def loss(self, vectors: Tensor, labels: Tensor, weights: Tensor) -> Tensor | float:
        each = nn.functional.cross_entropy(self.head(vectors), labels, reduction="none")
        return (each * weights).mean()

    @torch.no_grad()
    def centre_on(self, truth: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """Fit the classes' thresholds to held-out rows, and give their new probabilities."""
        shift = fit_shift(truth, held_out)
        self.head.bias.add_(torch.from_numpy(shift))
        return shifted(held_out, shift)

    @property
    def device(self) -> torch.device:
        return self.here.device

    def tensor(self, array: np.ndarray) -> Tensor:
        made = torch.from_numpy(array)
        if self.device.type == "cuda":  # a copy from pageable memory would wait for the card
            made = made.pin_memory()
        return made.to(self.device, non_blocking=True)

    def tensors(self, arrays: Arrays) -> Tensors:
        return {name: self.tensor(array) for name, array in arrays.items()}

    def twin(self) -> Self:
        """A copy that shares the frozen weights."""
        twin = copy.deepcopy(self, {id(p): p for p in self.parameters() if not p.requires_grad})
        for module in twin.modules():
            if isinstance(module, nn.LSTM):
                module.flatten_parameters()  # as cuDNN needs them; a copy loses that
        return twin

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: one.cpu().numpy() for name, one in self.state_dict().items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        self.load_state_dict(self.state_dict() | weights, assign=True)
        return self.eval()


class SiameseNetwork(Network):
    """Its vectors lie in a sentiment space, beside reference sentences. It is both twins."""

    references: Tensor  # (reference, DIMENSIONS), of unit length
    reference_classes: Tensor  # (reference,)
    threshold: Tensor  # two texts match if their cosine is above it

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("threshold", torch.zeros(()))
        self.register_buffer("references", torch.zeros(0, DIMENSIONS))
        self.register_buffer("reference_classes", torch.zeros(0, dtype=torch.long))

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        self.references = torch.from_numpy(arrays["references"])
        self.reference_classes = torch.from_numpy(arrays["reference_classes"])
        return super().restore(arrays)

    @torch.no_grad()
    def set_references(self, per_class: list[Batch]) -> None:
        vectors = [self(batch) for batch in per_class]
        self.references = nn.functional.normalize(torch.cat(vectors), dim=1)
        sizes = [len(some) for some in vectors]
        self.reference_classes = self.tensor(np.repeat(np.arange(len(sizes)), sizes))

    def similarities(self, vectors: Tensor) -> Tensor:
        """(text, reference) cosines."""
        return nn.functional.normalize(vectors, dim=1) @ self.references.T
