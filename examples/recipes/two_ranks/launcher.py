"""Runs train.py on two ranks, under `cufaultinj run` if there is a rule."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

# After an error, PyTorch waits four times this long for its flight recorder.
os.environ["TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"] = "250"
# torchrun's own store outlives a restart. The new ranks would find the old ones' addresses and
# their report of the time-out there, and hang.
os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"

# The gradients, and not the barrier, which is an all-reduce too.
GRADIENTS = {"call": "ncclAllReduce", "minBytes": "1KiB"}


@dataclass
class Job:
    status: int
    output: str
    events: list[dict[str, Any]]
    steps: int
    weights: dict[str, torch.Tensor]

    def rank_said(self, rank: int, text: str) -> bool:
        return any(
            f"[default{rank}]:" in line and text in line for line in self.output.splitlines()
        )


def train(rule: dict[str, object] | None = None, restarts: int = 0) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, events = Path(folder, "checkpoint.pt"), Path(folder, "events.jsonl")
        # `times` counts in each process. With --once, a restarted rank is not hit again.
        faults = ["cufaultinj", "run", "--once", f"--events={events}", f"--rule={json.dumps(rule)}"]
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--tee=3"]
        torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        torchrun += [f"--max-restarts={restarts}", f"--log-dir={folder}"]
        torchrun += [str(Path(__file__).with_name("train.py")), str(checkpoint)]
        command = [*faults, "--", *torchrun] if rule else torchrun
        output = ""
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as job:
            for line in job.stdout or ():
                print(line, end="", flush=True)
                output += line
        lines = events.read_text().splitlines() if rule else []
        return Job(
            job.returncode, output, [json.loads(it) for it in lines], *torch.load(checkpoint)
        )
