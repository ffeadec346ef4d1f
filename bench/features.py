"""What filters, the memory limit and the inventory add to a call."""

from __future__ import annotations

import statistics
from typing import Any, Optional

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
    ("`caller`, 64 Python frames", {"caller": "worker.py:main"}, "launch_under_python", 5000),
]
ALIVE = 10_000
SITES = 1000
Works = list[tuple[str, str, Optional[int]]]
LIMIT_WORKS: Works = [
    ("An allocation", "allocate_more", 150),
    ("An allocation and its free, together", "allocate_and_free", None),
    ("Freeing the oldest", "free_oldest", None),
    ("Freeing a scattered one", "free_scattered", None),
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


def booking(lab: Lab, seconds: float, switch: tuple[str, Any], works: Works) -> list[list[str]]:
    """What a process that books its allocations adds to the bare calls."""
    samples: Samples = {}
    with lab.processes([{}, {}]) as (booked, bare):
        booked.ask(*switch)
        booked.ask("keep_alive", ALIVE)
        bare.ask("keep_alive", ALIVE)
        if booked.ask("booked_bytes") < ALIVE:
            raise RuntimeError("the allocations have not been booked")
        # One after the other, since each leaves the heap less orderly for the next.
        for _, work, _ in works:
            setups = [Setup("booked", booked, [work]), Setup("bare", bare, [work])]
            samples.update(interleave(setups, seconds / len(works)))
    rows = []
    for label, work, target in works:
        added = Difference.between(samples["booked", work], samples["bare", work])
        rows.append([label, *added.against(target)])
    return rows


def memory_limit(lab: Lab, seconds: float) -> None:
    rows = booking(lab, seconds, lab.armed(memoryLimit="64GiB"), LIMIT_WORKS)
    title = f"`memoryLimit` with {ALIVE:,} alive, on {lab.title}"
    table(title, ["", "Added", "Target", ""], rows)


def inventory(lab: Lab, seconds: float) -> None:
    """Without `byStack`, so that the stack's own cost is left out."""
    works = [("An allocation", "allocate_more", 200), *LIMIT_WORKS[1:]]
    rows = booking(lab, seconds, ("observe", {"inventory": True}), works)
    title = f"The inventory with {ALIVE:,} alive, on {lab.title}"
    table(title, ["", "Added", "Target", ""], rows)


def takes(lab: Lab) -> None:
    """What a sweep inside a test reads after each run."""
    with lab.processes([{}]) as (process,):
        process.ask("observe", {"rule": {"call": "@alloc"}, "byStack": True, "inventory": True})
        times = []
        for _ in range(25):
            process.ask("run", "allocate_from_places", SITES)
            observed, ns = process.ask("timed", {"op": "observed"})
            if len(observed["sites"]) != SITES:
                raise RuntimeError(f"{len(observed['sites'])} sites were observed, not {SITES}")
            times.append(ns)
    micros = statistics.median(times) / 1000
    row = [f"{SITES:,} sites, as JSON", f"{micros:.0f} µs", "1,000 µs"]
    verdict = "pass" if micros < 1000 else "miss"
    table("Reading what was observed", ["", "Time", "Target", ""], [[*row, verdict]])
