"""A checksum must catch one bit that flips on its way to the GPU."""

import zlib

import torch

import cufaultinj

payload = bytes(range(256)) * 4096


def checksum_after_round_trip() -> int:
    on_gpu = torch.frombuffer(bytearray(payload), dtype=torch.uint8).cuda()
    return zlib.crc32(bytes(on_gpu.cpu().tolist()))


assert checksum_after_round_trip() == zlib.crc32(payload)

with cufaultinj.fault("@copy", fault="corrupt", min_bytes="1MiB", times=1):
    assert checksum_after_round_trip() != zlib.crc32(payload)

bits = cufaultinj.events()[-1].flipped
print(f"the checksum caught the bits {bits}")
