"""What filters and the memory limit add to a call."""

from __future__ import annotations

from typing import Any

from lab import Lab, Samples, Setup, interleave, quiet_rule
from report import Difference, table

ENV = {"BENCH_RANK": "1"}
# Every filter holds, so that the rule goes on to count and draw as the plain one does. `caller`
# names one of the outermost frames.
FILTERS: list[tuple[str, dict[str, Any], str, int | None]] = [
    ("`minBytes`", {"minBytes": 16}, "allocate_and_free", 10),
    ("`device`", {"device": 0}, "launch", 10),
    ("`env`", {"env": ENV}, "launch", 10),
    ("`kernel`", {"kernel": "nothing*"}, "launch", 50),
    ("`thread`", {"thread": "?*"}, "launch", 50),
    ("`capturing`", {"capturing": False}, "launch", None),
    ("`caller`, 30 frames", {"caller": "libc.so*"}, "launch_30_frames_deep", 5000),
    ("`caller`, 60 frames", {"caller": "libc.so*"}, "launch_60_frames_deep", 5000),
]
ALIVE = 1_000_000
LIMIT_WORKS = [
    ("An allocation at a new address", "allocate_more", 150),
    ("An allocation and its free, together", "allocate_and_free", None),
    ("Freeing the oldest", "free_oldest", None),
    ("Freeing a scattered one, which no cache holds", "free_scattered", None),
]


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
        rows.append([label, *added.against(target)])
    table(f"Filters on {lab.title}, over the rule without", ["Filter", "Added", "Target", ""], rows)


def memory_limit(lab: Lab, seconds: float) -> None:
    samples: Samples = {}
    with lab.processes([{}, {}]) as (limited, floor):
        limited.ask(*lab.armed(memoryLimit="64GiB"))
        floor.ask(*lab.floor("@alloc", "@free"))
        limited.ask("keep_alive", ALIVE)
        floor.ask("keep_alive", ALIVE)
        books = limited.ask("resident_bytes") - floor.ask("resident_bytes")
        if limited.ask("call", "status")["memoryLimit"]["used"] < ALIVE:
            raise RuntimeError("the memory limit has not counted the allocations")
        # One after the other, since each leaves the heap less orderly for the next.
        for _, work, _ in LIMIT_WORKS:
            setups = [Setup("limited", limited, [work]), Setup("floor", floor, [work])]
            samples.update(interleave(setups, seconds / len(LIMIT_WORKS)))
    rows = []
    for label, work, target in LIMIT_WORKS:
        added = Difference.between(samples["limited", work], samples["floor", work])
        rows.append([label, *added.against(target)])
    rows.append(["Resident memory for each live allocation", f"{books / ALIVE:.0f} bytes", "", ""])
    title = f"`memoryLimit` with a million alive, on {lab.title}, over the floor"
    table(title, ["", "Added", "Target", ""], rows)
