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
        self.floor: tuple[ctypes.CDLL, ctypes.c_void_p, list[tuple[int, int]]] | None = None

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

    def timed(self, request: dict[str, Any]) -> tuple[Any, int]:
        """The C interface's answer, and the nanoseconds that it took."""
        if self.library is None:
            self.library = ctypes.CDLL(self.library_path)
            self.library.cufaultinj_call.restype = ctypes.c_void_p
        text = json.dumps(request).encode()
        begin = time.perf_counter_ns()
        pointer = self.library.cufaultinj_call(text)
        elapsed = time.perf_counter_ns() - begin
        reply = json.loads(ctypes.string_at(pointer))
        self.library.cufaultinj_free(ctypes.c_void_p(pointer))
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        return reply["ok"], elapsed

    def call(self, op: str, **fields: Any) -> Any:
        return self.timed({"op": op, **fields})[0]

    def use_config(self, path: str) -> None:
        self.drop_floor()
        self.call("loadConfig", path=path)

    def come_and_go(self, path: str) -> None:
        self.use_config(path)
        self.call("reset")

    def observe(self, what: dict[str, Any]) -> None:
        self.call("observe", what=what)

    def booked_bytes(self) -> int:
        if limit := self.call("status")["memoryLimit"]:
            return int(limit["used"])
        return sum(site["liveBytes"] for site in self.call("observed")["sites"])

    def use_floor(self, callbacks: list[tuple[int, int]]) -> None:
        """Takes the subscription over from the library, and so uses the very same CUPTI."""
        self.drop_floor()
        self.call("setRule", rule='{"call": "cudaMemset", "percent": 0}')
        cupti = ctypes.CDLL(self.call("status")["cupti"]["path"])
        self.call("reset")
        subscriber = ctypes.c_void_p()
        if status := cupti.cuptiSubscribe(ctypes.byref(subscriber), self.work.empty_callback, None):
            raise RuntimeError(f"cuptiSubscribe returned {status}")
        self.floor = cupti, subscriber, callbacks
        # As in the library, ids that are newer than this CUPTI stay off.
        if all([cupti.cuptiEnableCallback(1, subscriber, *callback) for callback in callbacks]):
            raise RuntimeError("CUPTI enabled no callback")

    def drop_floor(self) -> None:
        if self.floor:
            cupti, subscriber, callbacks = self.floor
            # A callback that is on when its subscriber leaves keeps most of its cost.
            for callback in callbacks:
                cupti.cuptiEnableCallback(0, subscriber, *callback)
            cupti.cuptiUnsubscribe(subscriber)
        self.floor = None

    def reload_time(self, path: str, config: str, name: str) -> int:
        """From a save by rename until the rule `name` is in force."""
        draft = Path(path + ".new")
        draft.write_text(config)
        begin = time.perf_counter_ns()
        draft.replace(path)
        while True:
            try:
                self.call("count", name=name)
                return time.perf_counter_ns() - begin
            except RuntimeError:
                if time.perf_counter_ns() - begin > 10e9:
                    raise
                time.sleep(0.001)

    def has_mapped(self, path: str) -> bool:
        return os.path.realpath(path) in Path("/proc/self/maps").read_text()

    def resident_bytes(self) -> int:
        return int(Path("/proc/self/smaps_rollup").read_text().split("Rss:")[1].split()[0]) * 1024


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
