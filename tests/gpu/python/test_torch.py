import gc

import pytest
import torch
from sweeps import MIB, assert_leak_is_found, finds, passes

import cufaultinj


def block(size=32 * MIB):
    return torch.ones(size // 4, device="cuda")


def new_model():
    layers = [torch.nn.Linear(64, 4096), torch.nn.Dropout(), torch.nn.Linear(4096, 8)]
    return torch.nn.Sequential(*layers).cuda()


def train(model):
    loss = model(torch.randn(1024, 64).cuda()).square().mean()
    loss.backward()
    with torch.no_grad():
        for weight in model.parameters():
            weight -= 0.1 * weight.grad
    return {"loss": loss.item(), "model": model}


def test_a_body_may_be_what_starts_cuda():
    assert not torch.cuda.is_initialized()
    body = lambda: block() * torch.rand(1, device="cuda")  # noqa: E731
    assert passes(lambda: body()[:8], "@alloc") == {"recovered", "reported"}


def test_a_block_says_when_the_cache_is_in_the_way():
    block()
    with pytest.raises(AssertionError, match="@poolAlloc"), cufaultinj.fault("@alloc"):
        block()
    torch.cuda.empty_cache()
    with cufaultinj.fault("@alloc"), pytest.raises(torch.OutOfMemoryError):
        block()


def test_a_training_step_passes():
    verdicts = passes(train, ["@alloc", "@copy"], setup=new_model, allow=RuntimeError)
    assert {"recovered", "reported"} <= verdicts


def test_state_that_each_run_replaces_and_workspaces_of_new_streams_are_no_leaks():
    state = {}

    def body():
        state["latest"] = block()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            square = state["latest"][:4096].view(64, 64)
            return square @ square

    assert "recovered" in passes(body, "@alloc", min_bytes="1MiB")


def test_a_small_leak_is_found_at_its_line():
    assert_leak_is_found(lambda: torch.zeros(16, device="cuda"), block, "@alloc")


def test_a_swallowed_error_is_wrong():
    def body():
        total = torch.zeros(1000, dtype=torch.bfloat16, device="cuda")
        try:
            total += block()[:1000]
        except torch.OutOfMemoryError:
            print("skipped a batch")
        return total

    (finding,) = finds(body, "@alloc", min_bytes="32MiB")
    assert (finding.verdict, finding.difference["got"]) == ("wrong", "value[0] = 0.0")


def test_a_failed_launch_leaves_no_error_for_the_next_run():
    assert passes(lambda: (block(MIB) + 1).sum(), "@launch", max_exceptions=1) == {"reported"}


def test_a_captured_graph_still_works_after_a_sweep():
    square, graph, stream = block(MIB).view(512, 512), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        square @ square
    with torch.cuda.graph(graph, stream=stream):
        product = square @ square
    gc.collect()
    before = torch.cuda.memory_allocated()
    passes(lambda: block()[:1].item(), "@alloc")
    assert torch.cuda.memory_allocated() == before
    graph.replay()
    assert product.eq(512).all()
