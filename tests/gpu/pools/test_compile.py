"""A compiled training step must give no false finding."""

import pytest
import torch
from checks import assert_passes, count
from network import MODEL, gradients


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_a_compiled_step_passes(mode):
    model = torch.compile(MODEL, mode=mode, fullgraph=True)

    def step():
        torch.compiler.cudagraph_mark_step_begin()
        return gradients(model)

    for _ in range(3):
        step()
    assert_passes(step, "pool:torch")
    assert (count("cuGraphLaunch", step) > 0) == (mode == "reduce-overhead")
    torch.testing.assert_close(step(), gradients(MODEL), rtol=1e-3, atol=1e-4)
