"""Programs that know nothing of the injector, run with a config file."""

import json
import re
import signal

import pytest
from children import INJECTED, run_python


@pytest.fixture
def run(framework, tmp_path):
    """Runs statements on a warmed-up `gpu`; the result also has the `events` that were logged."""

    def run(statements, **config):
        path, events = tmp_path / "faults.json", tmp_path / "events.jsonl"
        path.write_text(json.dumps({"eventsPath": str(events), **config}))
        program = f"from gpus import *; gpu = FRAMEWORKS[{framework!r}](); {statements}"
        result = run_python("-c", program, env={**INJECTED, "FAULT_INJECTOR_CONFIG_PATH": path})
        lines = events.read_text().splitlines() if events.exists() else []
        result.events = [json.loads(line) for line in lines]
        print("first events:", result.events[:3])
        return result

    return run


def test_rules_on_every_call_that_never_fire_change_nothing(run):
    result = run("gpu.allocate(256 * MIB); gpu.add()", rules=[{"call": "*", "percent": 0}])
    assert result.returncode == 0
    assert result.events == []


def test_kill_leaves_its_event(run):
    rule = {"call": "@alloc", "minBytes": "64MiB", "fault": "kill"}
    result = run("print('warm'); gpu.allocate(256 * MIB)", rules=[rule])
    assert result.returncode == -signal.SIGKILL
    assert "warm" in result.stdout
    assert [event["fault"] for event in result.events] == ["kill"]


def test_memory_limit_is_what_the_framework_sees(run):
    result = run(
        "print('usable', gpu.usable_memory() // MIB); gpu.allocate(3072 * MIB)", memoryLimit="2GiB"
    )
    # JAX keeps to three quarters of the device.
    assert 1024 < int(re.search(r"usable (\d+)", result.stdout)[1]) <= 2048
    assert re.search("OutOfMemoryError|RESOURCE_EXHAUSTED", result.stdout)
    assert result.returncode == 1


def test_excluding_every_gpu_leaves_none(run, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    result = run("print('found a GPU')", excludedGpus=[0])
    assert re.search("No CUDA GPUs|no CUDA-capable device|NO_DEVICE|No visible GPU", result.stdout)
    assert result.returncode == 1


@pytest.mark.parametrize(
    ("framework", "fault", "message"),
    [
        ("torch", "assert", "device-side assert"),
        ("torch", "misalignedAddress", "misaligned address"),
        ("cupy", "illegalAddress", "illegal memory access"),
        ("jax", "trap", "unspecified launch failure"),
    ],
)
def test_real_gpu_exception(run, fault, message):
    # The first addition is the warm-up's.
    rule = {"call": "@launch", "kernel": "*add*", "skip": 1, "fault": fault}
    result = run("print('warm'); gpu.add()", rules=[rule])
    assert "warm" in result.stdout
    assert message in result.stdout
    assert result.returncode != 0
    assert [event["fault"] for event in result.events] == [fault]


@pytest.mark.parametrize("framework", ["torch"])
@pytest.mark.parametrize("call", ["cudaMalloc", "cuMemAlloc_v2", "@alloc"])
def test_out_of_memory_by_each_way_of_naming(run, call):
    result = run("gpu.allocate(1024 * MIB)", rules=[{"call": call, "minBytes": "1GiB"}])
    assert "torch.OutOfMemoryError" in result.stdout
    assert {event["code"] for event in result.events} == {2}


@pytest.mark.parametrize("framework", ["torch"])
def test_out_of_memory_in_nvidias_format(run):
    entry = {"percent": 100, "injectionType": 2, "substituteReturnCode": 2, "interceptionCount": 9}
    result = run("", cudaRuntimeFaults={"cudaMalloc": entry})
    assert "torch.OutOfMemoryError" in result.stdout
    assert {event["code"] for event in result.events} == {2}
