"""Runs pytest on a suite that a test has written, in the current folder."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

COMMAND = Path(__file__).resolve().parents[2] / "target/release/cufaultinj"
PRELUDE = """
import os, time, unittest
import cuda, pytest

def note(text):
    with open("notes", "a") as notes:
        print(text, file=notes)
"""


def write(source, name="test_it.py"):
    Path(name).write_text(PRELUDE + textwrap.dedent(source))


def notes():
    return Path("notes").read_text().splitlines()


def line_of(text, name="test_it.py"):
    return next(n for n, it in enumerate(Path(name).read_text().splitlines(), 1) if text in it)


def command(*arguments):
    Path("pytest.ini").touch()
    return [sys.executable, "-m", "pytest", "-p", "cufaultinj.pytest_plugin", "-rA", *arguments]


def environment():
    Path("tmp").mkdir(exist_ok=True)
    own = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "COLUMNS": "200",
        "TMPDIR": os.path.abspath("tmp"),
    }
    return {key: it for key, it in os.environ.items() if not key.startswith("PYTEST_")} | own


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Session:
    def __init__(self, *arguments, status, report="cufaultinj-reports/pytest.json", **variables):
        self.file = Path(report)
        ended = subprocess.run(
            command(*arguments),
            env=environment() | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=240,
        )
        self.output = ended.stdout
        print(self.output)
        assert ended.returncode == status
        assert not list(Path("tmp").glob("cufaultinj*"))

    @property
    def report(self):
        return json.loads(self.file.read_text())

    @property
    def fates(self):
        tests = self.report["tests"]
        return {it["name"].split("::")[-1]: it["outcome"] or it["leftAlone"] for it in tests}

    @property
    def verdicts(self):
        """A test's findings come last, since the order of its runs depends on the tests' times."""
        found = {}
        for run in sorted(self.report["runs"], key=lambda it: "cause" in it):
            found.setdefault(run["test"].split("::")[-1], []).append(run["verdict"])
        return found

    def those(self, outcome):
        lines = [it.split() for it in self.output.splitlines() if it.startswith(f"{outcome} ")]
        return {words[1].split("::")[-1] for words in lines}
