"""A stalled stream must trip a watchdog that a healthy one does not."""

import time

import torch

import cufaultinj

TIMEOUT_SECONDS = 2


def step_finishes_in_time(data: torch.Tensor) -> bool:
    data.add_(1)
    done = torch.cuda.Event()
    done.record()
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not done.query():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


data = torch.zeros(1024, device="cuda")
assert step_finishes_in_time(data)

with cufaultinj.fault("@launch", fault="stall", millis=5000, times=1):
    assert not step_finishes_in_time(data)
print("the watchdog fired")

assert data.eq(2).all(), "the stalled step is late, but not lost"
