"""Under MIG, NVML will not list processes. PyTorch's out-of-memory error then loses its type."""

import pytest
import torch

import cufaultinj

PETABYTE = 1 << 50

with pytest.raises(torch.OutOfMemoryError):
    torch.empty(PETABYTE, dtype=torch.uint8, device="cuda")

fault = cufaultinj.fault("nvmlDeviceGetComputeRunningProcesses", code="NVML_ERROR_NO_PERMISSION")
with fault, pytest.raises(RuntimeError, match="NVML_SUCCESS == r INTERNAL ASSERT") as raised:
    torch.empty(PETABYTE, dtype=torch.uint8, device="cuda")
assert not isinstance(raised.value, torch.OutOfMemoryError)
