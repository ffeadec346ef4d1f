"""nvJPEG loses a stream if the second that it needs for its hardware decoder cannot be created."""

import pytest
import torch
from torchvision.io import decode_jpeg, encode_jpeg

import cufaultinj

picture = encode_jpeg(torch.zeros(3, 64, 64, dtype=torch.uint8))


def decode() -> None:
    # torchvision makes a new decoder whenever the device is spelt differently.
    for device in ("cuda", "cuda:0"):
        decode_jpeg(picture, device=device)


with pytest.raises(cufaultinj.SweepFailed) as failed:
    cufaultinj.sweep(decode, "cuStreamCreate", caller="nvjpegCreateEx")

findings = failed.value.report.findings
assert any(leak["call"] == "cuStreamCreate" for it in findings for leak in it.leaks)
