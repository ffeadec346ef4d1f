"""speed.py FOLDER: the cost of a rule on @poolAlloc, and of a sweep. It compiles in the folder."""

import ctypes
import os
import statistics
import subprocess
import sys
from pathlib import Path

import resnet
import torch

import cufaultinj
from bench import inside, row

ALLOCATIONS, ROUNDS = 20_000, 41
IDLE_RULES = {
    "that skips every match": ({"skip": 10**12}, ALLOCATIONS),
    "whose filter leaves it out": ({"min_bytes": "1GiB"}, 0),
}
"""The keys of each rule, and the number of matches that it must count in a round."""


def compile_loop(folder):
    """Gives a function that times one round."""
    home, cuda = Path(torch.__file__).parent, os.environ.get("CUDA_HOME", "/usr/local/cuda")
    source, library = Path(__file__).with_name("allocations.cpp"), f"{folder}/allocations.so"
    command = ["g++", "-std=c++20", "-O2", "-shared", "-fPIC", source, "-o", library]
    command += [f"-I{home}/include", f"-I{cuda}/include", f"-L{home}/lib", "-lc10_cuda", "-lc10"]
    subprocess.run(command, check=True)
    loop = ctypes.CDLL(library).time_allocations
    loop.restype = ctypes.c_double
    return lambda: loop(ALLOCATIONS)


def rules(one_round):
    """Rounds with and without the rule take turns, so that a change of clock speed cancels out."""
    untouched = statistics.median(one_round() for _ in range(ROUNDS))
    row("an allocation and its release, before any rule", untouched, "ns")
    for name, (keys, matches) in IDLE_RULES.items():
        without, added = [], []
        for _ in range(ROUNDS):
            without.append(one_round())
            with cufaultinj.set_rule("@poolAlloc", may_not_fire=True, **keys) as rule:
                added.append(one_round() - without[-1])
            assert (rule.matched, rule.injected) == (matches, 0), rule.count()
        low, median, high = statistics.quantiles(added)
        remark = f"quartiles {low:.0f} and {high:.0f}; the target is under 50"
        row(f"added by a rule {name}", median, "ns", remark)
        row("  the same allocation once that rule is removed", statistics.median(without), "ns")


print("PyTorch", torch.__version__, "on", torch.cuda.get_device_name())
resnet.step()
rules(compile_loop(sys.argv[1]))
print("The target for a sweep of ResNet-18's pool places is under 10 s.")
inside("@poolAlloc")
inside("@poolAlloc", every_call=True)
