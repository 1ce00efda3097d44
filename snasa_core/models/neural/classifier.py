"""The base of every classifier that is a PyTorch network: probabilities, embeddings and moving."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from snasa_core.models.neural.devices import explaining_gpu_errors, move_together, threads
from snasa_core.models.neural.network import Network
from snasa_core.text.words import Words


@dataclass(frozen=True)
class Neural:
    network: Network

    def batch(self, texts: Words) -> Any:
        """Put cleaned texts into the form that the network reads."""
        raise NotImplementedError

    def move(self, device: str) -> None:
        move_together([self.network], device)

    def predict_proba(self, texts: Words) -> np.ndarray:
        return self._infer(texts, self.network.probabilities)

    def embed(self, texts: Words) -> np.ndarray:
        return self._infer(texts, torch.nn.functional.normalize)

    @explaining_gpu_errors()
    @torch.inference_mode()
    def _infer(self, texts: Words, finish: Callable[[Tensor], Tensor]) -> np.ndarray:
        """Run the network without gradients, and apply `finish` to its vectors."""
        with threads(self.network.most_threads):
            return finish(self.network(self.batch(texts))).cpu().numpy()
