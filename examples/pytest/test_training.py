"""Ordinary tests, which both versions of the training step pass.

pytest --cuda-sweep -k planted     # finds the three bugs
pytest --cuda-sweep -k mended      # passes
"""

import mended
import planted
import pytest
import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WIDTH = 64
RATE = 0.01


@pytest.fixture(params=[planted, mended], ids=["planted", "mended"])
def training(request):
    return request.param


@pytest.fixture(scope="module")
def images():
    return torch.randn(WIDTH, WIDTH, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def model():
    torch.manual_seed(0)
    first, second, third = (nn.Linear(WIDTH, WIDTH, bias=False, device=DEVICE) for _ in range(3))
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third)


@pytest.fixture
def optimizer(model):
    return torch.optim.SGD(model.parameters(), lr=RATE)


@pytest.fixture
def before(model):
    return [weight.detach().clone() for weight in model.parameters()]


def test_a_step_follows_the_gradient(training, model, optimizer, images, before):
    training.step(model, optimizer, images)
    for old, new in zip(before, model.parameters(), strict=True):
        torch.testing.assert_close(new.detach(), old - RATE * new.grad)


def test_the_loss_falls(training, model, optimizer, images):
    first, second = (training.step(model, optimizer, images)[0] for _ in range(2))
    assert second < first


def test_no_batch_is_in_flight_at_rest(training):
    assert not training.IN_FLIGHT
