"""Sweeps a framework's program, and confirms each steady crash with its own reproduce command.

usage: confirm.py PACKAGE PROGRAM [LEAST_CALLS_PER_RUN [OPTION_OF_THE_SWEEP...]]
Findings are the framework's business and do not fail this script; unconfirmed ones do.
"""

import collections
import importlib.metadata
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SWEEP_SECONDS = int(os.environ.get("SWEEP_SECONDS", "180"))
JOBS = int(os.environ.get("SWEEP_JOBS", "8"))


def crashes_again(run, timeout):
    with subprocess.Popen(
        ["sh", "-c", "ulimit -c 0; exec " + run["reproduce"]],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        try:
            _, errors = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            return False
    return b"the program died of" in errors


def describe(run):
    names = [frame["function"][:70] for frame in run["stack"] if "function" in frame]
    names = [name for name in names if not name.startswith("libcudart")]
    print(f"  {run['call']} with {run.get('code')}: {run['reason']}")
    print("  from " + " < ".join(names[:4]))
    for line in run["output"].splitlines()[-3:]:
        print("  | " + line[:160])


def main(package, program, least_calls_per_run="1", *options):
    try:
        print(package, importlib.metadata.version(package), "on Python", sys.version.split()[0])
    except importlib.metadata.PackageNotFoundError:
        print(f"SKIPPED: the sweep of {program} (needs {package})")
        return 77
    command = [sys.executable, str(Path(__file__).with_name(program))]
    stem = f"{os.environ['LOGS']}/sweep-{package}"
    sweep = ["timeout", "--signal=INT", str(SWEEP_SECONDS), "dist/cufaultinj", "sweep"]
    sweep += [f"--jobs={JOBS}", f"--json={stem}.json", f"--html={stem}.html", *options]
    sweep += ["--", *command]
    started = time.monotonic()
    with open(f"{stem}.txt", "w") as log:
        subprocess.run(sweep, stdout=log, stderr=log, check=False)
    seconds = time.monotonic() - started
    print(*Path(f"{stem}.txt").read_text().splitlines()[:4], sep="\n")

    report = json.loads(Path(f"{stem}.json").read_text())
    runs = report["runs"]
    verdicts = collections.Counter(run["verdict"] for run in runs)
    print(f"{report['calls']} calls, {len(runs)} of {report['planned']} runs in {seconds:.0f} s")
    print(f"--jobs {JOBS}, comparison: {report['comparison']}, {dict(verdicts)}")
    findings = [run for run in runs if run["cause"]]
    for run in findings:
        print(f"{run['verdict']} at {run['place']}: {run['cause']}")
        describe(run)
    steady = [run for run in findings if "died of" in run["reason"] and not run["flaky"]]
    with ThreadPoolExecutor(JOBS) as pool:
        limit = report["timeoutSeconds"]
        again = list(pool.map(lambda run: any(crashes_again(run, limit) for _ in range(3)), steady))

    def script_line(run):
        own = [frame for frame in run["stack"] if frame.get("file", "").endswith(f"/{program}")]
        return own and f"({program}:{own[0]['line']})"

    print(f"{sum(bool(script_line(run)) for run in runs)} runs have a line of {program}")
    page = Path(f"{stem}.html").read_text()
    titles = [title for run in runs if (title := script_line(run))]

    holds = {
        "runs are titled by the script's lines": titles and all(title in page for title in titles),
        f"done within {SWEEP_SECONDS} s": report["complete"],
        "nothing is in doubt": not report["doubts"],
        "far fewer runs than calls": report["calls"] >= int(least_calls_per_run) * len(runs),
        "each steady crash is confirmed": all(again),
    }
    for claim, held in holds.items():
        print("ok    " if held else "FAILED", claim)
    return 0 if all(holds.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
