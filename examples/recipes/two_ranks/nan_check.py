"""A NaN in one of rank 1's products reaches its gradients. PyTorch must keep it from rank 0."""

import os

from launcher import train

os.environ["TORCH_NCCL_NAN_CHECK"] = "1"
job = train({"call": "@blas", "rank": 1, "skip": 20, "fault": "corrupt", "value": "nan"})

assert job.status != 0 and 0 < job.steps < 10
assert job.rank_said(1, "unspecified launch failure"), "the check is a kernel that traps"
assert all(value.isfinite().all() for value in job.weights.values())
print("the NaN check stopped rank 1 before its collective")
