"""Starts measured processes and takes samples from them in turn."""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Each run of a loop is short enough to fall between interruptions, and
# launches never fill the driver's queue.
ITERATIONS = {
    "get_device": 2000,
    "get_device_on_8_threads": 500,
    "allocate_and_free": 300,
    "launch": 200,
    "launch_30_frames_deep": 200,
    "launch_under_python": 200,
    "torch_add": 200,
}
MIN_ROUNDS = 5

Rule = dict[str, Any]
Samples = dict[tuple[str, str], list[float]]


def quiet_rule(call: str, name: str = "measured") -> Rule:
    """Counts each match and draws a random number for it, which fires once in 10^17."""
    return {"name": name, "call": call, "percent": 1e-15, "mayNotFire": True}


class Process:
    def __init__(self, child: subprocess.Popen[str]) -> None:
        assert child.stdin and child.stdout
        self.child, self.requests, self.replies = child, child.stdin, child.stdout

    def send(self, *request: Any) -> None:
        print(json.dumps(request), file=self.requests, flush=True)

    def receive(self) -> Any:
        if line := self.replies.readline():
            return json.loads(line)
        raise RuntimeError(f"a measured process ended with status {self.child.wait()}")

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.receive()


@dataclass
class Setup:
    """The loops of a process, and the config that it loads before them."""

    name: str
    process: Process
    works: Sequence[str]
    config: str | None = None

    def sample(self) -> dict[str, float]:
        if self.config:
            self.process.ask("call", {"op": "loadConfig", "path": self.config})
        times: dict[str, float] = self.process.ask("sample", {w: ITERATIONS[w] for w in self.works})
        if self.config:
            count = self.process.ask("call", {"op": "count", "name": "measured"})
            if count["injected"] or not count["matched"]:
                raise RuntimeError(f"the rule of {self.name!r} must match and not fire: {count}")
        return times


@dataclass
class Lab:
    library: Path
    work_library: Path
    folder: Path

    @contextmanager
    def processes(
        self, envs: Iterable[dict[str, str]], torch: bool = False
    ) -> Iterator[list[Process]]:
        """One process for each environment, started side by side."""
        script = Path(__file__).with_name("worker.py")
        command = [sys.executable, script, self.work_library, self.library]
        with ExitStack() as stack:
            started = []
            for env in envs:
                child = subprocess.Popen(
                    list(map(str, command)),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env={**os.environ, **env},
                )
                started.append(Process(stack.enter_context(child)))
                started[-1].send("start", torch)
            for process in started:
                process.receive()
            yield started
            for process in started:
                process.requests.close()

    def write(self, text: str) -> str:
        path = self.folder / f"{len(os.listdir(self.folder))}.json"
        path.write_text(text)
        return str(path)

    def config(self, *rules: Rule, **keys: Any) -> str:
        return self.write(json.dumps({"logLevel": "error", "rules": rules, **keys}))


def interleave(setups: list[Setup], seconds: float) -> Samples:
    """Samples every setup once a round, in a new order each time. Setups of one name are
    replicas, and the nth samples of any two names come from the same round."""
    samples: Samples = defaultdict(list)
    end, rounds = time.monotonic() + seconds, 0
    while rounds < MIN_ROUNDS or time.monotonic() < end:
        order = random.sample(range(len(setups)), len(setups))
        taken = {index: setups[index].sample() for index in order}
        for index, setup in enumerate(setups):
            for work, ns in taken[index].items():
                samples[setup.name, work].append(ns)
        rounds += 1
    return samples
