"""The optimizers of the networks that learn embeddings: AdamW, and Adagrad for sparse rows.

They are not subclasses of PyTorch's `Optimizer`. Its first use imports the compiler, which takes
a fifth of the time of training on a few hundred rows.
"""

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

LONGEST_GRADIENT = 1.0  # A longer one is scaled down to this norm.


class Optimizer(Protocol):
    def step(self) -> None: ...


def optimizers_for(network: nn.Module, rate: float, embedding_rate: float) -> list[Optimizer]:
    """AdamW for the dense weights, and then a `RowAdagrad` for each sparse embedding."""
    embeddings = (module for module in network.modules() if isinstance(module, nn.Embedding))
    tables = [embedding.weight for embedding in embeddings if embedding.sparse]
    sparse_ids = {id(table) for table in tables}
    dense = [weight for weight in network.parameters() if id(weight) not in sparse_ids]
    return [ClippedAdamW(dense, rate), *(RowAdagrad(table, embedding_rate) for table in tables)]


class ClippedAdamW:
    """PyTorch's AdamW with its usual settings, on clipped gradients."""

    def __init__(self, weights: Iterable[Tensor], rate: float) -> None:
        self.rate = rate
        self.weights = [weight for weight in weights if weight.requires_grad]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        # The fused kernel counts the steps on the device, so a CUDA graph can record it.
        device = self.weights[0].device
        self.is_fused = device.type in ("cpu", "cuda")
        self.steps = [
            torch.zeros((), device=device if self.is_fused else "cpu") for _ in self.weights
        ]

    @torch.no_grad()
    def step(self) -> None:
        nn.utils.clip_grad_norm_(self.weights, LONGEST_GRADIENT)
        gradients = {i: one.grad for i, one in enumerate(self.weights) if one.grad is not None}
        adamw(
            params=[self.weights[i] for i in gradients],
            grads=list(gradients.values()),
            exp_avgs=[self.means[i] for i in gradients],
            exp_avg_sqs=[self.squares[i] for i in gradients],
            max_exp_avg_sqs=[],
            state_steps=[self.steps[i] for i in gradients],
            fused=self.is_fused,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=0.01,
            eps=1e-8,
            maximize=False,
        )


class RowAdagrad:
    """Adagrad with one rate for each row of an embedding.

    A gradient may name a row a second time only with zeros. PyTorch's own Adagrad allows more, but
    sorts the rows first, which on a GPU waits for the card at every step.
    """

    def __init__(self, table: Tensor, rate: float) -> None:
        self.table = table
        self.rate = rate
        self.squares = table.new_full((len(table),), 1e-20)  # (row,): summed squared gradients

    @torch.no_grad()
    def step(self) -> None:
        if self.table.grad is None:
            # MV-RNN uses no word's matrix when each text of a step is a single word.
            return
        rows = self.table.grad._indices()[0]
        gradient = self.table.grad._values()  # (row, width)
        self.squares.index_add_(0, rows, gradient.square().mean(dim=1))
        self.table.index_add_(0, rows, gradient * (-self.rate * self.squares[rows, None].rsqrt()))
