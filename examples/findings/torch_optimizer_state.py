"""An optimizer that runs out of memory in its first step can never step again."""

import pytest
import torch

import cufaultinj

for kind in ("Adam", "AdamW", "Adadelta", "Adamax", "ASGD", "NAdam", "RAdam", "RMSprop", "Rprop"):
    weights = torch.nn.Parameter(torch.ones(2048, 2048, device="cuda"))
    weights.grad = torch.ones_like(weights)
    optimizer = getattr(torch.optim, kind)([weights])
    torch.cuda.empty_cache()

    with cufaultinj.fault("@alloc", min_bytes="16MiB"), pytest.raises(torch.OutOfMemoryError):
        optimizer.step()

    # The state has its "step", so it is taken for complete.
    with pytest.raises(KeyError):
        optimizer.step()
