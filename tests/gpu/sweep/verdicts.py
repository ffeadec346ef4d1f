"""Sweeps PyTorch programs whose verdicts are known.

usage: verdicts.py aborts|retries [small|resnet18], or verdicts.py cublaslt
"""

import collections
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
CLI = Path("dist/cufaultinj").resolve()


def sweep(name, options, program):
    stem = f"{os.environ['LOGS']}/sweep-{name}"
    command = [CLI, "sweep", f"--json={stem}.json", *options, "--", sys.executable, *program]
    with open(f"{stem}.txt", "w") as log:
        subprocess.run(command, stdout=log, stderr=log, cwd=HERE, check=False)
    report = json.loads(Path(f"{stem}.json").read_text())
    runs = report["runs"]
    print(f"{name}: {report['outcome']}, {report['places']} places, {report['seconds']:.0f} s")
    print(dict(collections.Counter(run["verdict"] for run in runs)), *report["doubts"], sep="\n")
    causes = collections.Counter((run["cause"], run["flaky"]) for run in runs if run["cause"])
    for (cause, flaky), count in causes.items():
        print(f"{count:4} {cause}{' (flaky)' if flaky else ''}")
    assert report["complete"] and not report["doubts"]
    return runs


def has(run, key, text):
    return any(text in frame.get(key, "") for frame in run["stack"])


def handler(kind, size="resnet18"):
    jobs = os.environ.get("SWEEP_JOBS", "8")
    # An optimizer imports torch._dynamo as it is made.
    modules = "torch,torch._dynamo" + (",torchvision" if size == "resnet18" else "")
    runs = sweep(kind, ["--jobs", jobs, "--preload", modules], ["train_handler.py", kind, size])
    handled = [run["verdict"] for run in runs if "out of memory in attempt" in run["output"]]
    assert handled, "no run reached the handler"
    assert not [run for run in runs if run["verdict"] in ("wrong", "leaked")]
    in_backward = [run for run in runs if has(run, "function", "Engine::evaluate_function")]
    assert in_backward, "no place is in the backward pass"
    unnamed = [run["place"] for run in in_backward if not has(run, "file", "train_handler.py")]
    assert not unnamed, f"places of the backward pass without a line of the script: {unnamed}"
    if kind == "aborts":
        assert set(handled) == {"crashed"}
        causes = {run["cause"] for run in runs}
        assert "SIGABRT after a failure in gradients (train_handler.py)" in causes
        text = Path(f"{os.environ['LOGS']}/sweep-{kind}.txt").read_text()
        assert re.search(r"^crashed.*: \S+ in gradients \(train_handler\.py:\d+\)", text, re.M)
    else:
        assert "recovered" in handled and "crashed" not in handled


def cublaslt():
    """In fresh processes, since the crash may depend on addresses, which forks share."""
    rule = json.dumps({"call": "cuStreamCreate", "caller": "cublasLt*MatmulAlgoGetHeuristic"})
    with ThreadPoolExecutor() as pool:
        sweeps = pool.map(lambda n: sweep(f"lt{n}", ["--rule", rule], ["train_torch.py"]), "123")
        for runs in list(sweeps):
            assert any("SIGSEGV" in run["reason"] for run in runs)


if sys.argv[1] == "cublaslt":
    cublaslt()
else:
    handler(*sys.argv[1:])
