"""cufile_clients.py LIBRARY kvikio|torch: that client meets injected cuFile faults."""

import ctypes
import importlib
import json
import os
import sys
import tempfile

import pytest

SIZE = 1 << 20
# Ahead of the older copy that PyTorch brings.
ctypes.CDLL("libcufile.so.0", ctypes.RTLD_GLOBAL)
injector = ctypes.CDLL(sys.argv[1])
injector.cufaultinj_call.restype = ctypes.c_char_p


def request(op, **fields):
    return json.loads(injector.cufaultinj_call(json.dumps({"op": op, **fields}).encode()))["ok"]


def once(**rule):
    request("setRule", rule=json.dumps({**rule, "times": 1}))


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
        read, write, contents = {"kvikio": kvikio_file, "torch": torch_file}[sys.argv[2]](file.name)
        for call, code, operation in [
            ("cuFileRead", "EIO", read),
            ("cuFileWrite", "ENOSPC", write),
        ]:
            once(call=call, code=code, path=file.name)
            with pytest.raises(RuntimeError) as raised:
                operation()
            print(f"{sys.argv[2]}: {code}: {raised.value}")
        assert contents() == bytes(SIZE), "a failed read moved data"
        read()
        assert contents() == data, "a failed write moved data"
        once(call="@file", fault="corrupt")
        read()
        assert (int.from_bytes(contents()) ^ int.from_bytes(data)).bit_count() == 1
        assert request("counts")["injected"] == 3
    print(f"{sys.argv[2]}: passed")


main()
