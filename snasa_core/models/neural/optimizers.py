"""How a network's weights are updated."""

import torch
from torch import Tensor, nn

from snasa_core.models.neural.network import Network


def optimizers_for(
    network: Network, rate: float, embedding_rate: float
) -> list[torch.optim.Optimizer]:
    """AdamW, but for sparse embeddings."""
    tables = [m.weight for m in network.modules() if isinstance(m, nn.Embedding) and m.sparse]
    dense = [p for p in network.parameters() if not any(p is table for table in tables)]
    return [
        torch.optim.AdamW(dense, lr=rate, fused=network.device.type in ("cpu", "cuda")),
        *(RowAdagrad(table, embedding_rate) for table in tables),
    ]


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one rate per embedding, for gradients that name a row again only with zeros.

    PyTorch's own sorts the rows first, which on a GPU waits for the card at every step.
    """

    def __init__(self, table: Tensor, rate: float) -> None:
        super().__init__([table], {})
        self.table, self.rate, self.squares = table, rate, table.new_full((len(table),), 1e-20)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        if self.table.grad is None:  # as in MV-RNN, when each text of a step is a single word
            return
        rows, gradient = self.table.grad._indices()[0], self.table.grad._values()
        self.squares.index_add_(0, rows, gradient.square().mean(dim=1))
        self.table.index_add_(0, rows, gradient * (-self.rate * self.squares[rows, None].rsqrt()))
