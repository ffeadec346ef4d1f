"""Rules that are in force before a framework is loaded, in a program that is not changed."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from checks import SIZE

CLI = Path("dist/cufaultinj").absolute()
SCRIPT = Path(__file__).with_name("unchanged.py")
CALLS = {"torch": "pool:torch", "cupy": "pool:cupy", "jax": "pool:xla", "rmm": "pool:rmm"}
SECOND_FAILS = ["allocated", "out of memory", "allocated"]

pytestmark = pytest.mark.parametrize("framework", CALLS)


def lines_of(*command):
    return subprocess.check_output(command, text=True).splitlines()


def under(*arguments, framework):
    return lines_of(CLI, *arguments, "--", sys.executable, SCRIPT, framework)


def test_run_and_then_replay(framework, tmp_path):
    rule = json.dumps({"call": "@poolAlloc", "minBytes": SIZE, "skip": 1, "times": 1})
    events = tmp_path / "events.jsonl"
    assert under("run", "--rule", rule, "--events", events, framework=framework) == SECOND_FAILS
    records = map(json.loads, events.read_text().splitlines())
    assert [(it["call"], it["bytes"]) for it in records if "call" in it] == [
        (CALLS[framework], SIZE)
    ]
    assert under("replay", events, framework=framework) == SECOND_FAILS


def test_trace(framework, tmp_path):
    report = tmp_path / "calls.json"
    under("trace", "--calls", "@poolAlloc", "--json", report, framework=framework)
    (row,) = json.loads(report.read_text())["calls"]
    assert (row["call"], row["group"]) == (CALLS[framework], "@poolAlloc")
    # JAX may allocate more as it starts and compiles.
    assert row["count"] >= 3 if framework == "jax" else row["count"] == 3


def test_a_rule_from_before_the_import(framework):
    program = (
        "import runpy, cufaultinj\n"
        f"with cufaultinj.fault('@poolAlloc', min_bytes={SIZE}, skip=1, times=1):\n"
        f"    runpy.run_path({str(SCRIPT)!r})"
    )
    assert lines_of(sys.executable, "-c", program, framework) == SECOND_FAILS
