/* The driver's functions, one row each:
 *   CALL(name, version, callback id, (type, parameter)...)
 *   TWIN(name, version, id, suffix, version, id, ...) also has a per-thread default stream form.
 * The version is the ending of CUPTI's name for the id, which only runtime functions have.
 * check_layouts.c compares each row with NVIDIA's headers. */

CALL(cuInit, , 1, (unsigned, Flags))
CALL(cuDriverGetVersion, , 2, (int *, driverVersion))
CALL(cuGetErrorString, , 372, (CUresult, error), (const char **, pStr))

CALL(cuDeviceGet, , 3, (CUdevice *, device), (int, ordinal))
CALL(cuDeviceGetCount, , 4, (int *, count))
CALL(cuDeviceGetName, , 5, (char *, name), (int, len), (CUdevice, dev))
CALL(cuDeviceGetAttribute, , 9, (int *, pi), (CUdevice_attribute, attrib), (CUdevice, dev))
CALL(cuDeviceGetUuid_v2, , 647, (CUuuid *, uuid), (CUdevice, dev))
CALL(cuDeviceTotalMem_v2, , 259, (size_t *, bytes), (CUdevice, dev))
CALL(cuDevicePrimaryCtxRetain, , 386, (CUcontext *, pctx), (CUdevice, dev))
CALL(cuDevicePrimaryCtxRelease_v2, , 544, (CUdevice, dev))
CALL(cuDevicePrimaryCtxGetState, , 392, (CUdevice, dev), (unsigned *, flags), (int *, active))
CALL(cuDevicePrimaryCtxReset_v2, , 545, (CUdevice, dev))
CALL(cuCtxGetDevice, , 16, (CUdevice *, device))
CALL(cuCtxSetCurrent, , 303, (CUcontext, ctx))
CALL(cuCtxGetCurrent, , 304, (CUcontext *, pctx))
CALL(cuCtxSynchronize, , 17)
CALL(cuCtxSynchronize_v2, , 800, (CUcontext, ctx))

CALL(cuMemGetInfo_v2, , 242, (size_t *, free), (size_t *, total))
CALL(cuMemAlloc_v2, , 243, (CUdeviceptr *, dptr), (size_t, bytesize))
CALL(cuMemAllocPitch_v2, , 244, (CUdeviceptr *, dptr), (size_t *, pPitch), (size_t, WidthInBytes),
     (size_t, Height), (unsigned, ElementSizeBytes))
CALL(cuMemAllocManaged, , 371, (CUdeviceptr *, dptr), (size_t, bytesize), (unsigned, flags))
CALL(cuMemFree_v2, , 245, (CUdeviceptr, dptr))
CALL(cuMemHostAlloc, , 39, (void **, pp), (size_t, bytesize), (unsigned, Flags))
CALL(cuMemFreeHost, , 38, (void *, p))
CALL(cuMemHostRegister_v2, , 379, (void *, p), (size_t, bytesize), (unsigned, Flags))
CALL(cuMemHostGetDevicePointer_v2, , 247, (CUdeviceptr *, pdptr), (void *, p), (unsigned, Flags))
CALL(cuMemHostUnregister, , 302, (void *, p))
CALL(cuDeviceGetDefaultMemPool, , 606, (CUmemoryPool *, pool_out), (CUdevice, dev))
TWIN(cuMemAllocAsync, , 598, _ptsz, , 599, (CUdeviceptr *, dptr), (size_t, bytesize),
     (CUstream, hStream))
TWIN(cuMemAllocFromPoolAsync, , 611, _ptsz, , 612, (CUdeviceptr *, dptr), (size_t, bytesize),
     (CUmemoryPool, pool), (CUstream, hStream))
TWIN(cuMemFreeAsync, , 600, _ptsz, , 601, (CUdeviceptr, dptr), (CUstream, hStream))
CALL(cuPointerGetAttribute, , 310, (void *, data), (CUpointer_attribute, attribute),
     (CUdeviceptr, ptr))

CALL(cuMemAddressReserve, , 547, (CUdeviceptr *, ptr), (size_t, size), (size_t, alignment),
     (CUdeviceptr, addr), (unsigned long long, flags))
CALL(cuMemCreate, , 549, (CUmemGenericAllocationHandle *, handle), (size_t, size),
     (const CUmemAllocationProp *, prop), (unsigned long long, flags))
CALL(cuMemRelease, , 550, (CUmemGenericAllocationHandle, handle))
CALL(cuMemMap, , 551, (CUdeviceptr, ptr), (size_t, size), (size_t, offset),
     (CUmemGenericAllocationHandle, handle), (unsigned long long, flags))
CALL(cuMemUnmap, , 552, (CUdeviceptr, ptr), (size_t, size))
CALL(cuMemSetAccess, , 553, (CUdeviceptr, ptr), (size_t, size), (const CUmemAccessDesc *, desc),
     (size_t, count))
CALL(cuMemRetainAllocationHandle, , 565, (CUmemGenericAllocationHandle *, handle), (void *, addr))

TWIN(cuMemcpy, , 305, _ptds, , 408, (CUdeviceptr, dst), (CUdeviceptr, src), (size_t, ByteCount))
TWIN(cuMemcpyHtoD_v2, , 276, _ptds, , 397, (CUdeviceptr, dstDevice), (const void *, srcHost),
     (size_t, ByteCount))
