"""Times a run of a sweep inside Python, by its value, and what pytest's plugin adds to a test."""

import array
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report import number, table

import cufaultinj

SUITE = """
import pytest, sweeps

@pytest.mark.parametrize("case", range({idle}))
def test_nothing(case):
    pass

@pytest.mark.parametrize("case", range({allocating}))
def test_allocating(case):
    if not sweeps.allocate():
        raise MemoryError
"""

driver = ctypes.CDLL("libcuda.so.1")


def allocate() -> bool:
    context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    return not (driver.cuMemAlloc_v2(ctypes.byref(pointer), 256) or driver.cuMemFree_v2(pointer))


def each_run(value: object) -> float:
    """In seconds, with the planning and the reports."""
    runs = []

    def body() -> object:
        runs.append(allocate())
        return value

    start = time.perf_counter()
    for _ in range(3):
        cufaultinj.sweep(body)
    return (time.perf_counter() - start) / len(runs)


def added_to_session(idle: int, allocating: int) -> float:
    """The seconds that --cuda-sweep adds to so many tests of each kind."""
    Path("test_suite.py").write_text(SUITE.format(idle=idle, allocating=allocating))
    pytest = [sys.executable, "-m", "pytest", "-p", "cufaultinj.pytest_plugin", "-q"]

    def session(*options: str) -> float:
        start = time.perf_counter()
        subprocess.run([*pytest, *options], check=True, capture_output=True)
        return time.perf_counter() - start

    return statistics.median(session("--cuda-sweep") - session() for _ in range(3))


def whole_session(tests: int) -> list[str]:
    """What a session costs for each run, when each of so many tests has one."""
    Path("test_suite.py").write_text(SUITE.format(idle=1, allocating=tests))
    pytest = [sys.executable, "-m", "pytest", "-p", "cufaultinj.pytest_plugin", "-q"]
    start = time.perf_counter()
    session = subprocess.Popen([*pytest, "--cuda-sweep"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(session.pid, 0)
    seconds, session.returncode = time.perf_counter() - start, status
    assert status == 0
    json, html = (Path(f"cufaultinj-reports/pytest.{it}").stat().st_size for it in ("json", "html"))
    figures = (tests, 1e3 * seconds / tests, usage.ru_maxrss / 1e3, json / tests, html / 1e6)
    return list(map(number, figures))


def main() -> None:
    each_run(0)
    start = added_to_session(1, 1)
    seconds = {
        "A run that returns a number": each_run(0),
        "An array of a million floats": each_run(array.array("f", range(1_000_000))),
        "A list of 30,000 rows of three": each_run([(n, n / 7, "text") for n in range(30_000)]),
        "`--cuda-sweep` adds to a session": start,
        "To a test without CUDA": (added_to_session(2001, 1) - start) / 2000,
        "To a test with one allocation": (added_to_session(1, 101) - start) / 100,
    }
    rows = [[label, number(1e3 * it)] for label, it in seconds.items()]
    table("Sweeps in Python", ["", "Milliseconds"], rows)
    header = [
        "Tests",
        "Milliseconds for each",
        "MB of memory",
        "Bytes of JSON for each",
        "MB of HTML",
    ]
    table("Whole sessions", header, map(whole_session, (2_000, 20_000)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
