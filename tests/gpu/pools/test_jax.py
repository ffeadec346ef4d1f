"""JAX with its default allocator."""

import jax
import numpy
from checks import (
    SIZE,
    SIZE_IN_WORDS,
    assert_fails_once,
    assert_passes,
    assert_tiny_leak_is_found,
    count,
)
from sweeps import finds

# Which of these JAX raises depends on whether the function has been called before.
ERRORS = (RuntimeError, ValueError)
DATA = numpy.linspace(-1, 1, SIZE // 4, dtype="float32")
LARGE, SMALL = jax.block_until_ready(jax.device_put([DATA, DATA[:4]]))
add_to_itself = jax.jit(lambda data: data + data)
normalise = jax.jit(lambda data: data / abs(data).sum())


def statistic(name):
    return jax.devices()[0].memory_stats()[name]


def double(data=LARGE):
    return add_to_itself(data).block_until_ready()


def matches_and_allocations(body):
    """The first call is left out, since it compiles."""
    body()
    before = statistic("num_allocs")
    return count("@poolAlloc", body), statistic("num_allocs") - before


def test_every_allocation_is_a_match():
    def operations():
        jax.block_until_ready([normalise(double()), double(SMALL), LARGE * LARGE])

    matches, allocations = matches_and_allocations(operations)
    assert matches == allocations
    assert matches >= 4


def test_an_upload_is_matched_too():
    """It may also take pinned memory, which JAX does not count."""
    matches, allocations = matches_and_allocations(lambda: jax.device_put(DATA).block_until_ready())
    assert matches >= allocations >= 1


def test_one_fault_raises_jaxs_own_error():
    message = f"(?s)RESOURCE_EXHAUSTED.*{SIZE_IN_WORDS}"
    assert_fails_once("pool:xla", double, ERRORS, message, lambda: statistic("pool_bytes"))


def test_a_default_sweep_passes():
    assert_passes(double, "pool:xla")


def test_xlas_own_leak_is_found():
    """docs/findings.md describes it."""
    findings = finds(lambda: normalise(double()))
    assert {(it.verdict, it.call) for it in findings} == {("leaked", "pool:xla")}


def test_a_tiny_leak_is_found():
    assert_tiny_leak_is_found("pool:xla", lambda: add_to_itself(SMALL), double)


def test_a_wrong_fallback_is_found():
    def body():
        try:
            return double()
        except ERRORS:
            return LARGE

    assert {(it.verdict, it.call) for it in finds(body)} == {("wrong", "pool:xla")}


def test_a_sweep_of_an_uploads_device_memory_passes():
    """XLA does not check for the failure of its pinned memory, as docs/findings.md says."""
    assert_passes(lambda: double(jax.device_put(DATA)), "pool:xla", calls="pool:xla")
