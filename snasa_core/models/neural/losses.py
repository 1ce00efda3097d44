"""The contrastive loss of the SNASA paper, which pulls a class's texts together."""

import torch
from torch import Tensor

# This departs from eq. 4, which weighs all pairs alike. With as many different pairs as same ones,
# merging two classes costs little, and the network can lose a class while its loss looks fine.
DIFFERENT_WEIGHT = 2.5


def contrastive(cosine: Tensor, y: Tensor, margin: float, weights: Tensor) -> Tensor:
    """Eq. 3, averaged over the pairs: `1 - cos` where y is 1, `max(0, cos - m)` where it is -1."""
    each = torch.where(y > 0, 1 - cosine, DIFFERENT_WEIGHT * torch.relu(cosine - margin))
    return (each * weights).mean()


def halfway(cosines: Tensor, same: Tensor, different: Tensor) -> Tensor:
    """The cosine midway between the mean of same pairs and that of different ones."""

    def mean_where(mask: Tensor) -> Tensor:
        # The mask is used as weights, because indexing by it would wait for a GPU.
        weights = mask.float()
        return (cosines * weights).sum() / mask.sum().clamp(min=1)

    return (mean_where(same) + mean_where(different)) / 2
