"""The base of the siamese classifiers that score without PyTorch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from snasa_core.models.portable.runtime import has_onnxruntime, may_be_gpu
from snasa_core.text.words import Words

OUTPUTS = ("probabilities", "embeddings")  # Every graph gives both, with a row for each text.


@dataclass(eq=False)
class Portable:
    """ONNX Runtime scores on a CPU. On a GPU, the PyTorch classifier with the same weights does."""

    stand_in: Any = field(default=None, init=False)  # This is that classifier, while it scores.

    def __post_init__(self) -> None:
        self.move("cpu")

    def in_pytorch(self) -> Any:
        """The classifier of `neural` that has these weights."""
        raise NotImplementedError

    def run(self, texts: Words, output: str) -> np.ndarray:
        """One of the graph's OUTPUTS for these texts."""
        raise NotImplementedError

    def references(self) -> dict[str, np.ndarray]:
        """Arrays that include the buffers of a `SiameseNetwork`."""
        raise NotImplementedError

    def move(self, device: str) -> None:
        """`make gpu` runs on images that have only PyTorch, which then scores on the CPU too."""
        if has_onnxruntime() and not may_be_gpu(device):
            self.stand_in = None
            return
        classifier = self.stand_in or self.in_pytorch()
        classifier.move(device)
        self.stand_in = classifier if classifier.network.on_gpu or not has_onnxruntime() else None

    def predict_proba(self, texts: Words) -> np.ndarray:
        if self.stand_in:
            return self.stand_in.predict_proba(texts)
        return self.run(texts, "probabilities")

    def embed(self, texts: Words) -> np.ndarray:
        if self.stand_in:
            return self.stand_in.embed(texts)
        return self.run(texts, "embeddings")

    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        arrays = self.references()
        cosines = self.embed(texts) @ arrays["references"].T
        return cosines > arrays["threshold"], arrays["reference_classes"]
