"""RMM's pool reports a fatal CUDA error as out-of-memory, which invites a retry."""

import rmm

import cufaultinj


def error_under_fatal_fault(resource: rmm.mr.DeviceMemoryResource) -> str:
    with cufaultinj.fault("@alloc", fault="sticky", code="cudaErrorIllegalAddress"):
        try:
            resource.allocate(64 << 20)
        except MemoryError as error:
            return str(error)
    raise AssertionError("the allocation succeeded")


plain = rmm.mr.CudaMemoryResource()
pool = rmm.mr.PoolMemoryResource(plain, initial_pool_size=1 << 20)

from_plain = error_under_fatal_fault(plain)
print("plain resource:", from_plain)
assert "cudaErrorIllegalAddress" in from_plain
assert "out_of_memory" not in from_plain

from_pool = error_under_fatal_fault(pool)
print("pool:", from_pool)
assert "out_of_memory" in from_pool, "this RMM no longer mistakes the error"
