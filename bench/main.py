"""Prints what rules add to a call, as Markdown. docs/performance.md gives the method."""

from __future__ import annotations

import argparse
import importlib.util
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

import calls
import features
from lab import Lab


def path(text: str) -> Path:
    return Path(text).absolute()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("part", choices=["calls", "features"])
    add("--library", type=path, required=True, help="libcufaultinj.so")
    add("--work", type=path, required=True, help="the library that is built from work.c")
    add("--gpu", action="store_true", help="nvcc has built it; else it is for the stand-in driver")
    add("--peer", default=os.environ.get("PEER"), help="NVIDIA's libcufaultinj.so (default: $PEER)")
    add("--seconds", type=float, default=12, help="time to spend on sampling (default: 12)")
    arguments = parser.parse_args()
    if arguments.peer:
        arguments.peer = os.path.abspath(arguments.peer)
        if not os.path.isfile(arguments.peer):
            parser.error(f"PEER is not a file: {arguments.peer}")
    return arguments


def hardware(on_gpu: bool) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()})"
    if not on_gpu:
        return f"Running on the stand-in driver, with {cpu}."
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    name, driver = subprocess.check_output(query, text=True).strip().rsplit(", ", 1)
    return f"Running on the GPU: {name}, driver {driver}, with {cpu}."


def main() -> None:
    arguments = parse_arguments()
    print(hardware(arguments.gpu), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(arguments.library, arguments.work, Path(folder))
        if arguments.part == "features":
            features.run(lab, arguments.seconds)
        else:
            torch = arguments.gpu and importlib.util.find_spec("torch") is not None
            calls.run(lab, arguments.peer, arguments.seconds, torch)


if __name__ == "__main__":
    main()
