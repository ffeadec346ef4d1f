"""AdamW.step changes the weights before it allocates, so a retry applies a part of it twice."""

import pytest
import torch

import cufaultinj


def after_one_step() -> tuple[torch.Tensor, torch.optim.AdamW]:
    weights = torch.nn.Parameter(torch.ones(2048, 2048, device="cuda"))
    weights.grad = torch.ones_like(weights)
    optimizer = torch.optim.AdamW([weights], lr=0.1, weight_decay=0.1)
    optimizer.step()
    return weights, optimizer


(expected, undisturbed), (weights, optimizer) = after_one_step(), after_one_step()
undisturbed.step()
torch.cuda.empty_cache()
with cufaultinj.fault("@alloc"), pytest.raises(torch.OutOfMemoryError):
    optimizer.step()
optimizer.step()
assert not torch.allclose(weights, expected, rtol=1e-3)
