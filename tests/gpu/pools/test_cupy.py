import cupy
import numpy
import pytest
from checks import (
    SIZE,
    SIZE_IN_WORDS,
    assert_fails_once,
    assert_passes,
    assert_tiny_leak_is_found,
    count,
)
from cupy.cuda.memory import OutOfMemoryError
from sweeps import finds

DATA = numpy.linspace(-1, 1, 64 * 64, dtype="float32").reshape(64, 64)


@pytest.fixture(params=[cupy.cuda.MemoryPool, cupy.cuda.MemoryAsyncPool])
def pool(request):
    pool = request.param()
    with cupy.cuda.using_allocator(pool.malloc):
        yield pool


class Counter(cupy.cuda.MemoryHook):
    name = "Counter"
    allocations = 0

    def malloc_preprocess(self, size, **_):
        self.allocations += size > 0


def block():
    return cupy.ones(SIZE, "uint8")


def product():
    data = cupy.asarray(DATA)
    return (data @ data.T + 1).sum(axis=0)


def test_every_allocation_is_a_match():
    def operations():
        sums = product()
        return cupy.concatenate([cupy.sort(sums), sums[sums > 0], cupy.empty(0, "float32")])

    for _ in range(2):
        with Counter() as counter:
            matches = count("pool:cupy", operations)
        assert matches == counter.allocations
        assert matches >= 6
    # The pool takes another path when it has no hook.
    assert count("pool:cupy", operations) == matches


def test_one_fault_raises_cupys_own_error(pool):
    message = f"Out of memory allocating {SIZE_IN_WORDS}"
    assert_fails_once("pool:cupy", block, OutOfMemoryError, message, pool.total_bytes)


def test_one_fault_fails_pinned_memory():
    error, allocate = cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.alloc_pinned_memory
    assert_fails_once("pool:cupy-pinned", lambda: allocate(SIZE), error, "out of memory")
    assert block().all()


@pytest.mark.filterwarnings("ignore:Using synchronous transfer")
def test_a_default_sweep_passes():
    runs = assert_passes(product, "pool:cupy")["runs"]
    # Without pinned memory CuPy makes a slower copy.
    pinned = [run for run in runs if (run["call"], run["burst"]) == ("pool:cupy-pinned", 1)]
    assert {run["verdict"] for run in pinned} == {"recovered"}


def test_a_tiny_leak_is_found(pool):
    # The asynchronous pool keeps no blocks, so its leaks are those of the driver's objects.
    call = "pool:cupy" if isinstance(pool, cupy.cuda.MemoryPool) else "cuMemAllocAsync"
    assert_tiny_leak_is_found(call, lambda: cupy.empty(4), block)


def test_a_wrong_fallback_is_found():
    data = cupy.asarray(DATA)

    def body():
        try:
            return data + data
        except MemoryError:
            return data

    assert [(it.verdict, it.call) for it in finds(body)] == [("wrong", "pool:cupy")]
