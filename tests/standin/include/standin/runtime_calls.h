/* The runtime's functions that return a status, in the form of driver_calls.h. */

CALL(cudaGetLastError, _v3020, 10)
CALL(cudaPeekAtLastError, _v3020, 11)
CALL(cudaGetDeviceCount, _v3020, 3, (int *, count))
CALL(cudaSetDevice, _v3020, 16, (int, device))
CALL(cudaGetDevice, _v3020, 17, (int *, device))
CALL(cudaDeviceReset, _v3020, 164)
CALL(cudaDeviceSynchronize, _v3020, 165)

CALL(cudaMemGetInfo, _v3020, 30, (size_t *, free), (size_t *, total))
CALL(cudaMalloc, _v3020, 20, (void **, devPtr), (size_t, size))
CALL(cudaMallocPitch, _v3020, 21, (void **, devPtr), (size_t *, pitch), (size_t, width),
     (size_t, height))
CALL(cudaMallocManaged, _v6000, 206, (void **, devPtr), (size_t, size), (unsigned, flags))
CALL(cudaFree, _v3020, 22, (void *, devPtr))
CALL(cudaMallocHost, _v3020, 25, (void **, ptr), (size_t, size))
CALL(cudaHostAlloc, _v3020, 27, (void **, pHost), (size_t, size), (unsigned, flags))
CALL(cudaFreeHost, _v3020, 26, (void *, ptr))
CALL(cudaDeviceGetDefaultMemPool, _v11020, 372, (cudaMemPool_t *, memPool), (int, device))
TWIN(cudaMallocAsync, _v11020, 373, _ptsz, _v11020, 374, (void **, devPtr), (size_t, size),
     (cudaStream_t, hStream))
TWIN(cudaMallocFromPoolAsync, _v11020, 391, _ptsz, _v11020, 392, (void **, ptr), (size_t, size),
     (cudaMemPool_t, memPool), (cudaStream_t, stream))
TWIN(cudaFreeAsync, _v11020, 375, _ptsz, _v11020, 376, (void *, devPtr), (cudaStream_t, hStream))

TWIN(cudaMemcpy, _v3020, 31, _ptds, _v7000, 215, (void *, dst), (const void *, src),
     (size_t, count), (enum cudaMemcpyKind, kind))
TWIN(cudaMemcpyAsync, _v3020, 41, _ptsz, _v7000, 225, (void *, dst), (const void *, src),
     (size_t, count), (enum cudaMemcpyKind, kind), (cudaStream_t, stream))
TWIN(cudaMemcpyBatchAsync, _v13000, 509, _ptsz, _v13000, 510, (void *const *, dsts),
     (const void *const *, srcs), (const size_t *, sizes), (size_t, count),
     (struct cudaMemcpyAttributes *, attrs), (size_t *, attrsIdxs), (size_t, numAttrs),
     (cudaStream_t, stream))
TWIN(cudaMemset, _v3020, 49, _ptds, _v7000, 233, (void *, devPtr), (int, value), (size_t, count))
TWIN(cudaMemsetAsync, _v3020, 51, _ptsz, _v7000, 235, (void *, devPtr), (int, value),
     (size_t, count), (cudaStream_t, stream))

CALL(cudaStreamCreate, _v3020, 129, (cudaStream_t *, pStream))
CALL(cudaStreamCreateWithFlags, _v5000, 198, (cudaStream_t *, pStream), (unsigned, flags))
CALL(cudaStreamDestroy, _v5050, 201, (cudaStream_t, stream))
TWIN(cudaStreamSynchronize, _v3020, 131, _ptsz, _v7000, 239, (cudaStream_t, stream))
TWIN(cudaStreamQuery, _v3020, 132, _ptsz, _v7000, 240, (cudaStream_t, stream))
CALL(cudaEventCreate, _v3020, 133, (cudaEvent_t *, event))
CALL(cudaEventCreateWithFlags, _v3020, 134, (cudaEvent_t *, event), (unsigned, flags))
TWIN(cudaEventRecord, _v3020, 135, _ptsz, _v7000, 242, (cudaEvent_t, event), (cudaStream_t, stream))
CALL(cudaEventDestroy, _v3020, 136, (cudaEvent_t, event))
CALL(cudaEventSynchronize, _v3020, 137, (cudaEvent_t, event))

CALL(cudaGetFuncBySymbol, _v11000, 336, (cudaFunction_t *, functionPtr), (const void *, symbolPtr))
TWIN(cudaLaunchKernel, _v7000, 211, _ptsz, _v7000, 214, (const void *, func), (dim3, gridDim),
     (dim3, blockDim), (void **, args), (size_t, sharedMem), (cudaStream_t, stream))
TWIN(cudaLaunchHostFunc, _v10000, 284, _ptsz, _v10000, 285, (cudaStream_t, stream),
     (cudaHostFn_t, fn), (void *, userData))

TWIN(cudaStreamBeginCapture, _v10000, 315, _ptsz, _v10000, 316, (cudaStream_t, stream),
     (enum cudaStreamCaptureMode, mode))
TWIN(cudaStreamEndCapture, _v10000, 319, _ptsz, _v10000, 320, (cudaStream_t, stream),
     (cudaGraph_t *, pGraph))
CALL(cudaGraphInstantiate, _v12000, 443, (cudaGraphExec_t *, pGraphExec), (cudaGraph_t, graph),
     (unsigned long long, flags))
TWIN(cudaGraphLaunch, _v10000, 311, _ptsz, _v10000, 312, (cudaGraphExec_t, graphExec),
     (cudaStream_t, stream))
CALL(cudaGraphExecDestroy, _v10000, 313, (cudaGraphExec_t, graphExec))
CALL(cudaGraphDestroy, _v10000, 314, (cudaGraph_t, graph))
