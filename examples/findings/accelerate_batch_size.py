"""accelerate shrinks the batch when PyTorch runs out of memory, but not when cuBLAS does."""

import pytest
import torch
from accelerate.utils import find_executable_batch_size

import cufaultinj


def step(batch_size: int) -> int:
    torch.ones(batch_size, 1024, device="cuda") @ torch.ones(1024, 1024, device="cuda")
    return batch_size


# The first product creates cuBLAS's handle, when the batch may have taken all the memory.
fault = cufaultinj.fault("cublasCreate", code="CUBLAS_STATUS_ALLOC_FAILED", times=1)
with fault, pytest.raises(RuntimeError, match="CUBLAS_STATUS_ALLOC_FAILED"):
    find_executable_batch_size(step, starting_batch_size=65536)()

torch.cuda.empty_cache()
with cufaultinj.fault("@alloc", min_bytes="200MiB"):
    assert find_executable_batch_size(step, starting_batch_size=65536)() < 65536
