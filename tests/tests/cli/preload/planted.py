"""Handles each failure in another way."""

import ctypes
import multiprocessing
import os
import sys
import time

from slow import SIZE, allocate, cuda, start


def worker():
    start()
    event = ctypes.c_void_p()
    if cuda.cuEventCreate(ctypes.byref(event), 0):
        os.abort()


if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=worker)
    child.start()
    child.join()
    start()
    address, value, stream = allocate(), ctypes.c_int(7), ctypes.c_void_p()
    if cuda.cuMemsetD8_v2(address, 0, SIZE):
        ctypes.string_at(0)
    cuda.cuMemcpyHtoD_v2(address, ctypes.byref(value), SIZE)
    while cuda.cuMemcpyDtoH_v2(ctypes.byref(value), address, SIZE):
        if "hangs" in sys.argv:
            with open("pids", "a") as pids:
                print(os.getpid(), os.getppid(), file=pids)
            time.sleep(600)
    print("value", value.value)
    if cuda.cuStreamCreate(ctypes.byref(stream), 0) == 0:
        cuda.cuMemFree_v2(address)
