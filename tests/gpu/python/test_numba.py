import numpy
import pytest
from numba import cuda
from sweeps import MIB, assert_leak_is_found, passes

import cufaultinj

DATA = numpy.linspace(-1, 1, MIB, dtype="float32")


def copied():
    copy = cuda.device_array_like(DATA)
    copy.copy_to_device(cuda.to_device(DATA))
    return copy


def test_a_correct_body_passes_although_its_frees_are_put_off():
    assert passes(copied, ["@alloc", "@copy"]) == {"recovered", "reported"}


def test_a_block_fails_an_allocation():
    with cufaultinj.fault("@alloc"), pytest.raises(Exception, match="OUT_OF_MEMORY"):
        copied()


def test_a_leak_is_found_at_its_line():
    assert_leak_is_found(lambda: cuda.device_array(16), copied, "@alloc")
