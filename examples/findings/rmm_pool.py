"""RMM's pool reports a fatal CUDA error as out-of-memory, which invites a retry."""

import pytest
import rmm

import cufaultinj


def error_under_fatal_fault(resource: rmm.mr.DeviceMemoryResource) -> str:
    fault = cufaultinj.fault("@alloc", fault="sticky", code="cudaErrorIllegalAddress")
    with fault, pytest.raises(MemoryError) as raised:
        resource.allocate(64 << 20)
    return str(raised.value)


plain = rmm.mr.CudaMemoryResource()
pool = rmm.mr.PoolMemoryResource(plain, initial_pool_size=1 << 20)

error = error_under_fatal_fault(plain)
assert "cudaErrorIllegalAddress" in error and "out_of_memory" not in error
assert "out_of_memory" in error_under_fatal_fault(pool)
