"""Padding texts of unequal length into the rectangles that an LSTM or a convolution reads.

Texts are put in groups of similar length, so that little of the work goes to padding.
"""

from collections.abc import Iterator

import numpy as np

from snasa_core.text.ragged import Ragged, kernel

LONGEST = 2000  # A text of more time steps keeps its start and its end.
_STEPS_PER_GROUP = 8192
_STEPS_PER_GROUP_ON_GPU = 65_536
# On a GPU a group is padded to one of these lengths, so that the same shapes come again.
_GPU_LENGTHS = np.array([16, 24, 32, 48, 64, 96, 128, 160, 192, 256, 384, 512, 1024, LONGEST])


def padded_groups(steps: Ragged, padding: int, on_gpu: bool) -> dict[str, np.ndarray]:
    """Groups of (direction, time, text) values of `steps`, and the `order` that restores the rows.

    Each direction gets its own right-padded copy. Padding then comes after every real step and
    changes nothing, without the cost of packed sequences.
    """
    lengths = np.clip(steps.lengths, 1, LONGEST)
    groups = list(_gpu_groups(lengths) if on_gpu else _cpu_groups(lengths))
    arrays = {"order": np.argsort(np.concatenate([rows for rows, _ in groups]))}
    for number, (rows, length) in enumerate(groups):
        arrays[f"group {number}"] = _pad(steps.take(rows), length, padding)
    return arrays


def groups_in[T](arrays: dict[str, T]) -> list[T]:
    """The groups among what `padded_groups` gave, in their order."""
    return [group for name, group in arrays.items() if name.startswith("group ")]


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
