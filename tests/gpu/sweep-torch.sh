#!/usr/bin/env bash
# Sweeps a PyTorch training loop in under 3 minutes, in 20 times fewer runs than it has calls.
OMP_NUM_THREADS=1 exec python3 tests/gpu/sweep/confirm.py torch train_torch.py 20 --preload=torch
