"""Runs the example's sessions and an isolated script side by side, and checks their reports.

usage: sessions.py [CASE...]
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

EXAMPLE = Path("examples/pytest").absolute()
REACH = Path(__file__).absolute().with_name("reach.py")
LOGS = Path(os.environ.get("LOGS", "logs")).absolute() / "pytest"
SECONDS = 120
PYTEST = ["-m", "pytest", "-p", "cufaultinj.pytest_plugin", "-p", "no:cacheprovider"]
SWEEP = [*PYTEST, "--cuda-sweep", "--durations=0", "--cuda-sweep-json={}.json"]
Report = dict[str, Any]


def planted_line(verdict: str) -> str:
    lines = (EXAMPLE / "planted.py").read_text().splitlines()
    return next(f"planted.py:{n})" for n, line in enumerate(lines, 1) if f" {verdict}: " in line)


def finds_the_bugs(report: Report) -> Iterator[str]:
    findings = [run for run in report["runs"] if run.get("cause")]
    for verdict in ("crashed", "leaked", "wrong"):
        lines = set()
        for run in (run for run in findings if run["verdict"] == verdict):
            stack = run["leaks"][0]["stack"] if verdict == "leaked" else run["stack"]
            own = [it for it in stack if it.get("file", "").startswith(str(EXAMPLE))]
            lines |= {f"{Path(it['file']).name}:{it['line']})" for it in own[:1]}
        if lines != {planted_line(verdict)}:
            yield f"{verdict} at {lines}, and not at {planted_line(verdict)}"
    for run in findings:
        if "planted" not in run["test"] or run["verdict"] in ("hung", "damaged"):
            yield f"{run['test']} is {run['verdict']}: {run['reason']}"


def passes_the_mended(report: Report) -> Iterator[str]:
    outcomes = [it["outcome"] for it in report["tests"] if "mended" in it["name"]]
    if outcomes != ["passed", None, "passed"]:
        yield f"the mended tests are {outcomes}"
    verdicts = {run["verdict"] for run in report["runs"] if "mended" in run["test"]}
    if not {"recovered", "reported"} <= verdicts:
        yield f"the mended runs are only {verdicts}"


def has_verdict(expected: str) -> Callable[[Report], Iterator[str]]:
    def check(report: Report) -> Iterator[str]:
        if (found := {run["verdict"] for run in report["runs"]}) != {expected}:
            yield f"the runs are {found}, and not {expected}"

    return check


def covers_the_handler(_: Report) -> Iterator[str]:
    (file,) = json.loads((LOGS / "coverage.cov").read_text())["files"].values()
    lines = REACH.read_text().splitlines()
    if not any("# entered" in lines[n - 1] for n in file["executed_lines"]):
        yield "the handler is not covered"


COVERAGE = ["-p", "pytest_cov", "--cov=reach", "--cov-report=json:{}.cov"]
CASES: dict[str, tuple[list[str], int, list[Callable[[Report], Iterator[str]]]]] = {
    "planted": ([*SWEEP, "--cuda-sweep-html={}.html", "-k", "planted"], 1, [finds_the_bugs]),
    "mended": ([*SWEEP, "-k", "mended"], 0, [passes_the_mended]),
    "xdist": ([*SWEEP, "-p", "xdist.plugin", "-n", "2"], 1, [finds_the_bugs, passes_the_mended]),
    "first-use": ([*SWEEP, f"{REACH}::test_first_use"], 1, [has_verdict("wrong")]),
    "spawn": ([*SWEEP, f"{REACH}::test_spawn"], 1, [has_verdict("wrong")]),
    "coverage": (
        [*SWEEP, *COVERAGE, f"{REACH}::test_handler"],
        0,
        [has_verdict("recovered"), covers_the_handler],
    ),
    "isolated": ([str(Path(__file__).absolute().with_name("isolated.py"))], 0, []),
}


def run(name: str) -> list[str]:
    arguments, expected, checks = CASES[name]
    base, started = LOGS / name, time.monotonic()
    limit = ["timeout", "--signal=INT", "--kill-after=3", str(SECONDS)]
    with base.with_suffix(".log").open("w") as log:
        status = subprocess.call(
            [*limit, sys.executable, *(it.format(base) for it in arguments)],
            cwd=EXAMPLE,
            env=os.environ | {"CUFAULTINJ_REPORTS": str(LOGS), "COVERAGE_FILE": f"{base}.data"},
            stdout=log,
            stderr=log,
        )
    print(f"{name}: status {status} after {time.monotonic() - started:.1f} s")
    failures = [] if status == expected else [f"status {status}"]
    try:
        for check in checks:
            failures += check(json.loads(base.with_suffix(".json").read_text()))
    except (OSError, ValueError, LookupError) as error:
        failures.append(repr(error))
    return [f"FAILED {name}: {failure}" for failure in failures]


LOGS.mkdir(parents=True, exist_ok=True)
names = sys.argv[1:] or list(CASES)
with ThreadPoolExecutor(len(names)) as pool:
    failed = [failure for failures in pool.map(run, names) for failure in failures]
for case in names:
    print(f"\n##### {case}\n{(LOGS / f'{case}.log').read_text()}")
sys.exit("\n".join(failed) or 0)
