"""A few calls of the driver. The first one starts CUDA."""

import ctypes
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_uint64, c_void_p

driver = ctypes.CDLL("libcuda.so.1")


class Error(Exception):
    def __init__(self, code):
        super().__init__(f"CUDA error {code}")
        self.code = code


def check(code):
    if code:
        raise Error(code)


def start():
    """Gives this thread the context."""
    context = c_void_p()
    if driver.cuCtxGetCurrent(byref(context)) or not context:
        check(driver.cuInit(0))
        check(driver.cuDevicePrimaryCtxRetain(byref(context), 0))
        check(driver.cuCtxSetCurrent(context))


def is_started():
    return driver.cuDeviceGetCount(byref(ctypes.c_int())) == 0


def alloc(size):
    start()
    pointer = c_uint64()
    check(driver.cuMemAlloc_v2(byref(pointer), c_size_t(size)))
    return pointer.value


def free(pointer):
    check(driver.cuMemFree_v2(c_uint64(pointer)))


@contextmanager
def buffer(size=256):
    pointer = alloc(size)
    try:
        yield pointer
    finally:
        free(pointer)


def upload(pointer, data):
    check(driver.cuMemcpyHtoD_v2(c_uint64(pointer), data, c_size_t(len(data))))


def download(pointer, size):
    data = ctypes.create_string_buffer(size)
    check(driver.cuMemcpyDtoH_v2(data, c_uint64(pointer), c_size_t(size)))
    return data.raw


def sync():
    start()
    check(driver.cuCtxSynchronize())


def can_allocate(size=256):
    try:
        free(alloc(size))
    except Error:
        return False
    return True
