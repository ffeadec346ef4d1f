"""Times the sweep of a pytest suite, in two shards under xdist, beside its plain session.

usage: suite.py COMMAND FOLDER WORKERS PYTEST_ARGUMENT...

COMMAND is the `cufaultinj` that merges the reports into FOLDER, and WORKERS is for each shard. This
file is also the pytest plugin that picks a shard's tests and writes down their times.
"""

from __future__ import annotations

import collections
import copy
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from report import number, table

SHARDS, WARM_RUNS = 2, 4
TASK = "CUFAULTINJ_BENCH_SUITE"
"""The kind of session, the shard's number and the folder."""


def note(test: str, seconds: float) -> None:
    kind, _, folder = os.environ[TASK].split(" ", 2)
    with open(f"{folder}/{kind}.times", "a") as times:
        times.write(json.dumps([test, seconds]) + "\n")


# The shards are even only if `-k` and `-m` have been applied.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = items[int(os.environ[TASK].split()[1]) :: SHARDS]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    """In the session `warm`, a test first runs several times with its function's fixtures."""
    if os.environ[TASK].startswith("warm"):
        twin, times = copy.copy(item), []
        for _ in range(WARM_RUNS):
            started = time.perf_counter()
            runtestprotocol(item, log=False, nextitem=twin)
            times.append(time.perf_counter() - started)
        note(item.nodeid, statistics.median(times[1:]))
    yield


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if os.environ[TASK].startswith("swept") and "PYTEST_XDIST_WORKER" in os.environ:
        note(report.nodeid, report.duration)


def session(kind: str, folder: Path, workers: str, arguments: list[str]) -> float:
    """Runs the shards side by side, and gives the seconds until the last has ended."""
    started, shards = time.perf_counter(), []
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    for shard in range(SHARDS):
        sweep = ["--cuda-sweep", f"--cuda-sweep-json={folder}/shard{shard}.json"]
        command = [sys.executable, "-m", "pytest", "-p", "suite", "-n", workers, *arguments]
        variables = {**os.environ, "PYTHONPATH": path, TASK: f"{kind} {shard} {folder}"}
        with open(folder / f"{kind}{shard}.log", "w") as log:
            command += sweep if kind == "swept" else []
            shards.append(subprocess.Popen(command, env=variables, stdout=log, stderr=log))
    statuses = [it.wait() for it in shards]
    seconds = time.perf_counter() - started
    print(f"{kind}: {seconds:.1f} s, statuses {statuses}", flush=True)
    return seconds


def times(path: Path) -> dict[str, float]:
    sums: dict[str, float] = collections.defaultdict(float)
    for test, seconds in map(json.loads, path.read_text().splitlines()):
        sums[test] += seconds
    return sums


def main(command: str, name: str, workers: str, *arguments: str) -> None:
    folder = Path(name).absolute()
    folder.mkdir(parents=True)
    swept, plain, _ = (
        session(kind, folder, workers, list(arguments)) for kind in ("swept", "plain", "warm")
    )
    merge = [command, "merge", f"--json={folder}/all.json", f"--html={folder}/all.html"]
    subprocess.run([*merge, *map(str, folder.glob("shard*.json"))], check=False)
    report = json.loads((folder / "all.json").read_text())
    faults = collections.Counter(run["test"] for run in report["runs"])
    warm, spent = times(folder / "warm.times"), times(folder / "swept.times")
    costs = [spent[test] / count / warm[test] for test, count in faults.items()]
    in_all = sum(spent[test] for test in faults) / sum(n * warm[it] for it, n in faults.items())
    rows = {
        "Tests swept": len(faults),
        "Faults": len(report["runs"]),
        "Seconds of the plain session": plain,
        "Seconds of the swept session": swept,
        "Milliseconds of a plain warm run, median": 1e3 * statistics.median(warm.values()),
        "Plain warm runs for a fault, median of the tests": statistics.median(costs),
        "The same over all, with start-up and first runs": in_all,
        "Bytes of JSON for a fault": (folder / "all.json").stat().st_size / len(report["runs"]),
    }
    table("A suite's sweep", ["", ""], [[label, number(it)] for label, it in rows.items()])


if __name__ == "__main__":
    main(*sys.argv[1:])
