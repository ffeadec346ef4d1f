"""A data-parallel training job for torchrun, which goes on from its checkpoint after a restart."""

import os
import sys
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.distributed_c10d import _set_pg_timeout

STEPS = 10
TIMEOUT = timedelta(seconds=4)

checkpoint = Path(sys.argv[1])
rank = int(os.environ["RANK"])

# NCCL wants a GPU for each rank. Ranks that seem to be on different hosts can share one.
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
device = torch.device("cuda", 0)

dist.init_process_group("nccl")

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh(), torch.nn.Linear(64, 8))
first = 0
if checkpoint.exists():
    first, weights = torch.load(checkpoint)
    model.load_state_dict(weights)
print(f"rank {rank} starts at step {first}", flush=True)
parallel = torch.nn.parallel.DistributedDataParallel(model.to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

for step in range(first, STEPS):
    torch.manual_seed(step * dist.get_world_size() + rank)
    optimizer.zero_grad()
    parallel(torch.randn(32, 64).to(device)).square().mean().backward()
    optimizer.step()
    weights = {name: value.cpu() for name, value in model.state_dict().items()}
    # An aborted collective ends too, with half a result. This keeps that out of the checkpoint.
    dist.barrier(device_ids=[0])
    if rank == 0:
        torch.save((step + 1, weights), checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)
    if step == first:  # Only now, since the ranks may start seconds apart.
        _set_pg_timeout(TIMEOUT)

dist.destroy_process_group()
