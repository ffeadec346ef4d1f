"""Under MIG, NVML will not list processes. PyTorch's out-of-memory error then loses its type."""

import torch

import cufaultinj


def error_of_a_petabyte() -> RuntimeError:
    try:
        torch.empty(1 << 50, dtype=torch.uint8, device="cuda")
    except RuntimeError as error:
        return error
    raise AssertionError("no GPU has that much")


error = error_of_a_petabyte()
assert isinstance(error, torch.OutOfMemoryError), error

with cufaultinj.fault("nvmlDeviceGetComputeRunningProcesses", code="NVML_ERROR_NO_PERMISSION"):
    error = error_of_a_petabyte()
print(error)
assert not isinstance(error, torch.OutOfMemoryError)
assert "NVML_SUCCESS == r INTERNAL ASSERT FAILED" in str(error)
