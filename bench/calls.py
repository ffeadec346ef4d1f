"""What a rule that does not fire adds to a call, beside what NVIDIA's tool adds."""

from __future__ import annotations

import json
from statistics import median

from lab import Lab, Samples, Setup, interleave, quiet_rule
from report import added, number, table

# Each is a label, a loop, and the call of the rule.
Rows = list[tuple[str, str, str]]
ROWS: Rows = [
    ("`cudaGetDevice`", "get_device", "@launch"),
    ("`cudaGetDevice`", "get_device", "cuCtxGetDevice"),
    ("The same, on 8 threads", "get_device_on_8_threads", "cuCtxGetDevice"),
    ("`cudaGetDevice`", "get_device", "*"),
    ("The same, on 8 threads", "get_device_on_8_threads", "*"),
    ("A kernel launch", "launch", "@launch"),
]
TORCH_ROWS: Rows = [("PyTorch's `add_`", "torch_add", "@launch")]
# NVIDIA's percent is an integer, so 0 is its only rule that never fires, and its cheapest.
PEER_ENTRY = {"percent": 0, "injectionType": 2, "substituteReturnCode": 2}
PEER_LAUNCHES = ["cuLaunchKernel", "cuLaunchKernel_ptsz", "cuLaunchKernelEx"]
PEER_CONFIGS = {
    "@launch": {"cudaDriverFaults": dict.fromkeys(PEER_LAUNCHES, PEER_ENTRY)},
    "*": {"cudaDriverFaults": {"*": PEER_ENTRY}, "cudaRuntimeFaults": {"*": PEER_ENTRY}},
}
# Each process has its own addresses, and so its own luck with the caches.
REPLICAS = 3


def measure(lab: Lab, peer: str | None, seconds: float, rows: Rows) -> Samples:
    """A setup is named `bare`, by its rule's call, or by that after `NVIDIA`."""
    works: dict[str, list[str]] = {"bare": list(dict.fromkeys(work for _, work, _ in rows))}
    envs = {}
    for _, work, call in rows:
        works.setdefault(call, []).append(work)
        if peer and call in PEER_CONFIGS:
            config = lab.write(json.dumps({"logLevel": 6, **PEER_CONFIGS[call]}))
            env = {"CUDA_INJECTION64_PATH": peer, "FAULT_INJECTOR_CONFIG_PATH": config}
            works[f"NVIDIA {call}"], envs[f"NVIDIA {call}"] = works[call], env
    names, setups = list(works) * REPLICAS, []
    with lab.processes([envs.get(name, {}) for name in names], rows is TORCH_ROWS) as processes:
        for name, process in zip(names, processes):
            if name in envs and not process.ask("has_mapped", peer):
                raise RuntimeError(f"the driver did not load {peer}; check it with ldd")
            is_ours = name != "bare" and name not in envs
            ours = lab.config(quiet_rule(name)) if is_ours else None
            setups.append(Setup(name, process, works[name], ours))
        return interleave(setups, seconds)


def run(lab: Lab, peer: str | None, seconds: float, torch: bool) -> None:
    for rows, share in [(ROWS, 0.75), (TORCH_ROWS, 0.25)] if torch else [(ROWS, 1)]:
        samples, lines = measure(lab, peer, seconds * share, rows), []
        for label, work, call in rows:
            bare = samples["bare", work]
            tools = [samples.get((name, work)) for name in (call, f"NVIDIA {call}")]
            costs = [added(tool, bare) if tool else "" for tool in tools]
            lines.append([label, f"`{call}`", number(median(bare)), *costs])
        header = ["Call", "Rule on", "Alone", "We add", "NVIDIA's tool adds"]
        table(f"Nanoseconds, from {len(bare)} samples", header, lines)
