"""What filters, more rules and the memory limit add to a call."""

from __future__ import annotations

from typing import Any

from lab import Lab, Setup, interleave, quiet_rule
from report import added, table

# Every filter holds, so that the rule goes on to count and draw as the plain one does. `caller`
# names one of the outermost frames.
FILTERS: list[tuple[str, dict[str, Any], str]] = [
    ("`kernel`", {"kernel": "nothing*"}, "launch"),
    ("`thread`", {"thread": "?*"}, "launch"),
    ("`caller`, under 30 native frames", {"caller": "libc.so*"}, "launch_30_frames_deep"),
    ("`caller`, under 64 Python frames", {"caller": "worker.py:main"}, "launch_under_python"),
]
ALIVE = 10_000


def filters(lab: Lab, seconds: float) -> list[list[str]]:
    plain = quiet_rule("@launch")
    cases = [(label, [{**plain, **keys}], work) for label, keys, work in FILTERS]
    others = [quiet_rule("@launch", f"other{number}") for number in range(100)]
    cases.append(("100 more rules on the same call", [*others, plain], "launch"))
    with lab.processes([{}]) as (process,):
        setups = [Setup(label, process, [work], lab.config(*rules)) for label, rules, work in cases]
        setups.append(Setup("plain", process, [work for *_, work in cases], lab.config(plain)))
        samples = interleave(setups, seconds)
    return [[name, added(samples[name, work], samples["plain", work])] for name, _, work in cases]


def memory_limit(lab: Lab, seconds: float) -> list[str]:
    work = "allocate_and_free"
    with lab.processes([{}, {}]) as (limited, bare):
        limited.ask("call", {"op": "loadConfig", "path": lab.config(memoryLimit="64GiB")})
        limited.ask("keep_alive", ALIVE)
        bare.ask("keep_alive", ALIVE)
        if limited.ask("call", {"op": "status"})["memoryLimit"]["used"] < ALIVE:
            raise RuntimeError("the allocations have not been counted")
        setups = [Setup("limited", limited, [work]), Setup("bare", bare, [work])]
        samples = interleave(setups, seconds)
    label = f"`memoryLimit`, to an allocation and its free beside {ALIVE:,} others"
    return [label, added(samples["limited", work], samples["bare", work])]


def run(lab: Lab, seconds: float) -> None:
    rows = [*filters(lab, seconds * 0.8), memory_limit(lab, seconds * 0.2)]
    table("Nanoseconds", ["", "Adds"], rows)
