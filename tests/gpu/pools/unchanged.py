"""unchanged.py FRAMEWORK: takes 16 MiB from the framework's pool three times.

It prints how each attempt ended, and knows nothing of cufaultinj.
"""

import sys

SIZE = 16 << 20


def with_torch():
    import torch

    return lambda: torch.empty(SIZE, dtype=torch.uint8, device="cuda"), torch.OutOfMemoryError


def with_cupy():
    import cupy

    return lambda: cupy.empty(SIZE, "uint8"), cupy.cuda.memory.OutOfMemoryError


def with_jax():
    import jax

    ones = jax.jit(lambda: jax.numpy.ones(SIZE, "uint8"))
    return lambda: ones().block_until_ready(), (RuntimeError, ValueError)


def with_rmm():
    import rmm

    pool = rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), 4 * SIZE)
    return lambda: rmm.DeviceBuffer(size=SIZE, mr=pool), MemoryError


allocate, error = globals()[f"with_{sys.argv[1]}"]()
for _ in range(3):
    try:
        allocate()
        print("allocated")
    except error:
        print("out of memory")
