"""A training step with three bugs, which show only when memory runs out. mended.py has none."""

import os

import torch
from torch.nn.utils import parameters_to_vector

IN_FLIGHT: list[torch.Tensor] = []
"""The batches that are being worked on, for a monitor to look at."""


def load(images: torch.Tensor, device: torch.device) -> torch.Tensor:
    try:
        return images.to(device)  # crashed: the handler aborts; leaked: see `gradients`
    except torch.OutOfMemoryError:
        os.abort()


def gradients(model: torch.nn.Module, batch: torch.Tensor) -> float:
    IN_FLIGHT.append(batch)  # It stays there for ever if what follows raises.
    loss = model(batch).square().sum() / len(batch)
    loss.backward()
    IN_FLIGHT.pop()
    return float(loss.detach())


def update(model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> torch.Tensor:
    """Gives a copy of the new weights."""
    for _ in range(3):
        try:
            optimizer.step()
            return parameters_to_vector(model.parameters()).detach()  # wrong: a retry steps again
        except torch.OutOfMemoryError:
            torch.cuda.empty_cache()
    raise RuntimeError("out of memory three times")


def step(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, images: torch.Tensor
) -> tuple[float, torch.Tensor]:
    optimizer.zero_grad()
    loss = gradients(model, load(images, next(model.parameters()).device))
    return loss, update(model, optimizer)
