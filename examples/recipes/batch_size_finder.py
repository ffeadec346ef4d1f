"""accelerate shrinks the batch when PyTorch runs out of memory, but not when cuBLAS does."""

import torch
from accelerate.utils import find_executable_batch_size

import cufaultinj

weights = torch.ones(1024, 1024, device="cuda")
tried: list[int] = []


def step(batch_size: int) -> None:
    tried.append(batch_size)
    torch.ones(batch_size, 1024, device="cuda") @ weights


def train() -> None:
    tried.clear()
    find_executable_batch_size(step, starting_batch_size=65536)()


# The first product creates cuBLAS's handle, when the batch may have taken all the memory.
with cufaultinj.fault("cublasCreate", code="CUBLAS_STATUS_ALLOC_FAILED", times=1):
    try:
        train()
    except RuntimeError as error:
        print(error)
        assert "CUBLAS_STATUS_ALLOC_FAILED" in str(error)
    else:
        raise AssertionError("the finder got over it")
assert tried == [65536], "it tried no smaller batch"

torch.cuda.empty_cache()
with cufaultinj.fault("@alloc", min_bytes="200MiB"):
    train()
assert len(tried) > 1
print(f"out of memory, it tried {tried}")
