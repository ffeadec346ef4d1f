/* Allocations, copies and memsets, each through one driver call. */
#include "runtime.h"

static int allocated(void **out, int status, const CUdeviceptr *address) {
  if (!status) *out = (void *)*address;
  return status;
}

/* Runs a driver allocation that writes to `address`. */
#define ALLOCATE(out, bytes, call)                                                                 \
  CUdeviceptr address = 0;                                                                         \
  TRY(standin_need_context());                                                                     \
  if (!(out)) return cudaErrorInvalidValue;                                                        \
  return allocated(out, (bytes) ? (call) : CUDA_SUCCESS, &address)

BODY(cudaMalloc) { ALLOCATE(p->devPtr, p->size, cuMemAlloc(&address, p->size)); }

BODY(cudaMallocPitch) {
  ALLOCATE(p->devPtr, p->width && p->height,
           cuMemAllocPitch(&address, p->pitch, p->width, p->height, 4));
}

BODY(cudaMallocManaged) {
  ALLOCATE(p->devPtr, p->size, cuMemAllocManaged(&address, p->size, p->flags));
}

/* The stream-ordered allocator asks the driver first, and again once the thread has a context. */
#define TRY_TWICE(name, call)                                                                      \
  BODY(name) {                                                                                     \
    int status = call;                                                                             \
    if (status != CUDA_ERROR_INVALID_CONTEXT) return status;                                       \
    TRY(standin_need_context());                                                                   \
    return call;                                                                                   \
  }

TRY_TWICE(cudaMallocAsync, PTSZ(cuMemAllocAsync)((CUdeviceptr *)p->devPtr, p->size, p->hStream))
TRY_TWICE(cudaMallocFromPoolAsync,
          PTSZ(cuMemAllocFromPoolAsync)((CUdeviceptr *)p->ptr, p->size, p->memPool, p->stream))
TRY_TWICE(cudaFreeAsync, PTSZ(cuMemFreeAsync)((CUdeviceptr)p->devPtr, p->hStream))

FORWARD(cudaFree, cuMemFree((CUdeviceptr)p->devPtr))
FORWARD(cudaMallocHost, cuMemHostAlloc(p->ptr, p->size, 0))
FORWARD(cudaHostAlloc, cuMemHostAlloc(p->pHost, p->size, p->flags))
FORWARD(cudaFreeHost, cuMemFreeHost(p->ptr))
FORWARD(cudaMemGetInfo, cuMemGetInfo(p->free, p->total))
BODY(cudaDeviceGetDefaultMemPool) { return cuDeviceGetDefaultMemPool(p->memPool, p->device); }
FORWARD(cudaMemset, PTDS(cuMemsetD8_v2)((CUdeviceptr)p->devPtr, p->value, p->count))
FORWARD(cudaMemsetAsync,
        PTSZ(cuMemsetD8Async)((CUdeviceptr)p->devPtr, p->value, p->count, p->stream))
FORWARD(cudaMemcpyBatchAsync,
        PTSZ(cuMemcpyBatchAsync_v2)((CUdeviceptr *)p->dsts, (CUdeviceptr *)p->srcs,
                                    (size_t *)p->sizes, p->count, (CUmemcpyAttributes *)p->attrs,
                                    p->attrsIdxs, p->numAttrs, p->stream))

BODY(cudaMemcpy) {
  TRY(standin_need_context());
  if (!p->count) return cudaSuccess;
  CUdeviceptr to = (CUdeviceptr)p->dst, from = (CUdeviceptr)p->src;
  switch (p->kind) {
  case cudaMemcpyHostToDevice:
    return PTDS(cuMemcpyHtoD_v2)(to, p->src, p->count);
  case cudaMemcpyDeviceToHost:
    return PTDS(cuMemcpyDtoH_v2)(p->dst, from, p->count);
  case cudaMemcpyDeviceToDevice:
    return PTDS(cuMemcpyDtoD_v2)(to, from, p->count);
  default:
    return PTDS(cuMemcpy)(to, from, p->count);
  }
}

BODY(cudaMemcpyAsync) {
  TRY(standin_need_context());
  if (!p->count) return cudaSuccess;
  CUdeviceptr to = (CUdeviceptr)p->dst, from = (CUdeviceptr)p->src;
  switch (p->kind) {
  case cudaMemcpyHostToDevice:
    return PTSZ(cuMemcpyHtoDAsync_v2)(to, p->src, p->count, p->stream);
  case cudaMemcpyDeviceToHost:
    return PTSZ(cuMemcpyDtoHAsync_v2)(p->dst, from, p->count, p->stream);
  case cudaMemcpyDeviceToDevice:
    return PTSZ(cuMemcpyDtoDAsync_v2)(to, from, p->count, p->stream);
  default:
    return PTSZ(cuMemcpyAsync)(to, from, p->count, p->stream);
  }
}
