"""An isolated sweep outlives a crash: in forks before CUDA has started, and afterwards too."""

import os

import torch

import cufaultinj


def aborts() -> torch.Tensor:
    try:
        return torch.ones(4 << 20, device="cuda")[:4].cpu()
    except torch.OutOfMemoryError:
        os.abort()


for moment in ("before", "after"):
    try:
        report = cufaultinj.sweep(aborts, "@alloc", isolated=True, name=f"isolated {moment}")
    except cufaultinj.SweepFailed as failed:
        report = failed.report
    print(report)
    assert {run.verdict for run in report.runs} == {"recovered", "crashed"}
    assert aborts().sum() == 4
