"""Texts of unequal length, as the rectangles that an LSTM or a convolution reads."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from snasa_core.models.network import Network
from snasa_core.text.ragged import Ragged

LONGEST = 2000  # time steps; a longer text keeps its start and its end
_STEPS_PER_BATCH = 8192


def in_padded_groups(
    network: Network, steps: Ragged, padding: int, read: Callable[[Tensor], Tensor]
) -> Tensor:
    """A row for each text. `read` is given (direction, time, text) values of `steps`.

    Each direction gets its own right-padded copy. Padding then comes after every real step and
    changes nothing, without the cost of packed sequences.
    """
    groups = list(_similar_lengths(steps.lengths))
    outputs = [read(network.tensor(_pad(steps.take(rows), padding))) for rows in groups]
    if len(steps) == 1:
        return outputs[0]
    return torch.cat(outputs)[network.tensor(np.argsort(np.concatenate(groups)))]


def real_steps(at: Tensor, padding: int) -> Tensor:
    """(time, text, 1), with 0 for padding. An empty text reads one step of padding."""
    real = (at != padding)[:, :, None].float()
    real[0] = 1
    return real


def _similar_lengths(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of rows, longest first, in which padding is bounded and so is memory."""
    lengths = np.minimum(np.maximum(lengths, 1), LONGEST)
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        rows = order[: max(_STEPS_PER_BATCH // longest, 32)]
        rows = rows[lengths[rows] >= (longest - 32) / 2]
        yield rows
        order = order[len(rows) :]


def _pad(steps: Ragged, padding: int) -> np.ndarray:
    """(direction, time, text) indices, read forwards and backwards."""
    full = steps.lengths
    lengths = np.minimum(full, LONGEST)
    time = np.arange(max(lengths.max(), 1))[:, None]
    position = np.array([time + 0 * lengths, lengths - 1 - time])
    position += (position >= LONGEST // 2) * (full - lengths) + steps.offsets[:-1]
    return np.append(steps.values, padding)[np.where(time < lengths, position, -1)]
