"""cuBLASLt reports success for a product whose kernel was not launched."""

import torch
from torch.nn.functional import linear

import cufaultinj

data, weights = torch.ones(32, 64, device="cuda"), torch.ones(48, 64, device="cuda")
bias = torch.ones(48, device="cuda")

with cufaultinj.fault("@launch", kernel="*sgemm_largek*", code="cudaErrorMemoryAllocation"):
    product = linear(data, weights, bias).cpu()

assert (product != 65).all(), product
assert (linear(data, weights, bias) == 65).all()
