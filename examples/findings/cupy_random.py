"""CuPy's Generator does not check its launches, and gives numbers that are not random."""

import cupy

import cufaultinj

generator = cupy.random.default_rng(1)

with cufaultinj.fault("@launch", kernel="*execute_dist*", code="cudaErrorMemoryAllocation"):
    sample = generator.standard_normal(10_000).get()

assert not 0.9 < sample.std() < 1.1, sample
assert 0.9 < generator.standard_normal(10_000).std() < 1.1
