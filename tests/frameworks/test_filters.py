"""Each filter on each framework: it spares one operation and fails another."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gpus import EXACT_JAX_ALLOCATOR, MIB

pytestmark = pytest.mark.child

FAILED_LAUNCH = {"call": "@launch", "code": "cudaErrorLaunchOutOfResources"}


def assert_add_fails(gpu):
    with pytest.raises(Exception, match="too many resources"):
        gpu.add()


def assert_filter_decides(gpu, faults, key, miss, hit):
    with faults.rule(**FAILED_LAUNCH, **{key: miss}, mayNotFire=True):
        gpu.add()
    with faults.rule(**FAILED_LAUNCH, **{key: hit}):
        assert_add_fails(gpu)


def test_kernel(gpu, faults):
    with faults.rule(**FAILED_LAUNCH, kernel=gpu.add_kernel):
        gpu.multiply()
        assert_add_fails(gpu)
    assert "add" in faults.request("events")[0]["kernel"]


@pytest.mark.child(env=EXACT_JAX_ALLOCATOR)
def test_min_and_max_bytes(gpu, faults):
    kind, text = gpu.out_of_memory
    with faults.rule(call="@alloc", minBytes="100MiB", maxBytes="200MiB"):
        gpu.allocate(64 * MIB)
        with pytest.raises(kind, match=text):
            gpu.allocate(128 * MIB)
        gpu.allocate(256 * MIB)


def test_device(gpu, faults):
    assert_filter_decides(gpu, faults, "device", miss=1, hit=0)


def test_caller(gpu, faults):
    assert_filter_decides(gpu, faults, "caller", miss="*libcudf*", hit=gpu.library)


def test_env(gpu, faults):
    os.environ["WORKER"] = "1"
    assert_filter_decides(gpu, faults, "env", miss={"WORKER": "0"}, hit={"WORKER": "1"})


def test_thread(gpu, faults):
    def in_named_thread():
        # Before 3.14, Python keeps its thread names from the kernel.
        Path("/proc/thread-self/comm").write_text("worker-7")
        assert_add_fails(gpu)

    with faults.rule(**FAILED_LAUNCH, thread="worker-*"), ThreadPoolExecutor() as pool:
        gpu.add()
        pool.submit(in_named_thread).result()


def test_capturing_outside_a_capture(gpu, faults):
    assert_filter_decides(gpu, faults, "capturing", miss=True, hit=False)


# JAX gives a program no way to start a capture.
@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_capturing_inside_a_capture(gpu, faults):
    with faults.rule(call="@launch", capturing=True, fault="delay", millis=1) as name:
        assert (gpu.add_through_graph() == 6).all()
    assert faults.request("count", name=name)["injected"] == 1
