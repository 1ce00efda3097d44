"""Reading padded groups of texts with a network."""

from collections.abc import Callable

import torch
from torch import Tensor

from snasa_core.models.groups import groups_in, padded_groups
from snasa_core.models.neural.network import Network, Tensors
from snasa_core.text.ragged import Ragged


def in_padded_groups(
    network: Network, steps: Ragged, padding: int, read: Callable[[Tensor], Tensor]
) -> Tensor:
    """Pad the texts and `read` each group. The result has a row for each text, in their order."""
    groups = padded_groups(steps, padding, network.on_gpu)
    return read_groups(network.tensors(groups), read)


def read_groups(inputs: Tensors, read: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `read` to each of the inputs' `padded_groups`, and restore the texts' order."""
    outputs = [read(group) for group in groups_in(inputs)]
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
