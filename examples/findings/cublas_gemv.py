"""cuBLAS reports success for a matrix-vector product whose kernel was not launched."""

import torch

import cufaultinj

matrix, vector = torch.ones(64, 5000, device="cuda"), torch.ones(5000, device="cuda")

with cufaultinj.fault("@launch", kernel="*dot_kernel*", code="cudaErrorMemoryAllocation"):
    product = (matrix @ vector).cpu()

assert (product != 5000).all(), product
assert (matrix @ vector == 5000).all()
