import cupy
import numpy
import pytest
from sweeps import MIB, assert_leak_is_found, finds, passes

import cufaultinj

DATA = numpy.linspace(-1, 1, MIB, dtype="float32")


def doubled():
    data = cupy.asarray(DATA)
    return data + data


def test_a_correct_body_passes():
    calls = ["@alloc", "@hostAlloc", "@copy", "@launch"]
    assert passes(doubled, calls) == {
        "recovered",
        "reported",
    }


def test_a_block_says_when_the_pool_is_in_the_way():
    doubled()
    with pytest.raises(AssertionError, match="@poolAlloc"), cufaultinj.fault("@alloc"):
        doubled()
    cupy.get_default_memory_pool().free_all_blocks()
    with cufaultinj.fault("@alloc"), pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        doubled()


def test_a_leak_is_found_at_its_line():
    assert_leak_is_found(lambda: cupy.empty(16), doubled, "@alloc")


def test_a_wrong_fallback_is_found():
    def body():
        try:
            return doubled()
        except MemoryError:
            return cupy.asarray(DATA)

    assert {finding.verdict for finding in finds(body, "@alloc")} == {"wrong"}
