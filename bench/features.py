"""What filters and the memory limit add to a call."""

from __future__ import annotations

from typing import Any

from lab import Lab, Setup, interleave, quiet_rule
from report import Difference, table

ENV = {"BENCH_RANK": "1"}
# Every filter holds, so that the rule goes on to count and draw as the plain one does. `caller`
# names one of the outermost frames.
FILTERS: list[tuple[str, dict[str, Any], str, int]] = [
    ("`minBytes`", {"minBytes": 16}, "allocate_and_free", 10),
    ("`device`", {"device": 0}, "launch", 10),
    ("`env`", {"env": ENV}, "launch", 10),
    ("`kernel`", {"kernel": "nothing*"}, "launch", 50),
    ("`thread`", {"thread": "pyth*"}, "launch", 50),
    ("`capturing`", {"capturing": False}, "launch", 0),
    ("`caller`, 30 frames", {"caller": "libc.so*"}, "launch_30_frames_deep", 5000),
    ("`caller`, 60 frames", {"caller": "libc.so*"}, "launch_60_frames_deep", 5000),
]
ALIVE = 1_000_000


def filters(lab: Lab, seconds: float) -> None:
    with lab.processes([ENV]) as (process,):
        setups = []
        for label, keys, work, _ in FILTERS:
            call = "@alloc" if work == "allocate_and_free" else "@launch"
            setups.append(Setup(label, process, [work], lab.armed(quiet_rule(call, **keys))))
            setups.append(Setup(f"no {label}", process, [work], lab.armed(quiet_rule(call))))
        samples = interleave(setups, seconds)
    rows = []
    for label, _, work, target in FILTERS:
        added = Difference.between(samples[label, work], samples[f"no {label}", work])
        rows.append([label, *(added.against(target) if target else [str(added), "", ""])])
    table(f"Filters on {lab.title}, over the rule without", ["Filter", "Added", "Target", ""], rows)


def memory_limit(lab: Lab, seconds: float) -> None:
    work = "replace_oldest"
    with lab.processes([{}, {}]) as (limited, floor):
        limited.ask(*lab.armed(memoryLimit="1GiB"))
        floor.ask(*lab.floor("@alloc", "@free"))
        filling = limited.ask("run", "keep_alive", ALIVE) - floor.ask("run", "keep_alive", ALIVE)
        setups = [Setup("limited", limited, [work]), Setup("floor", floor, [work])]
        samples = interleave(setups, seconds)
        if limited.ask("call", "status")["memoryLimit"]["used"] < ALIVE:
            raise RuntimeError("the memory limit has not counted the allocations")
        books = limited.ask("resident_bytes") - floor.ask("resident_bytes")
    added = Difference.between(samples["limited", work], samples["floor", work])
    rows = [
        ["An allocation or a free, with a million alive", *added.against(150)],
        ["An allocation on the way to a million (one run)", f"{filling:.0f} ns", "", ""],
        ["Resident memory for each live allocation", f"{books / ALIVE:.0f} bytes", "", ""],
    ]
    table(f"`memoryLimit` on {lab.title}, over the floor", ["", "Added", "Target", ""], rows)
