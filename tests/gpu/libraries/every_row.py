"""Fails each function of the libraries' tables in NVIDIA's own files. It needs no GPU.

Usage: every_row.py FOLDER_OF_CUFAULTINJ LIBRARY...

A failed call is not made, so zeros do as its arguments. Each library is loaded after its rule;
with --first, before.
"""

import ctypes
import json
import subprocess
import sys

first = "--first" in sys.argv
folder, *files = (argument for argument in sys.argv[1:] if argument != "--first")
injector = ctypes.CDLL(f"{folder}/libcufaultinj.so")
injector.cufaultinj_set_rule.restype = ctypes.c_char_p
listed = json.loads(subprocess.check_output([f"{folder}/cufaultinj", "calls", "--json"]))
rows = [row for row in listed if row["api"] not in ("driver", "runtime", "cuFile")]

if first:
    for file in files:
        ctypes.CDLL(file)
globs = ["cublas*", "cudnn*", "nccl*", "nvml*"]
for rule in {"call": globs}, {"call": globs, "fault": "delay", "millis": 1, "percent": 0}:
    reply = injector.cufaultinj_set_rule(json.dumps(rule).encode())
    assert reply.startswith(b'{"ok"'), reply

wrong, reached = [], set()
for file in files:
    library, count = ctypes.CDLL(file), 0
    for row in rows:
        if row["returnsStatus"] and hasattr(library, row["call"]):
            status = getattr(library, row["call"])(*[ctypes.c_size_t(0)] * 32)
            count += 1
            reached.add(row["call"])
            if status != row["errors"][0]["code"]:
                wrong.append((file, row["call"], status))
    print(f"{count} functions through {file}")
    assert count
missing = [row["call"] for row in rows if row["returnsStatus"] and row["call"] not in reached]
print(f"{len(reached)} were called; these files lack {len(missing)}: {' '.join(missing)}")
assert not wrong, wrong
