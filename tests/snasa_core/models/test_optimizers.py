import copy

import torch

from snasa_core.models.neural.optimizers import ClippedAdamW


def test_clipped_adamw_takes_the_steps_of_pytorchs_optimizer():
    torch.manual_seed(0)
    ours = torch.nn.ModuleList([torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)])
    theirs = copy.deepcopy(ours)
    own, reference = (
        ClippedAdamW(ours.parameters(), 0.1),
        torch.optim.AdamW(theirs.parameters(), 0.1),
    )
    for step, inputs in enumerate(torch.randn(6, 8, 4)):
        for layers in (ours, theirs):
            layers.zero_grad()
            # The other layer has no gradient in this step.
            (10 * layers[step % 2](inputs).square().mean()).backward()
        own.step()
        assert torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0) > 1
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
