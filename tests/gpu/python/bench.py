"""bench.py CUFAULTINJ [PART...]: what a run of a sweep of ResNet-18 costs, made in each way."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cufaultinj

SCRIPT = Path(__file__).with_name("resnet.py")


def row(what, value, unit, remark=""):
    print(f"{what:<58} {value:>9.3f} {unit:<5} {remark}", flush=True)


def as_process(*options):
    """One place is enough. The time is that of its runs, which get to the script's end."""
    with tempfile.TemporaryDirectory() as folder:
        rule = {"call": "@copy", "minBytes": 16 * 3 * 64 * 64 * 4, "maxBytes": 16 * 3 * 64 * 64 * 4}
        rule |= {"fault": "delay", "millis": 1}
        command = [sys.argv[1], "sweep", *options, "--rule", json.dumps(rule), "--json", "r.json"]
        subprocess.run([*command, "--", sys.executable, SCRIPT], cwd=folder, timeout=45)
        runs = json.loads(Path(folder, "r.json").read_text())["runs"]
    return statistics.median(run["seconds"] for run in runs)


def inside(calls, **options):
    """Gives the whole time, and the time for each run with all that the sweep does around it."""
    import resnet
    import torch

    tensors = list(resnet.model.state_dict().values())
    saved, runs = [tensor.clone() for tensor in tensors], []

    def setup():
        runs.append(time.perf_counter())
        resnet.optimizer.zero_grad()
        torch._foreach_copy_(tensors, saved)

    try:
        options.setdefault("isolated", False)
        report = cufaultinj.sweep(resnet.step, calls, setup=setup, max_exceptions=1, **options)
    except cufaultinj.SweepFailed as failure:
        report = failure.report
    whole = time.perf_counter() - runs[0]
    print(str(report)[:6000], flush=True)
    verdicts = dict(Counter(run.verdict for run in report.runs))
    places = json.loads(report.to_json())["places"]
    remark = f"{report.outcome}: {places} places, {len(runs)} runs, {verdicts}"
    row(" ".join(["inside the process: all of", calls, *options]), whole, "s", remark)
    return whole, (runs[-1] - runs[4]) / (len(runs) - 5)


def main(parts):
    status = 0
    for part, how, options in [
        ("process", "as a process", []),
        ("preload", "with --preload", ["--preload", "torch,torch._dynamo"]),
    ]:
        try:
            if part in parts:
                row(f"a run {how}", as_process(*options), "s")
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            print(f"FAILED: a run {how}: {error!r}", flush=True)
            status = 1
    if "inside" in parts:
        # Launches come last, since they may end in a real GPU exception.
        sweeps = [inside(calls) for calls in ("@poolAlloc", "@copy", "@launch")]
        row("every allocation, copy and launch", sum(it[0] for it in sweeps), "s")
        row("a run inside the process, of one step", sweeps[0][1], "s")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[2:] or ["process", "preload", "inside"]))
