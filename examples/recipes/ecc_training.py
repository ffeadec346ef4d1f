"""An ECC error stops a training loop, which must resume from its checkpoint unharmed."""

from dataclasses import dataclass

import torch

import cufaultinj

STEPS = 20


@dataclass
class Checkpoint:
    step: int
    weights: torch.Tensor


def train(checkpoint: Checkpoint) -> str:
    """Fits a linear model, saving to host memory after each step, and says how that ended."""
    try:
        inputs = torch.linspace(-1, 1, 256 * 8, device="cuda").reshape(256, 8).sin()
        weights = checkpoint.weights.cuda().requires_grad_()
        for step in range(checkpoint.step, STEPS):
            loss = (inputs @ weights - inputs.sum(dim=1)).square().mean()
            (gradient,) = torch.autograd.grad(loss, weights)
            weights = (weights - 0.01 * gradient).detach().requires_grad_()
            checkpoint.weights = weights.detach().cpu()
            checkpoint.step = step + 1
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return "finished"


healthy = Checkpoint(0, torch.zeros(8))
assert train(healthy) == "finished"

hit = Checkpoint(0, torch.zeros(8))
with cufaultinj.fault("@sync", fault="sticky", code="cudaErrorECCUncorrectable", skip=10):
    outcome = train(hit)
    print(f"after step {hit.step}: {outcome}")
    assert "ECC" in outcome
    assert 0 < hit.step < STEPS
    assert "ECC" in train(hit), "a retry on the same GPU must fail too"

# Removing the rule stands for moving to a healthy GPU.
assert train(hit) == "finished"
assert torch.equal(hit.weights, healthy.weights)
print("resumed, and reached the same weights")
