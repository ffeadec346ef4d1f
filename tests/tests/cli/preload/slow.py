"""Stands for a framework. Its import is counted, prints, and leaves things for the program."""

import atexit
import ctypes
import os
import sys
import time

with open("imports", "a") as count:
    count.write(".")
time.sleep(float(os.environ.get("IMPORT_SECONDS", "0")))
print("imported, flushed", flush=True)
print("imported, still in the buffer")
print("imported, with a warning", file=sys.stderr)
atexit.register(print, "the module's exit handler")
os.environ["SET_BY_IMPORT"] = "yes"
source = open(__file__, "rb", buffering=0)  # noqa: SIM115
source.read(3)
own_stdout = os.dup(1)
cuda = ctypes.CDLL("libcuda.so.1")
SIZE = ctypes.c_size_t(4)


def start():
    context = ctypes.c_void_p()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)


def allocate():
    address = ctypes.c_uint64()
    if cuda.cuMemAlloc_v2(ctypes.byref(address), SIZE):
        raise MemoryError("no device memory")
    return address
