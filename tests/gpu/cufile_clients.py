"""cufile_clients.py kvikio|torch: that client meets injected cuFile faults."""

import ctypes
import importlib
import os
import sys
import tempfile

import pytest

import cufaultinj

SIZE = 1 << 20
# Ahead of the older copy that PyTorch brings.
ctypes.CDLL("libcufile.so.0", ctypes.RTLD_GLOBAL)


def kvikio_file(path):
    import cupy

    file = importlib.import_module("kvikio").CuFile(path, "r+")
    buffer = cupy.zeros(SIZE, dtype="uint8")
    cupy.cuda.runtime.deviceSynchronize()
    return lambda: file.read(buffer), lambda: file.write(buffer), lambda: buffer.get().tobytes()


def torch_file(path):
    import torch

    buffer = torch.zeros(SIZE, dtype=torch.uint8, device="cuda")
    torch.cuda.synchronize()
    file = torch.cuda.gds.GdsFile(path, os.O_RDWR)
    return (
        lambda: file.load_storage(buffer.untyped_storage()),
        lambda: file.save_storage(buffer.untyped_storage()),
        lambda: buffer.cpu().numpy().tobytes(),
    )


def main():
    data = os.urandom(SIZE)
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        read, write, contents = {"kvikio": kvikio_file, "torch": torch_file}[sys.argv[1]](file.name)
        for call, code, operation in [
            ("cuFileRead", "EIO", read),
            ("cuFileWrite", "ENOSPC", write),
        ]:
            cufaultinj.set_rule(call, code=code, path=file.name, times=1)
            with pytest.raises(RuntimeError) as raised:
                operation()
            print(f"{sys.argv[1]}: {code}: {raised.value}")
        assert contents() == bytes(SIZE), "a failed read moved data"
        read()
        assert contents() == data, "a failed write moved data"
        cufaultinj.set_rule("@file", fault="corrupt", times=1)
        read()
        assert (int.from_bytes(contents()) ^ int.from_bytes(data)).bit_count() == 1
        assert cufaultinj.injection_count() == 3
    print(f"{sys.argv[1]}: passed")


main()
