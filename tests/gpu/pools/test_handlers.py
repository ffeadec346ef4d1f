"""`pytest --cuda-sweep` finds each bug of handlers.py, and passes the mended tests."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

HANDLERS = Path(__file__).with_name("handlers.py")
LINES = HANDLERS.read_text().splitlines()


def sweep(words, folder):
    """Gives pytest's status, and the runs of each test."""
    report = folder / "report.json"
    command = [sys.executable, "-m", "pytest", "--noconftest", "-v", "-k", words, HANDLERS]
    command += ["-p", "cufaultinj.pytest_plugin", "-p", "no:cacheprovider"]
    status = subprocess.call([*command, "--cuda-sweep", f"--cuda-sweep-json={report}"])
    by_test = {}
    for run in json.loads(report.read_text())["runs"]:
        by_test.setdefault(run["test"].rpartition("::")[2], []).append(run)
    return status, by_test


def line_of(leak):
    frames = [frame for frame in leak["stack"] if frame.get("file", "").endswith(HANDLERS.name)]
    return LINES[frames[0]["line"] - 1]


@pytest.mark.parametrize("size", ["tiny", "large"])
def test_each_planted_bug_is_found(size, tmp_path):
    status, by_test = sweep(f"Test{size} and planted", tmp_path)
    found = {
        test: {run["verdict"] for run in runs if run.get("cause")} for test, runs in by_test.items()
    }
    assert found == {test: {test.split("_")[1]} for test in by_test}
    assert (status, len(by_test)) == (1, 5)
    leaks = [leak for runs in by_test.values() for run in runs for leak in run.get("leaks", [])]
    # A frame that an exception holds may have more variables, but each leaking test has one mark.
    marked = {line_of(leak) for leak in leaks if line_of(leak).endswith("# This leaks.")}
    assert len(marked) == sum("test_leaked" in test for test in by_test)
    assert {leak["call"] for leak in leaks} == {"pool:torch"}


def test_the_mended_tests_pass(tmp_path):
    status, by_test = sweep("mended", tmp_path)
    assert (status, len(by_test)) == (0, 10)
    for test, runs in by_test.items():
        verdicts = {run["verdict"] for run in runs if run["call"] == "pool:torch"}
        # Every handler but one gets over the fault.
        assert ("reported" if "stays_listed" in test else "recovered") in verdicts, test
