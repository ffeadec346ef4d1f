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


def import_time():
    for what, use in [("import cufaultinj", ""), ("the same, and its first rule", "rules()")]:
        timed = f"import cufaultinj; {use and 'cufaultinj.' + use}"
        program = f"from time import perf_counter as t\ns = t()\n{timed}\nprint(t() - s)"
        times = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(7)]
        row(what, 1e3 * statistics.median(times), "ms", "" if use else "(target: under 30)")


def as_process(*options):
    """One place is enough. The time is that of its runs, which get to the script's end."""
    with tempfile.TemporaryDirectory() as folder:
        rule = {"call": "@copy", "minBytes": 16 * 3 * 64 * 64 * 4, "maxBytes": 16 * 3 * 64 * 64 * 4}
        rule |= {"fault": "delay", "millis": 1}
        command = [sys.argv[1], "sweep", *options, "--rule", json.dumps(rule), "--json", "r.json"]
        subprocess.run([*command, "--", sys.executable, SCRIPT], cwd=folder, timeout=45)
        runs = json.loads(Path(folder, "r.json").read_text())["runs"]
    return statistics.median(run["seconds"] for run in runs)


def inside(calls):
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
        report = cufaultinj.sweep(resnet.step, calls, setup=setup, max_exceptions=1)
    except cufaultinj.SweepFailed as failure:
        report = failure.report
    whole = time.perf_counter() - runs[0]
    print(str(report)[:6000], flush=True)
    verdicts = dict(Counter(run.verdict for run in report.runs))
    places = json.loads(report.to_json())["places"]
    remark = f"{report.outcome}: {places} places, {len(runs)} runs, {verdicts}"
    row(f"inside the process: all of {calls}", whole, "s", remark)
    return whole, (runs[-1] - runs[4]) / (len(runs) - 5)


def main(parts):
    if "import" in parts:
        import_time()
    seconds, status = {}, 0
    for part, how, options in [
        ("process", "as a process", []),
        ("preload", "with --preload", ["--preload", "torch,torchvision,torch._dynamo"]),
    ]:
        try:
            if part in parts:
                seconds[how] = as_process(*options)
                row(f"a run {how}", seconds[how], "s")
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            print(f"FAILED: a run {how}: {error!r}", flush=True)
            status = 1
    if "inside" in parts:
        # Launches come last, since they may end in a real GPU exception.
        sweeps = [inside(calls) for calls in ("@alloc", "@copy", "@launch")]
        row("every allocation, copy and launch", sum(it[0] for it in sweeps), "s", "(target: 60)")
        seconds["inside the process"] = sweeps[0][1]
        row("a run inside the process, of one step", sweeps[0][1], "s")
    for how, target in (("with --preload", 3), ("inside the process", 100)):
        if {"as a process", how} <= seconds.keys():
            ratio = seconds["as a process"] / seconds[how]
            row(f"a run {how} is faster by", ratio, "times", f"(target: {target})")
    return status


sys.exit(main(sys.argv[2:] or ["import", "process", "preload", "inside"]))
