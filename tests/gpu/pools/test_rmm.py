import cupy
import pytest
import rmm
from checks import (
    SIZE,
    SIZE_IN_WORDS,
    assert_fails_once,
    assert_passes,
    assert_tiny_leak_is_found,
    count,
)
from rmm import mr
from rmm.allocators.cupy import rmm_cupy_allocator

import cufaultinj


def pool(upstream):
    return mr.PoolMemoryResource(upstream, 4 * SIZE, 16 * SIZE)


def arena(upstream):
    return mr.ArenaMemoryResource(upstream, 16 * SIZE)


def fixed_size(upstream):
    return mr.FixedSizeMemoryResource(upstream, SIZE, 4)


def bins_on_a_pool(upstream):
    beneath = pool(upstream)
    bins = mr.BinningMemoryResource(beneath)
    bins.add_bin(SIZE, fixed_size(beneath))
    return bins


def asynchronous(_):
    return mr.CudaAsyncMemoryResource(initial_pool_size=4 * SIZE)


@pytest.fixture(params=[pool, arena, fixed_size, bins_on_a_pool, asynchronous])
def upstream(request):
    """Makes a pool current, and gives the resource that counts what it takes from the driver."""
    upstream = mr.StatisticsResourceAdaptor(mr.CudaMemoryResource())
    mr.set_current_device_resource(request.param(upstream))
    yield upstream
    mr.set_current_device_resource(mr.CudaMemoryResource())


def block(size=SIZE):
    return rmm.DeviceBuffer(size=size)


@pytest.mark.usefixtures("upstream")
def test_each_allocation_but_an_empty_one_is_one_match():
    """Five large blocks make the pools grow, and the bins take more from the pool beneath."""
    assert count("@poolAlloc", lambda: [block(size) for size in (0, 1, *[SIZE] * 5)]) == 6


def test_one_fault_raises_rmms_own_error(upstream):
    def peak():
        return upstream.allocation_counts.peak_bytes

    assert_fails_once("pool:rmm", block, MemoryError, f"out_of_memory.*{SIZE_IN_WORDS}", peak)


@pytest.mark.usefixtures("upstream")
def test_a_default_sweep_passes():
    runs = assert_passes(lambda: block().size, "pool:rmm")["runs"]
    assert [run["call"] for run in runs] == ["pool:rmm"]


@pytest.mark.usefixtures("upstream")
def test_a_tiny_leak_is_found():
    assert_tiny_leak_is_found("pool:rmm", lambda: rmm.DeviceBuffer(size=16), block)


@pytest.mark.parametrize("upstream", [pool], indirect=True)
@pytest.mark.usefixtures("upstream")
def test_a_pool_of_cupys_on_top_makes_one_match():
    stacked = cupy.cuda.MemoryPool(rmm_cupy_allocator)
    # The first allocation reaches RMM, and CuPy's pool serves the second.
    assert [count("@poolAlloc", lambda: stacked.malloc(SIZE)) for _ in range(2)] == [1, 1]
    with cufaultinj.fault("@poolAlloc", times=1) as rule:
        with pytest.raises(MemoryError, match=SIZE_IN_WORDS):
            stacked.malloc(SIZE)
        assert stacked.malloc(SIZE).ptr
    assert (rule.injected, rule.matched) == (1, 2)
