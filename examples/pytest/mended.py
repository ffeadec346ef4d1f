"""The training step of planted.py, without its bugs."""

import torch
from torch.nn.utils import parameters_to_vector

IN_FLIGHT: list[torch.Tensor] = []


def gradients(model: torch.nn.Module, batch: torch.Tensor) -> float:
    IN_FLIGHT.append(batch)
    try:
        loss = model(batch).square().sum() / len(batch)
        loss.backward()
    finally:
        IN_FLIGHT.pop()
    return float(loss.detach())


def update(model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> torch.Tensor:
    optimizer.step()
    for _ in range(3):
        try:
            return parameters_to_vector(model.parameters()).detach()
        except torch.OutOfMemoryError:
            torch.cuda.empty_cache()
    raise RuntimeError("out of memory three times")


def step(
    model: torch.nn.Module, optimizer: torch.optim.Optimizer, images: torch.Tensor
) -> tuple[float, torch.Tensor]:
    optimizer.zero_grad()
    loss = gradients(model, images.to(next(model.parameters()).device))
    return loss, update(model, optimizer)
