"""Rank 1 loses its link while both ranks live, and PyTorch's watchdog must report it."""

from launcher import GRADIENTS, train

job = train({**GRADIENTS, "rank": 1, "skip": 5, "fault": "sticky"})

assert job.status != 0
assert job.steps == 5, "the collective that was hit never ends"
assert job.rank_said(1, "Process group watchdog thread terminated with exception")
assert job.rank_said(1, "ncclRemoteError")
assert not job.rank_said(1, "collective operation timeout")
print("the watchdog reported the lost link")
