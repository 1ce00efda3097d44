"""The optimizers of the networks that learn embeddings: AdamW, and Adagrad for sparse rows."""

import torch
from torch import Tensor, nn

from snasa_core.models.neural.network import Network


def optimizers_for(
    network: Network, rate: float, embedding_rate: float
) -> list[torch.optim.Optimizer]:
    """AdamW for the dense weights, and then a `RowAdagrad` for each sparse embedding."""
    embeddings = (module for module in network.modules() if isinstance(module, nn.Embedding))
    tables = [embedding.weight for embedding in embeddings if embedding.sparse]
    sparse_ids = {id(table) for table in tables}
    dense = [weight for weight in network.parameters() if id(weight) not in sparse_ids]
    return [
        torch.optim.AdamW(dense, lr=rate, fused=network.device.type in ("cpu", "cuda")),
        *(RowAdagrad(table, embedding_rate) for table in tables),
    ]


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one rate for each row of an embedding.

    A gradient may name a row a second time only with zeros. PyTorch's own Adagrad allows more, but
    sorts the rows first, which on a GPU waits for the card at every step.
    """

    def __init__(self, table: Tensor, rate: float) -> None:
        super().__init__([table], {})
        self.table = table
        self.rate = rate
        self.squares = table.new_full((len(table),), 1e-20)  # (row,): summed squared gradients

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        if self.table.grad is None:
            # MV-RNN uses no word's matrix when each text of a step is a single word.
            return
        rows = self.table.grad._indices()[0]
        gradient = self.table.grad._values()  # (row, width)
        self.squares.index_add_(0, rows, gradient.square().mean(dim=1))
        self.table.index_add_(0, rows, gradient * (-self.rate * self.squares[rows, None].rsqrt()))
