# A thread's handler dies of a NameError, and the main thread only sees that there is no result.
# expect: crashed
import ctypes
import sys
import threading

driver, context, results = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), []


def work():
    try:
        if driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
            raise MemoryError
    except MemoryError:
        logger.warning("using the host")  # noqa: F821
    results.append(36)


thread = threading.Thread(target=work)
thread.start()
thread.join()
print("value", results[0] if results else sys.exit("no result"))
