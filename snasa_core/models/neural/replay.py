"""Training steps as CUDA graphs.

A step of a small network is hundreds of tiny kernels, and launching them takes far longer than
running them. A graph launches them all at once, but only on arrays of the shapes it was recorded
with. So `PaddedSizes` pads a step's arrays to sizes that seldom change.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from snasa_core.models.neural.network import Arrays, Tensors

HEADROOM = 1.2
MOST_GRAPHS = 32
log = logging.getLogger(__name__)


class PaddedSizes:
    """The size that each named dimension is padded to. A size only grows, and with headroom."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}

    def size(self, name: str, needed: int) -> int:
        if needed > self.sizes.get(name, 0):
            self.sizes[name] = int(needed * HEADROOM)
        return self.sizes.get(name, 0)

    def pad(self, name: str, array: np.ndarray) -> np.ndarray:
        """Pad an array with its own first rows, which are valid wherever the others are."""
        return np.resize(array, (self.size(name, len(array)), *array.shape[1:]))


@dataclass(frozen=True)
class _Graph:
    inputs: Tensors  # The graph reads these very tensors, so new values are copied into them.
    replay: Callable[[], Tensor]


class Replayer:
    """Runs a step on the card. The step must do nothing on the host that depends on its arrays."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.recorder = Recorder()
        self.seen: set[tuple] = set()
        self.graphs: dict[tuple, _Graph] = {}
        self.most_graphs = MOST_GRAPHS

    def run(self, step: Callable[[Tensors], Tensor], arrays: Arrays) -> Tensor:
        shapes = tuple((name, array.shape) for name, array in arrays.items())
        pinned = {name: torch.from_numpy(array).pin_memory() for name, array in arrays.items()}
        if shapes in self.graphs:
            graph = self.graphs[shapes]
            for name, values in pinned.items():
                graph.inputs[name].copy_(values, non_blocking=True)
            return graph.replay()
        inputs = {name: one.to(self.device, non_blocking=True) for name, one in pinned.items()}
        # Libraries set themselves up for a shape on its first use, which must not be recorded.
        if shapes in self.seen and len(self.graphs) < self.most_graphs:
            try:
                replay = self.recorder.record(lambda: step(inputs))
            except RuntimeError as error:
                log.warning("Training goes on without CUDA graphs, and so more slowly: %s", error)
                self.most_graphs = 0
            else:
                self.graphs[shapes] = _Graph(inputs, replay)
                return replay()
        self.seen.add(shapes)
        return self.recorder.rehearse(lambda: step(inputs))


class Recorder:
    """Records CUDA graphs. They share working memory, so only one may be replayed at a time."""

    def __init__(self) -> None:
        self.pool = torch.cuda.graph_pool_handle()
        self.stream = _recording_stream(torch.cuda.current_device())

    def rehearse(self, work: Callable[[], Tensor]) -> Tensor:
        """Do the work on the stream that records, in order with the caller's."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            result = work()
        torch.cuda.current_stream().wait_stream(self.stream)
        return result

    def record(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Note the work's kernels without running them, and return a function that runs them."""
        graph = torch.cuda.CUDAGraph()

        def capture() -> Tensor:
            # `torch.cuda.graph` would also wait for the card and empty its cache, for every graph.
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                return work()
            finally:
                graph.capture_end()

        result = self.rehearse(capture)

        def replay() -> Tensor:
            graph.replay()
            return result.clone()

        return replay


@cache
def _recording_stream(card: int) -> torch.cuda.Stream:
    """The default stream cannot record. One other will do, as cuBLAS keeps memory for each."""
    return torch.cuda.Stream(card)
