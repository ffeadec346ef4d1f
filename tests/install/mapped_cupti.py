"""Makes the library look for CUPTI, and prints the file that it loaded."""

from pathlib import Path

import cufaultinj

try:
    cufaultinj.set_rule("cudaMalloc", may_not_fire=True)
except RuntimeError as error:
    print("not armed:", error)

maps = Path("/proc/self/maps").read_text().splitlines()
print(*{line.split(maxsplit=5)[-1] for line in maps if "libcupti" in line})
