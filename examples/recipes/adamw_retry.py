"""AdamW.step cannot be retried: running out of memory leaves the optimizer half changed."""

import torch
from torch.optim import AdamW

import cufaultinj


def new_optimizer() -> AdamW:
    weights = torch.nn.Parameter(torch.randn(2048, 2048, device="cuda"))
    weights.grad = torch.randn_like(weights)
    return AdamW([weights])


def used_optimizer() -> AdamW:
    optimizer = new_optimizer()
    optimizer.step()
    return optimizer


def step_with_retry(optimizer: AdamW) -> AdamW:
    try:
        optimizer.step()
    except torch.OutOfMemoryError:
        torch.cuda.empty_cache()
        optimizer.step()
    return optimizer


findings = []
for setup in (new_optimizer, used_optimizer):
    try:
        cufaultinj.sweep(step_with_retry, "@alloc", setup=setup, allow=torch.OutOfMemoryError)
    except cufaultinj.SweepFailed as failure:
        print(failure)
        findings += failure.report.findings

assert any("KeyError" in run.reason for run in findings), "the first step makes its state whole"
assert any(run.verdict == "wrong" for run in findings), "a retry no longer applies a step twice"
