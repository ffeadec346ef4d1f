"""CuPy drops the status of CUB's calls, so a sum whose kernel was not launched is just wrong."""

import cupy

import cufaultinj

ones = cupy.ones(50_000)

with cufaultinj.fault("@launch", kernel="*DeviceReduce*", code="cudaErrorMemoryAllocation"):
    total = ones.sum().item()

assert total != 50_000, total
assert ones.sum().item() == 50_000
