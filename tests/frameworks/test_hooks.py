"""The hooks see what CUPTI sees, from the very first call."""

import ctypes
import json
import subprocess
import time

import pytest
from children import HERE, LIBRARY
from gpus import FRAMEWORKS, MIB

import cufaultinj

COMMAND = LIBRARY.with_name("cufaultinj")
GROUPS = [
    "@alloc",
    "@hostAlloc",
    "@map",
    "@free",
    "@launch",
    "@copy",
    "@memset",
    "@sync",
    "@create",
    "@destroy",
]


def driver_ids(group):
    calls = json.loads(subprocess.check_output([COMMAND, "calls", group, "--json"]))
    return [call["id"] for call in calls if call["api"] == "driver"]


def use_libraries(framework, gpu):
    import numpy

    square = gpu.upload(numpy.eye(256, dtype="float32") * 2)
    module = gpu.jax.numpy if framework == "jax" else getattr(gpu, framework)
    for result in (square @ square, module.linalg.inv(square), module.fft.fft(square)):
        gpu.download(gpu.copy(result))
    if framework != "jax":
        gpu.add_through_graph()
    gpu.allocate(64 * MIB)
    gpu.release()


@pytest.mark.child
def test_each_group_counts_what_cupti_counts(framework, tmp_path):
    # CUDA must not start before the framework has said how.
    __import__(framework)
    ids = {group: driver_ids(group) for group in GROUPS}
    built = tmp_path / "count.so"
    subprocess.check_call(["cc", "-shared", "-fPIC", "-o", built, HERE / "count_with_cupti.c"])
    cufaultinj.set_rule("cudaMalloc", percent=0)
    cupti = cufaultinj.status().cupti["path"]
    cufaultinj.reset()
    counter = ctypes.CDLL(str(built))
    assert counter.start(cupti.encode()) == 0
    for group in GROUPS:
        cufaultinj.set_rule(group, name=group, percent=0)

    use_libraries(framework, FRAMEWORKS[framework]())
    time.sleep(0.5)

    counts = (ctypes.c_long * 1024).in_dll(counter, "counts")
    theirs = {group: sum(counts[id] for id in ids[group]) for group in GROUPS}
    ours = {group: cufaultinj.counts()[group].matched for group in GROUPS}
    assert ours == theirs
    assert all(ours[group] for group in ("@alloc", "@launch", "@copy", "@create"))


@pytest.mark.parametrize("framework", ["torch"])
def test_a_rule_on_cu_init_hits_the_first_call(framework):
    rule = '{"call": "cuInit", "times": 1, "code": 100}'
    program = ["python3", "-c", "import torch; print('available:', torch.cuda.is_available())"]
    command = [COMMAND, "run", "--rule", rule, "--expect-injections", "1", "--", *program]
    assert "available: False" in subprocess.check_output(command, text=True)
