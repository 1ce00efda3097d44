"""Padding texts of unequal length into the rectangles that an LSTM or a convolution reads.

Texts are put in groups of similar length, so that little of the work goes to padding.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from snasa_core.models.neural.network import Arrays, Network, Tensors
from snasa_core.text.ragged import Ragged, kernel

LONGEST = 2000  # A text of more time steps keeps its start and its end.
_STEPS_PER_GROUP = 8192
_STEPS_PER_GROUP_ON_GPU = 65_536
# On a GPU a group is padded to one of these lengths, so that the same shapes come again.
_GPU_LENGTHS = np.array([16, 24, 32, 48, 64, 96, 128, 160, 192, 256, 384, 512, 1024, LONGEST])


def in_padded_groups(
    network: Network, steps: Ragged, padding: int, read: Callable[[Tensor], Tensor]
) -> Tensor:
    """Pad the texts and `read` each group. The result has a row for each text, in their order."""
    groups = padded_groups(steps, padding, network.device)
    return read_groups(network.tensors(groups), read)


def padded_groups(steps: Ragged, padding: int, device: torch.device) -> Arrays:
    """Groups of (direction, time, text) values of `steps`, and the `order` that restores the rows.

    Each direction gets its own right-padded copy. Padding then comes after every real step and
    changes nothing, without the cost of packed sequences.
    """
    lengths = np.clip(steps.lengths, 1, LONGEST)
    groups = list(_gpu_groups(lengths) if device.type == "cuda" else _cpu_groups(lengths))
    arrays = {"order": np.argsort(np.concatenate([rows for rows, _ in groups]))}
    for number, (rows, length) in enumerate(groups):
        arrays[f"group {number}"] = _pad(steps.take(rows), length, padding)
    return arrays


def read_groups(inputs: Tensors, read: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `read` to each of the inputs' `padded_groups`, and restore the texts' order."""
    outputs = [read(group) for name, group in inputs.items() if name.startswith("group ")]
    if len(inputs["order"]) == 1:
        return outputs[0]
    return torch.cat(outputs).index_select(0, inputs["order"])


def with_padding_row(table: Tensor) -> Tensor:
    """Add a last row of zeros, for the steps of padding to read."""
    return torch.nn.functional.pad(table, (0, 0, 0, 1))


def real_steps(ids: Tensor, padding: int) -> Tensor:
    """(time, text, 1), with 0 for padding. An empty text reads one step of padding."""
    real = (ids != padding)[:, :, None].float()
    real[0] = 1
    return real


def _cpu_groups(lengths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Rows and their padded length, longest first. Padding is bounded, and so is memory."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        rows = order[: max(_STEPS_PER_GROUP // longest, 32)]
        # A text of under about half the length waits for a later group.
        rows = rows[lengths[rows] >= (longest - 32) / 2]
        yield rows, longest
        order = order[len(rows) :]


def _gpu_groups(lengths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """A GPU reads a group's texts side by side, so padding is free and few groups are best."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        length = _GPU_LENGTHS[np.searchsorted(_GPU_LENGTHS, lengths[order[0]])]
        rows = order[: _STEPS_PER_GROUP_ON_GPU // length]
        yield rows, length
        order = order[len(rows) :]


def _pad(steps: Ragged, length: int, padding: int) -> np.ndarray:
    """(direction, time, text) indices, read forwards and backwards."""
    padded = np.full((2, length, len(steps)), padding, np.int32)
    _fill(padded, steps.values, steps.offsets)
    return padded


@kernel
def _fill(padded: np.ndarray, values: np.ndarray, offsets: np.ndarray) -> None:
    for text in range(len(offsets) - 1):
        whole = offsets[text + 1] - offsets[text]
        kept = min(whole, LONGEST)
        for time in range(kept):
            skipped = whole - kept if time >= LONGEST // 2 else 0
            value = values[offsets[text] + time + skipped]
            padded[0, time, text] = value
            padded[1, kept - 1 - time, text] = value
