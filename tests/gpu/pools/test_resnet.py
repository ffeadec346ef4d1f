import resnet
import torch
from checks import assert_passes
from counters import assert_matches_every_allocation


def test_every_allocation_of_a_training_step_is_a_match():
    assert_matches_every_allocation(resnet.step, at_least=200)


def test_a_default_sweep_of_the_gradients_passes():
    def gradients():
        try:
            resnet.model(resnet.images.cuda()).square().mean().backward()
            return resnet.model[-1].bias.grad.cpu()
        finally:
            resnet.model.zero_grad()

    # A convolution that gets no workspace changes its algorithm, and so its rounding.
    resnet.model.zero_grad()
    expected = gradients()

    def check():
        torch.testing.assert_close(gradients(), expected, rtol=0.05, atol=1e-5)

    assert assert_passes(check, "pool:torch")["places"] >= 20
