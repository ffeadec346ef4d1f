"""Compares the times of JvmSweepBench with those of the command line.

usage: jvm_speed.py WORK OUTPUT REPORT
"""

import itertools
import json
import statistics
import sys
from pathlib import Path

work, output, report = sys.argv[1:]
inside = json.loads(Path(output).read_text().splitlines()[-1])
runs = json.loads(Path(report).read_text())["runs"]
frames = [frame for run in runs for frame in run["stack"]]
assert any(frame["language"] == "java" and "line" in frame for frame in frames)
assert any("cudf::" in frame.get("function", "") for frame in frames)

outside = statistics.median(run["seconds"] for run in runs)
times = [(end - start) / 1e9 for start, end in itertools.pairwise(inside["nanos"])]
print(f"{work}: a run on the command line takes {outside:.2f} s (median of {len(runs)})")
print(f"{work}: inside the JVM, {1e3 * statistics.median(times):.1f} ms (median of {len(times)})")
