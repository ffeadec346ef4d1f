"""Rank 1's collective hangs. Rank 0 must time out, and the restarted job must lose nothing."""

from concurrent.futures import ThreadPoolExecutor

from launcher import GRADIENTS, train

with ThreadPoolExecutor() as pool:
    undisturbed = pool.submit(train)
    job = train({**GRADIENTS, "rank": 1, "skip": 2, "fault": "stall"}, restarts=1)

assert job.rank_said(0, "Watchdog caught collective operation timeout")
assert job.rank_said(0, "starts at step 2") and job.rank_said(1, "starts at step 2")
assert job.status == 0
assert [event["process"] for event in job.events] == ["rank1.0"], "once, and before the restart"
assert job.steps == undisturbed.result().steps == 10
assert all(value.equal(undisturbed.result().weights[name]) for name, value in job.weights.items())
print("the restarted job reached the undisturbed weights")
