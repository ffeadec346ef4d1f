"""Each filter on each framework: it spares one operation and fails another."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gpus import EXACT_JAX_ALLOCATOR, MIB

import cufaultinj

pytestmark = pytest.mark.child

FAILED_LAUNCH = {"call": "@launch", "code": "cudaErrorLaunchOutOfResources"}


def assert_add_fails(gpu):
    with pytest.raises(Exception, match="too many resources"):
        gpu.add()


def assert_filter_decides(gpu, key, miss, hit):
    with cufaultinj.fault(**FAILED_LAUNCH, **{key: miss}, may_not_fire=True):
        gpu.add()
    with cufaultinj.fault(**FAILED_LAUNCH, **{key: hit}):
        assert_add_fails(gpu)


def test_kernel(gpu):
    with cufaultinj.fault(**FAILED_LAUNCH, kernel=gpu.add_kernel):
        gpu.multiply()
        assert_add_fails(gpu)
    assert "add" in cufaultinj.events()[0].kernel


@pytest.mark.child(env=EXACT_JAX_ALLOCATOR)
def test_min_and_max_bytes(gpu):
    kind, text = gpu.out_of_memory
    with cufaultinj.fault("@alloc", min_bytes="100MiB", max_bytes="200MiB"):
        gpu.allocate(64 * MIB)
        with pytest.raises(kind, match=text):
            gpu.allocate(128 * MIB)
        gpu.allocate(256 * MIB)


def test_device(gpu):
    assert_filter_decides(gpu, "device", miss=1, hit=0)


def test_caller(gpu):
    assert_filter_decides(gpu, "caller", miss="*libcudf*", hit=gpu.library)


def test_env(gpu):
    os.environ["WORKER"] = "1"
    assert_filter_decides(gpu, "env", miss={"WORKER": "0"}, hit={"WORKER": "1"})


def test_thread(gpu):
    def in_named_thread():
        # Before 3.14, Python keeps its thread names from the kernel.
        Path("/proc/thread-self/comm").write_text("worker-7")
        assert_add_fails(gpu)

    with cufaultinj.fault(**FAILED_LAUNCH, thread="worker-*"), ThreadPoolExecutor() as pool:
        gpu.add()
        pool.submit(in_named_thread).result()


def test_capturing_outside_a_capture(gpu):
    assert_filter_decides(gpu, "capturing", miss=True, hit=False)


# JAX gives a program no way to start a capture.
@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_capturing_inside_a_capture(gpu):
    with cufaultinj.fault("@launch", capturing=True, fault="delay", millis=1) as rule:
        assert (gpu.add_through_graph() == 6).all()
    assert rule.injected == 1
