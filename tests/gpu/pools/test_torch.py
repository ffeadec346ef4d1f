"""PyTorch's pools, with the allocator that PYTORCH_CUDA_ALLOC_CONF chooses."""

import json
import os

import pytest
import torch
from checks import (
    SIZE,
    SIZE_IN_WORDS,
    assert_fails_once,
    assert_passes,
    assert_tiny_leak_is_found,
    count,
)

import cufaultinj

SETTING = os.environ.get("PYTORCH_CUDA_ALLOC_CONF", "")
IS_ASYNC = "cudaMallocAsync" in SETTING


def block(size=SIZE):
    return torch.ones(size, dtype=torch.uint8, device="cuda")


def pinned():
    return torch.empty(SIZE, dtype=torch.uint8, pin_memory=True)


def test_the_allocator_is_the_one_that_was_asked_for():
    print(torch.__version__)
    assert block().all()
    assert torch.cuda.get_allocator_backend() == ("cudaMallocAsync" if IS_ASYNC else "native")
    if not IS_ASYNC:
        kinds = {segment["is_expandable"] for segment in torch.cuda.memory_snapshot()}
        assert kinds == {"expandable" in SETTING}


def test_each_allocation_but_an_empty_one_is_one_match():
    torch.cuda.empty_cache()
    assert count("@poolAlloc", lambda: [block(size) for size in (0, 1, 1, SIZE, SIZE)]) == 4
    assert count("@poolAlloc", lambda: [pinned() for _ in range(3)]) == 3


def test_one_fault_raises_pytorchs_own_error():
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    message, peak = (
        rf"(Tried to allocate|Requested +:) {SIZE_IN_WORDS}",
        torch.cuda.max_memory_reserved,
    )
    before = torch.cuda.memory_stats()["num_ooms"]
    assert_fails_once("pool:torch", block, torch.OutOfMemoryError, message, peak)
    # Only the native allocator counts its failures.
    assert IS_ASYNC or torch.cuda.memory_stats()["num_ooms"] == before + 1


def test_a_small_tensor_fails_though_its_block_is_in_use():
    neighbour = block(1000)
    with cufaultinj.fault("pool:torch", times=1), pytest.raises(torch.OutOfMemoryError):
        block(1000)
    assert cufaultinj.events()[-1].bytes == 1000
    assert torch.equal(neighbour, block(1000))


def test_one_fault_fails_pinned_memory():
    def reserved():
        return torch.cuda.host_memory_stats()["allocated_bytes.current"]

    assert_fails_once("pool:torch-pinned", pinned, RuntimeError, "out of memory", reserved)
    assert block().all()


def test_the_size_filters_see_the_size_that_was_asked_for():
    with cufaultinj.fault("@poolAlloc", min_bytes=1000, max_bytes=1000) as rule:
        block(999)
        block(1001)
        with pytest.raises(torch.OutOfMemoryError):
            block(1000)
    assert rule.matched == 1


def test_the_device_filter():
    assert [count("@poolAlloc", block, device=device) for device in (0, 1)] == [1, 0]


def test_the_capturing_filter():
    def body():
        block()
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            block()

    assert count("@poolAlloc", body, capturing=True, min_bytes=SIZE) == 1


@pytest.mark.skipif(
    torch.cuda.get_allocator_backend() != "native",
    reason="2.16's other backend spoils the capture, since it synchronises after an out-of-memory",
)
def test_a_capture_goes_on_after_a_fault():
    graph = torch.cuda.CUDAGraph()
    with cufaultinj.fault("@poolAlloc", capturing=True, min_bytes=SIZE, times=1):
        block()
        with torch.cuda.graph(graph):
            with pytest.raises(torch.OutOfMemoryError):
                block()
            ones = block()
    graph.replay()
    assert ones.all()


def test_a_default_sweep_leaves_out_what_the_pool_takes_from_the_driver():
    def body():
        torch.cuda.empty_cache()
        block()

    assert [run["call"] for run in assert_passes(body, "pool:torch")["runs"]] == ["pool:torch"]


def test_a_default_sweep_leaves_the_cache_alone():
    pinned()
    before = torch.cuda.host_memory_stats()["num_host_alloc"]
    assert_passes(lambda: block()[:4], "pool:torch")
    pinned()
    assert torch.cuda.host_memory_stats()["num_host_alloc"] == before


@pytest.mark.skipif(IS_ASYNC, reason="each of its allocations reaches the driver")
def test_a_sweep_of_the_driver_says_what_the_pool_served():
    neighbour = block(16)
    report = cufaultinj.sweep(lambda: block()[:16] + neighbour, "@alloc")
    print(report)
    assert any(note.startswith("Pools served ") for note in json.loads(report.to_json())["notes"])


def test_a_tiny_leak_is_found():
    assert_tiny_leak_is_found("pool:torch", lambda: torch.zeros(4, device="cuda"), block)


def test_a_tiny_leak_of_pinned_memory_is_found():
    assert_tiny_leak_is_found("pool:torch-pinned", lambda: torch.empty(4, pin_memory=True), block)


def test_a_sweep_of_copies_finds_a_leak_in_the_pool():
    upload = torch.ones(4).cuda
    assert_tiny_leak_is_found("pool:torch", lambda: torch.zeros(4, device="cuda"), upload, "@copy")
