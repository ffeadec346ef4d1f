"""What the config file and the C interface cost, by the number of rules."""

from __future__ import annotations

import json
from statistics import median
from typing import Any

from lab import Lab, Process, config_text, other_rules, quiet_rule
from report import duration, table, verdict

SIZES = [10, 100, 10_000]
REPEATS = 5


def time_of(process: Process, op: str, **fields: Any) -> float:
    return float(process.ask("timed", {"op": op, **fields})[1])


def one_pass(lab: Lab, process: Process, size: int) -> dict[str, float]:
    """The config holds one rule less than `size`, to leave room under the limit for setRule."""
    rules = other_rules(size - 1)
    path = lab.write(config_text(rules))
    process.ask(*lab.armed(quiet_rule("@launch")))
    times = {
        "Load a config": time_of(process, "loadConfig", path=path),
        "Load it again, unchanged": time_of(process, "loadConfig", path=path),
        "`set_rule`": time_of(process, "setRule", rule=json.dumps(quiet_rule("@alloc", "new"))),
        "`count`": time_of(process, "count", name="new"),
        **{f"`{op}`": time_of(process, op) for op in ("counts", "rules", "status")},
        "`remove_rule`": time_of(process, "removeRule", name="new"),
    }
    watched = lab.write(config_text(rules, dynamic=True))
    process.ask("use_config", watched)
    saved = config_text([*rules, quiet_rule("@alloc", "saved")], dynamic=True)
    times["From a save to in force (`dynamic`)"] = process.ask(
        "reload_time", watched, saved, "saved"
    )
    process.ask(*lab.armed(*(quiet_rule("cudaGetDevice", f"r{i}") for i in range(size))))
    sample = process.ask("sample", {"get_device": 20_000 // size})
    times["A call that all of the rules name"] = sample["get_device"]
    times["`reset`"] = time_of(process, "reset")
    return times


def interfaces(lab: Lab) -> None:
    with lab.processes([{}]) as (process,):
        passes = [[one_pass(lab, process, size) for _ in range(REPEATS)] for size in SIZES]
    rows = [
        [label, *(duration(median(times[label] for times in column)) for column in passes)]
        for label in passes[0][0]
    ]
    header = ["", *(f"{size:,} rules" for size in SIZES)]
    table(f"The config file and the C interface on {lab.title}", header, rows)


def set_rule(lab: Lab) -> None:
    rows = []
    with lab.processes([{}]) as (process,):
        process.ask(*lab.armed(quiet_rule("cudaGetDevice", "attached")))
        for call in ("cudaMalloc", "@launch", "*"):
            times = []
            for _ in range(51):
                times.append(time_of(process, "setRule", rule=json.dumps(quiet_rule(call))))
                time_of(process, "removeRule", name="measured")
            rows.append(
                [f"`{call}`", duration(median(times)), "1 ms", verdict(median(times) < 1e6)]
            )
    table(f"`setRule` once attached, on {lab.title}", ["Call", "Time", "Target", ""], rows)


def resident_memory(lab: Lab) -> None:
    """On the stand-in, whose CUPTI is tiny, all growth is ours: code, data and heap."""
    rows = []
    for label, rules in [
        ("One rule on `*`", [quiet_rule("*")]),
        ("One rule with `caller`", [quiet_rule("@launch", caller="no_such_function")]),
        ("1,000 rules", other_rules(1000)),
    ]:
        with lab.processes([{}]) as (process,):
            process.ask("run", "launch", 1000)
            before = process.ask("resident_bytes")
            process.ask(*lab.armed(*rules))
            process.ask("run", "launch", 100_000)
            grown = (process.ask("resident_bytes") - before) / 1e6
        rows.append([label, f"{grown:.1f} MB", "5 MB", verdict(grown < 5)])
    table(f"Our resident memory, on {lab.title}", ["Armed", "Resident", "Target", ""], rows)
