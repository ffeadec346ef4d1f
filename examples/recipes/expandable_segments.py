"""One failed cuMemMap breaks PyTorch's expandable segments for good."""

import os

import torch

import cufaultinj

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
tensors: list[torch.Tensor] = []


def allocate() -> str:
    """Grows the segment by five pages of 20 MiB, and says how that went."""
    try:
        tensors.append(torch.empty(100 << 20, dtype=torch.uint8, device="cuda"))
    except RuntimeError as error:
        return str(error)
    return "ok"


torch.cuda.init()

with cufaultinj.fault("cuMemCreate", code="CUDA_ERROR_OUT_OF_MEMORY", skip=2, times=1):
    outcome = allocate()
print("with a failed cuMemCreate:", outcome)
assert outcome == "ok"

with cufaultinj.fault("cuMemMap", code="CUDA_ERROR_OUT_OF_MEMORY", skip=2, times=1):
    outcome = allocate()
print("with a failed cuMemMap:", outcome)
assert "out of memory" in outcome

outcome = allocate()
print("afterwards, with no rule:", outcome)
assert "INTERNAL ASSERT FAILED" in outcome, "this PyTorch recovers from a failed cuMemMap"
