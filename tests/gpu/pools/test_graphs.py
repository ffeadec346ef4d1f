"""Graph capture and autocast keep memory in ways of their own, which must not look like bugs."""

import pytest
import torch
from checks import assert_passes
from network import BATCH, MODEL, gradients

STREAM = torch.cuda.Stream()


@torch.no_grad()
def capture():
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=STREAM):
        output = MODEL(BATCH)
    return graph, output


@pytest.fixture
def captured():
    """cuBLAS has to start before a capture does."""
    torch.cuda.synchronize()
    with torch.cuda.stream(STREAM), torch.no_grad():
        MODEL(BATCH)
    return capture()


def test_autocast_passes():
    assert_passes(lambda: gradients(torch.autocast("cuda", torch.bfloat16)(MODEL)), "pool:torch")


def test_a_replay_passes_and_the_graph_still_works(captured):
    graph, output = captured

    def body():
        graph.replay()
        return output + 1

    assert_passes(body, "pool:torch")
    torch.testing.assert_close(body(), MODEL(BATCH).detach() + 1)


@pytest.mark.usefixtures("captured")
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_capture_passes():
    """Another graph is alive, so PyTorch has made the generator's state that all graphs share."""

    def body():
        graph, output = capture()
        graph.replay()
        return output.cpu()

    assert assert_passes(body, "pool:torch")["places"] >= 2
