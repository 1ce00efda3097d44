"""The base classes of networks: what the training loop asks of one, and what a siamese one adds."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from snasa_core.models.inputs import TrainingData
from snasa_core.models.neural.losses import halfway
from snasa_core.models.neural.optimizers import Optimizer
from snasa_core.stats.calibration import fit_shift, shifted

DIMENSIONS = 128  # This is the size of the sentiment space, which the paper calls d.
Arrays = dict[str, np.ndarray]
Tensors = dict[str, Tensor]
Objective = Callable[[Tensor], Tensor]  # It gives a step's loss from the vectors of its texts.


def set_forget_bias(lstms: nn.Module, value: float) -> None:
    """Set the bias that the forget gates start with. They are the second of PyTorch's four."""
    for name, bias in lstms.named_parameters():
        if "bias_hh" in name:
            units = len(bias) // 4
            nn.init.constant_(bias[units : 2 * units], value)


class Batch(Protocol):
    """Texts in the form that some network reads."""

    def take(self, rows: np.ndarray) -> Self: ...


class Network(nn.Module):
    """Maps a batch to a vector for each text, from which `head` gives the probabilities."""

    most_threads: ClassVar[int | None] = None
    # A small corpus has short epochs, so training waits at least this many steps for a gain.
    patient_steps: ClassVar[int] = 60
    head: nn.Linear
    device_marker: Tensor  # It is empty, and moves with the network to tell where that is.

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("device_marker", torch.zeros(0), persistent=False)

    def optimizers(self) -> list[Optimizer]:
        raise NotImplementedError

    def fit_evidence(self, texts: Any, data: TrainingData, rows: np.ndarray) -> Batch:
        """Learn what needs no gradients from the masked rows, and return the texts to train on."""
        return texts

    def adversarial_forward(self, batch: Any, objective: Objective) -> Tensor:
        """The forward pass of training. A network may perturb its inputs to raise `objective`."""
        return self(batch)

    def probabilities(self, vectors: Tensor) -> Tensor:
        return self.head(vectors).softmax(dim=1)

    def loss(self, vectors: Tensor, labels: Tensor, weights: Tensor) -> Tensor | float:
        """The weighted cross-entropy of the head."""
        each = nn.functional.cross_entropy(self.head(vectors), labels, reduction="none")
        return (each * weights).mean()

    @torch.no_grad()
    def fit_thresholds(self, truth: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """Fit the classes' thresholds to held-out rows, and give their new probabilities."""
        shift = fit_shift(truth, held_out)
        self.head.bias.add_(torch.from_numpy(shift))
        return shifted(held_out, shift)

    @property
    def device(self) -> torch.device:
        return self.device_marker.device

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def tensor(self, array: np.ndarray) -> Tensor:
        """Copy an array to the network's device."""
        tensor = torch.from_numpy(array)
        if self.on_gpu:
            # A copy from pageable memory would wait for the card.
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)

    def tensors(self, arrays: Arrays) -> Tensors:
        return {name: self.tensor(array) for name, array in arrays.items()}

    def snapshot(self) -> Self:
        """A copy that shares the frozen weights."""
        frozen = {id(weight): weight for weight in self.parameters() if not weight.requires_grad}
        copied = copy.deepcopy(self, memo=frozen)
        for module in copied.modules():
            if isinstance(module, nn.LSTM):
                # cuDNN needs the weights in one block of memory, and copying splits them.
                module.flatten_parameters()
        return copied

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: one.cpu().numpy() for name, one in self.state_dict().items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        """Take the weights that `arrays` saved. Any that are not named stay as they are."""
        weights = {name: torch.from_numpy(array) for name, array in arrays.items()}
        self.load_state_dict(self.state_dict() | weights, assign=True)
        return self.eval()


class SiameseNetwork(Network):
    """A network whose vectors lie in a sentiment space, beside those of reference sentences.

    The two towers of a siamese network share their weights, so one module serves as both.
    """

    votes: ClassVar[bool] = False  # whether its probabilities come from the references
    references: Tensor  # (reference, DIMENSIONS), of unit length
    reference_classes: Tensor  # (reference,)
    threshold: Tensor  # Two texts match if their cosine is above it.

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("threshold", torch.zeros(()))
        self.register_buffer("references", torch.zeros(0, DIMENSIONS))
        self.register_buffer("reference_classes", torch.zeros(0, dtype=torch.long))

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        # These buffers start empty, and PyTorch loads only into one of the same shape.
        self.references = torch.from_numpy(arrays["references"])
        self.reference_classes = torch.from_numpy(arrays["reference_classes"])
        return super().restore(arrays)

    @torch.no_grad()
    def set_references(self, per_class: list[Batch]) -> None:
        self.place_references([self(batch) for batch in per_class])

    def place_references(self, vectors: list[Tensor]) -> None:
        """`vectors` has those of each class's reference sentences."""
        self.references = nn.functional.normalize(torch.cat(vectors), dim=1)
        sizes = [len(some) for some in vectors]
        self.reference_classes = self.tensor(np.repeat(np.arange(len(sizes)), sizes))

    def fit_match_threshold(self, vectors: Tensor, labels: np.ndarray) -> None:
        """Set the cosine above which two texts match, from these texts and the references."""
        same = self.tensor(labels)[:, None] == self.reference_classes  # (text, reference)
        self.threshold = halfway(self.similarities(vectors), same, ~same)

    def similarities(self, vectors: Tensor) -> Tensor:
        """(text, reference) cosines."""
        return nn.functional.normalize(vectors, dim=1) @ self.references.T
