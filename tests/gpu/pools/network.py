"""A small network, and a training step that leaves nothing behind."""

import torch
from torch import nn

torch.manual_seed(0)
MODEL = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 8)).cuda()
BATCH = torch.randn(32, 64).cuda()


def gradients(model):
    loss = model(BATCH * 2).float().square().mean()
    return [gradient.clone() for gradient in torch.autograd.grad(loss, list(MODEL.parameters()))]
