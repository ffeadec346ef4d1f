# Its handler calls a function that does not exist, and so dies of a NameError.
# expect: crashed
import ctypes

driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
if driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
    on_the_host()  # noqa: F821
print("result 42")
