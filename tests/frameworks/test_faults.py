"""Each fault on each framework, set through the package after CUDA has started."""

import time

import numpy
import pytest
from gpus import EXACT_JAX_ALLOCATOR, MIB

import cufaultinj

pytestmark = pytest.mark.child


def flipped_bits(expected, actual):
    return numpy.flatnonzero(numpy.unpackbits(expected ^ actual, bitorder="little")).tolist()


def test_failed_allocation_is_out_of_memory(gpu):
    kind, text = gpu.out_of_memory
    with cufaultinj.fault("@alloc", min_bytes="64MiB"), pytest.raises(kind, match=text):
        gpu.allocate(256 * MIB)
    gpu.allocate(256 * MIB)


def test_failed_launch_is_reported_and_the_next_one_runs(gpu):
    with cufaultinj.fault("@launch", code=701, times=1):
        with pytest.raises(Exception, match="too many resources"):
            gpu.add()
        gpu.add()


def test_sticky_error_lasts_until_its_rule_is_removed(gpu):
    with cufaultinj.fault("@launch", kernel=gpu.add_kernel, fault="sticky", code=214):
        with pytest.raises(Exception, match="ECC"):
            gpu.add()
        with pytest.raises(Exception, match="ECC"):
            gpu.multiply()
    gpu.add()


def test_delay_holds_the_caller(gpu):
    with cufaultinj.fault("@launch", fault="delay", millis=1000, times=1):
        start = time.monotonic()
        gpu.add()
        assert time.monotonic() - start >= 1


def test_stall_holds_the_stream_and_not_the_caller(gpu):
    with cufaultinj.fault("@launch", fault="stall", millis=4000, times=1):
        start = time.monotonic()
        total = gpu.x + gpu.x
        launched = time.monotonic() - start
        assert (gpu.download(total) == 6).all()
        assert launched < 4 <= time.monotonic() - start


@pytest.mark.parametrize("direction", ["upload", "copy", "download"])
def test_corrupt_flips_the_recorded_bits_in_the_destination(gpu, direction):
    data = numpy.random.default_rng(1).integers(256, size=MIB, dtype="uint8")
    source = data.copy() if direction == "upload" else gpu.upload(data)
    with cufaultinj.fault("@copy", fault="corrupt", bits=3, min_bytes="1MiB", times=1):
        result = getattr(gpu, direction)(source)
    if direction != "download":
        result = gpu.download(result)
    if direction != "upload":
        source = gpu.download(gpu.copy(source))
    (event,) = cufaultinj.events()
    assert len(event.flipped) == 3
    assert flipped_bits(data, result) == sorted(event.flipped)
    assert flipped_bits(data, source) == []


@pytest.mark.child(env=EXACT_JAX_ALLOCATOR)
def test_memory_limit_refuses_until_memory_is_freed(gpu):
    kind, text = gpu.out_of_memory
    cufaultinj.set_memory_limit("1GiB")
    first = gpu.allocate(600 * MIB)
    with pytest.raises(kind, match=text):
        gpu.allocate(600 * MIB)
    assert cufaultinj.status().memory_limit["refused"] >= 1
    del first
    gpu.release()
    gpu.allocate(600 * MIB)
