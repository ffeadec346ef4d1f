/* Copies and memsets. */
#include "driver.h"

enum mode { ASYNC, SYNC };

static void run_copy(const struct work *work) { memmove(work->to, work->from, work->bytes); }
static void run_memset(const struct work *work) { memset(work->to, work->value, work->bytes); }

static int copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle, bool per_thread,
                enum mode mode) {
  CUstream stream;
  TRY(resolve_stream(handle, per_thread, &stream));
  if (!bytes) return CUDA_SUCCESS;
  if (!to || !from) return CUDA_ERROR_INVALID_VALUE;
  struct work work = {.run = run_copy, .to = (void *)to, .from = (void *)from, .bytes = bytes};
  /* The caller may touch pageable memory as soon as the call returns. */
  if (mode == ASYNC && !stream->capture && !queue_idle(stream->lane)) {
    if (region_at(to).kind == PAGEABLE)
      mode = SYNC;
    else if (region_at(from).kind == PAGEABLE)
      work.from = work.owned = memcpy(malloc(bytes), work.from, bytes);
  }
  if (mode == SYNC) TRY(synchronize(stream));
  TRY(submit(stream, work));
  return mode == SYNC ? synchronize(stream) : CUDA_SUCCESS;
}

#define COPY(name, async_name, to, from)                                                           \
  BODY(name) {                                                                                     \
    return copy((CUdeviceptr)p->to, (CUdeviceptr)p->from, p->ByteCount, NULL, per_thread, SYNC);   \
  }                                                                                                \
  BODY(async_name) {                                                                               \
    return copy((CUdeviceptr)p->to, (CUdeviceptr)p->from, p->ByteCount, p->hStream, per_thread,    \
                ASYNC);                                                                            \
  }

COPY(cuMemcpy, cuMemcpyAsync, dst, src)
COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, dstDevice, srcHost)
COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, dstHost, srcDevice)
COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, dstDevice, srcDevice)

BODY(cuMemcpyBatchAsync_v2) {
  if (!p->count || !p->dsts || !p->srcs || !p->sizes) return CUDA_ERROR_INVALID_VALUE;
  for (size_t i = 0; i < p->count; i++)
    TRY(copy(p->dsts[i], p->srcs[i], p->sizes[i], p->hStream, per_thread, ASYNC));
  return CUDA_SUCCESS;
}

BODY(cuMemsetD8Async) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  if (!p->N) return CUDA_SUCCESS;
  if (!p->dstDevice) return refuse(stream, CUDA_ERROR_INVALID_VALUE);
  struct work work = {.run = run_memset, .to = (void *)p->dstDevice, .bytes = p->N, .value = p->uc};
  return submit(stream, work);
}

/* Like the real one, it does not wait for a memset of device memory. */
BODY(cuMemsetD8_v2) {
  struct cuMemsetD8Async_params async = {p->dstDevice, p->uc, p->N, NULL};
  return cuMemsetD8Async_body(&async, per_thread);
}
