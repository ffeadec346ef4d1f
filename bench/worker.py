"""One measured process. Each line of input names a method of Worker and its arguments."""

from __future__ import annotations

import ctypes
import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable

Loop = Callable[[int], float]


def under_python(loop: Loop, frames: int) -> Loop:
    """Behind this many functions, each of 20 lines and in a file of its own, as under pytest."""
    unused = "        iterations = max(iterations, len(str(loop)))\n" * 17
    source = f"def call(iterations):\n    if not loop:\n{unused}    return loop(iterations)"
    for number in range(frames):
        names = {"loop": loop}
        file = f"/home/user/project/.venv/lib/python3/site-packages/package/module{number}.py"
        exec(compile(source, file, "exec"), names)
        loop = names["call"]
    return loop


class Worker:
    def __init__(self, work_library: str, library: str) -> None:
        self.work_library, self.library_path = work_library, library
        self.library: ctypes.CDLL | None = None

    def start(self, torch: bool) -> None:
        if torch:
            import torch as module

            self.torch, self.tensor = module, module.zeros(1, device="cuda")
            self.torch_add(1)
        self.work = ctypes.CDLL(self.work_library)
        self.work.start()
        self.work.launch.restype = ctypes.c_double
        # With the worker's own, 64.
        self.launch_under_python = under_python(self.work.launch, 60)

    def run(self, work: str, iterations: int) -> float:
        if work == "torch_add":
            return self.torch_add(iterations)
        if work == "launch_under_python":
            return self.launch_under_python(iterations)
        loop = getattr(self.work, work)
        loop.restype = ctypes.c_double
        return float(loop(iterations))

    def keep_alive(self, count: int) -> None:
        self.work.keep_alive(count)

    def sample(self, works: dict[str, int]) -> dict[str, float]:
        """Of four runs, the first warms the caches."""
        return {
            work: statistics.median([self.run(work, iterations) for _ in range(4)][1:])
            for work, iterations in works.items()
        }

    def torch_add(self, iterations: int) -> float:
        add = self.tensor.add_
        begin = time.perf_counter_ns()
        for _ in range(iterations):
            add(1)
        elapsed = time.perf_counter_ns() - begin
        self.torch.cuda.synchronize()
        return elapsed / iterations

    def call(self, request: dict[str, Any]) -> Any:
        """The first request loads the library."""
        if self.library is None:
            self.library = ctypes.CDLL(self.library_path)
            self.library.cufaultinj_call.restype = ctypes.c_void_p
        pointer = self.library.cufaultinj_call(json.dumps(request).encode())
        reply = json.loads(ctypes.string_at(pointer))
        self.library.cufaultinj_free(ctypes.c_void_p(pointer))
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        return reply["ok"]

    def has_mapped(self, path: str) -> bool:
        return os.path.realpath(path) in Path("/proc/self/maps").read_text()


def main() -> None:
    # NVIDIA's tool logs to standard output.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    worker = Worker(*sys.argv[1:])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
