"""In this order, in one process: once torch.profiler has CUPTI, it keeps it."""

import pytest
from sweeps import MIB, passes

import cufaultinj

# Before PyTorch is imported, and so before its own CUPTI is loaded.
EARLY = cufaultinj.set_rule("cudaMalloc")

import torch  # noqa: E402


def add():
    return (torch.ones(8 * MIB, device="cuda") + 1)[:4]


def profiler_sees_the_kernel():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        add().cpu()
    return any("elementwise_kernel" in event.name for event in profile.events())


def test_a_runtime_rule_from_before_the_import_fires():
    with EARLY, pytest.raises(torch.OutOfMemoryError):
        add()


def test_the_profiler_records_after_a_sweep():
    assert "reported" in passes(add, "@alloc")
    assert profiler_sees_the_kernel()


def test_the_profiler_records_inside_a_sweep():
    def body():
        assert profiler_sees_the_kernel()

    assert "recovered" in passes(body, "@alloc", min_bytes="32MiB")
