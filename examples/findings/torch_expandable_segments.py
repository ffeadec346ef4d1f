"""One failed cuMemMap breaks PyTorch's expandable segments for good."""

import os

import pytest
import torch

import cufaultinj

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
PAGES = 5 * 20 << 20

with cufaultinj.fault("cuMemCreate", code="CUDA_ERROR_OUT_OF_MEMORY", skip=2, times=1):
    recovered = torch.empty(PAGES, dtype=torch.uint8, device="cuda")

fault = cufaultinj.fault("cuMemMap", code="CUDA_ERROR_OUT_OF_MEMORY", skip=2, times=1)
with fault, pytest.raises(RuntimeError, match="out of memory"):
    torch.empty(PAGES, dtype=torch.uint8, device="cuda")

with pytest.raises(RuntimeError, match="INTERNAL ASSERT FAILED"):
    torch.empty(PAGES, dtype=torch.uint8, device="cuda")
