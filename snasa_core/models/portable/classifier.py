"""The base of the siamese classifiers that score without PyTorch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from snasa_core.models.portable.runtime import may_be_gpu
from snasa_core.text.words import Words

OUTPUTS = ("probabilities", "embeddings")  # Every graph gives both, with a row for each text.


@dataclass(eq=False)
class Portable:
    """ONNX Runtime scores on a CPU. On a GPU, the PyTorch classifier with the same weights does."""

    on_gpu: Any = field(default=None, init=False)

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
        self.on_gpu = None
        if may_be_gpu(device):
            classifier = self.in_pytorch()
            classifier.move(device)
            if classifier.network.on_gpu:
                self.on_gpu = classifier

    def predict_proba(self, texts: Words) -> np.ndarray:
        if self.on_gpu:
            return self.on_gpu.predict_proba(texts)
        return self.run(texts, "probabilities")

    def embed(self, texts: Words) -> np.ndarray:
        if self.on_gpu:
            return self.on_gpu.embed(texts)
        return self.run(texts, "embeddings")

    def matches(self, texts: Words) -> tuple[np.ndarray, np.ndarray]:
        arrays = self.references()
        cosines = self.embed(texts) @ arrays["references"].T
        return cosines > arrays["threshold"], arrays["reference_classes"]
