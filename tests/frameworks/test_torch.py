"""What is particular to PyTorch: its profiler and its allocators."""

import pytest
from gpus import MIB

import cufaultinj

pytestmark = [pytest.mark.child(injected=True), pytest.mark.parametrize("framework", ["torch"])]


def profiler_sees_the_kernel(gpu):
    profiler = gpu.torch.profiler
    with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as profile:
        gpu.add()
    names = [event.name for event in profile.events()]
    print("profiled:", names)
    return any("elementwise_kernel" in name for name in names)


def a_launch_fails(gpu):
    with pytest.raises(RuntimeError, match="resources"):
        gpu.add()


def test_profiler_records_before_during_and_after_a_rule(gpu):
    assert profiler_sees_the_kernel(gpu)
    with cufaultinj.fault("@launch", code=701, times=1) as rule:
        a_launch_fails(gpu)
        assert profiler_sees_the_kernel(gpu)
        assert rule.matched >= 2
    assert profiler_sees_the_kernel(gpu)


def test_profiler_records_after_a_runtime_rule_and_then_keeps_cupti(gpu):
    with cufaultinj.fault("cudaLaunchKernel", code=701):
        a_launch_fails(gpu)
    assert profiler_sees_the_kernel(gpu)
    with pytest.raises(RuntimeError, match=r"profiler.*@launch"):
        cufaultinj.set_rule("cudaLaunchKernel")
    assert cufaultinj.rules() == []
    gpu.add()


def test_one_failed_allocation_is_absorbed(gpu):
    with cufaultinj.fault("@alloc", times=1):
        gpu.allocate(256 * MIB)
    assert gpu.torch.cuda.memory_stats()["num_alloc_retries"] == 1


def with_allocator(setting):
    marker = pytest.mark.child(env={"PYTORCH_CUDA_ALLOC_CONF": setting})
    return pytest.param(setting, marks=marker)


@pytest.mark.parametrize(
    "allocator",
    [with_allocator("expandable_segments:True"), with_allocator("backend:cudaMallocAsync")],
)
def test_memory_limit_holds_for_other_allocators(gpu, allocator):
    cufaultinj.set_memory_limit("1GiB")
    first = gpu.allocate(600 * MIB)
    assert cufaultinj.status().memory_limit["used"] >= 580 * MIB
    with pytest.raises(gpu.torch.OutOfMemoryError):
        gpu.allocate(600 * MIB)
    del first
    gpu.release()
    assert cufaultinj.status().memory_limit["used"] < 64 * MIB
    gpu.allocate(600 * MIB)