TWIN(cuMemcpyDtoH_v2, , 278, _ptds, , 398, (void *, dstHost), (CUdeviceptr, srcDevice),
     (size_t, ByteCount))
TWIN(cuMemcpyDtoD_v2, , 280, _ptds, , 399, (CUdeviceptr, dstDevice), (CUdeviceptr, srcDevice),
     (size_t, ByteCount))
TWIN(cuMemcpyAsync, , 306, _ptsz, , 418, (CUdeviceptr, dst), (CUdeviceptr, src),
     (size_t, ByteCount), (CUstream, hStream))
TWIN(cuMemcpyHtoDAsync_v2, , 277, _ptsz, , 421, (CUdeviceptr, dstDevice), (const void *, srcHost),
     (size_t, ByteCount), (CUstream, hStream))
TWIN(cuMemcpyDtoHAsync_v2, , 279, _ptsz, , 422, (void *, dstHost), (CUdeviceptr, srcDevice),
     (size_t, ByteCount), (CUstream, hStream))
TWIN(cuMemcpyDtoDAsync_v2, , 281, _ptsz, , 423, (CUdeviceptr, dstDevice), (CUdeviceptr, srcDevice),
     (size_t, ByteCount), (CUstream, hStream))
TWIN(cuMemcpyBatchAsync_v2, , 796, _ptsz, , 797, (CUdeviceptr *, dsts), (CUdeviceptr *, srcs),
     (size_t *, sizes), (size_t, count), (CUmemcpyAttributes *, attrs), (size_t *, attrsIdxs),
     (size_t, numAttrs), (CUstream, hStream))
TWIN(cuMemsetD8_v2, , 249, _ptds, , 411, (CUdeviceptr, dstDevice), (unsigned char, uc), (size_t, N))
TWIN(cuMemsetD8Async, , 216, _ptsz, , 428, (CUdeviceptr, dstDevice), (unsigned char, uc),
     (size_t, N), (CUstream, hStream))

CALL(cuStreamCreate, , 124, (CUstream *, phStream), (unsigned, Flags))
CALL(cuStreamDestroy_v2, , 326, (CUstream, hStream))
TWIN(cuStreamQuery, , 125, _ptsz, , 439, (CUstream, hStream))
TWIN(cuStreamSynchronize, , 126, _ptsz, , 440, (CUstream, hStream))
TWIN(cuStreamGetCtx, , 483, _ptsz, , 484, (CUstream, hStream), (CUcontext *, pctx))
TWIN(cuStreamWaitValue32_v2, , 659, _ptsz, , 660, (CUstream, stream), (CUdeviceptr, addr),
     (unsigned, value), (unsigned, flags))
CALL(cuEventCreate, , 118, (CUevent *, phEvent), (unsigned, Flags))
CALL(cuEventDestroy_v2, , 325, (CUevent, hEvent))
TWIN(cuEventRecord, , 119, _ptsz, , 441, (CUevent, hEvent), (CUstream, hStream))
CALL(cuEventSynchronize, , 121, (CUevent, hEvent))

CALL(cuModuleLoadData, , 19, (CUmodule *, module), (const void *, image))
CALL(cuModuleUnload, , 22, (CUmodule, hmod))
CALL(cuModuleGetFunction, , 23, (CUfunction *, hfunc), (CUmodule, hmod), (const char *, name))
CALL(cuLibraryGetKernel, , 681, (CUkernel *, pKernel), (CUlibrary, library), (const char *, name))
CALL(cuFuncGetName, , 718, (const char **, name), (CUfunction, hfunc))
CALL(cuKernelGetName, , 719, (const char **, name), (CUkernel, hfunc))
TWIN(cuLaunchKernel, , 307, _ptsz, , 442, (CUfunction, f), (unsigned, gridDimX),
     (unsigned, gridDimY), (unsigned, gridDimZ), (unsigned, blockDimX), (unsigned, blockDimY),
     (unsigned, blockDimZ), (unsigned, sharedMemBytes), (CUstream, hStream),
     (void **, kernelParams), (void **, extra))
TWIN(cuLaunchKernelEx, , 652, _ptsz, , 653, (const CUlaunchConfig *, config), (CUfunction, f),
     (void **, kernelParams), (void **, extra))
TWIN(cuLaunchHostFunc, , 527, _ptsz, , 528, (CUstream, hStream), (CUhostFn, fn), (void *, userData))

TWIN(cuStreamBeginCapture_v2, , 539, _ptsz, , 540, (CUstream, hStream), (CUstreamCaptureMode, mode))
TWIN(cuStreamEndCapture, , 497, _ptsz, , 498, (CUstream, hStream), (CUgraph *, phGraph))
TWIN(cuStreamIsCapturing, , 499, _ptsz, , 500, (CUstream, hStream),
     (CUstreamCaptureStatus *, captureStatus))
CALL(cuThreadExchangeStreamCaptureMode, , 541, (CUstreamCaptureMode *, mode))
CALL(cuGraphInstantiateWithFlags, , 643, (CUgraphExec *, phGraphExec), (CUgraph, hGraph),
     (unsigned long long, flags))
TWIN(cuGraphLaunch, , 514, _ptsz, , 515, (CUgraphExec, hGraph), (CUstream, hStream))
CALL(cuGraphExecDestroy, , 516, (CUgraphExec, hGraphExec))
CALL(cuGraphDestroy, , 517, (CUgraph, hGraph))
