/* Allocations. Device memory is host memory; large blocks cost nothing until they are touched. */
#include <sys/mman.h>

#include "driver.h"

enum { LARGE = 1 << 20, ALIGNMENT = 256, PITCH_ALIGNMENT = 512 };

int charge(CUcontext context, size_t bytes) {
  size_t used = context->used;
  do {
    if (bytes > DEVICE_BYTES - used) return CUDA_ERROR_OUT_OF_MEMORY;
  } while (!atomic_compare_exchange_weak(&context->used, &used, used + bytes));
  return CUDA_SUCCESS;
}

static void *reserve(size_t bytes) {
  void *block = NULL;
  if (bytes < LARGE) return posix_memalign(&block, ALIGNMENT, bytes) ? NULL : block;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  return block == MAP_FAILED ? NULL : block;
}

static int allocate_in(CUcontext context, CUdeviceptr *out, size_t bytes, enum memory kind) {
  if (!out || !bytes) return CUDA_ERROR_INVALID_VALUE;
  size_t charged = kind == DEVICE ? bytes : 0;
  TRY(charge(context, charged));
  void *block = reserve(bytes);
  if (!block) {
    context->used -= charged;
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  *out = (CUdeviceptr)block;
  region_add((struct region){*out, bytes, kind, context, 0});
  return CUDA_SUCCESS;
}

static int allocate(CUdeviceptr *out, size_t bytes, enum memory kind) {
  CUcontext context;
  TRY(usable_context(&context));
  return allocate_in(context, out, bytes, kind);
}

static int release(CUdeviceptr base) {
  struct region region;
  if (!region_take(base, &region)) return CUDA_ERROR_INVALID_VALUE;
  if (region.kind == DEVICE) region.context->used -= region.bytes;
  if (region.kind == REGISTERED) return CUDA_SUCCESS;
  if (region.bytes < LARGE)
    free((void *)base);
  else
    munmap((void *)base, region.bytes);
  return CUDA_SUCCESS;
}

static int release_when_idle(CUdeviceptr base) {
  CUcontext context;
  TRY(usable_context(&context));
  if (!base) return CUDA_SUCCESS;
  TRY(outside_capture());
  TRY(synchronize_device(context));
  return release(base);
}

void free_all(CUcontext context) {
  for (struct region region; region_of(context, &region);) release(region.base);
}

BODY(cuMemAlloc_v2) {
  TRY(outside_capture());
  return allocate(p->dptr, p->bytesize, DEVICE);
}

BODY(cuMemAllocPitch_v2) {
  TRY(outside_capture());
  if (!p->pPitch) return CUDA_ERROR_INVALID_VALUE;
  size_t pitch = (p->WidthInBytes + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
  TRY(allocate(p->dptr, pitch * p->Height, DEVICE));
  *p->pPitch = pitch;
  return CUDA_SUCCESS;
}

BODY(cuMemAllocManaged) {
  TRY(outside_capture());
  return allocate(p->dptr, p->bytesize, MANAGED);
}

BODY(cuMemHostAlloc) {
  TRY(outside_capture());
  CUdeviceptr address;
  TRY(allocate(p->pp ? &address : NULL, p->bytesize, PINNED));
  *p->pp = (void *)address;
  return CUDA_SUCCESS;
}

BODY(cuMemHostRegister_v2) {
  CUcontext context;
  TRY(usable_context(&context));
  TRY(outside_capture());
  CUdeviceptr base = (CUdeviceptr)p->p;
  if (!base || !p->bytesize) return CUDA_ERROR_INVALID_VALUE;
  if (region_at(base).kind != PAGEABLE) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  region_add((struct region){base, p->bytesize, REGISTERED, context, 0});
  return CUDA_SUCCESS;
}

BODY(cuMemHostGetDevicePointer_v2) {
  if (region_at((CUdeviceptr)p->p).kind == PAGEABLE) return CUDA_ERROR_INVALID_VALUE;
  *p->pdptr = (CUdeviceptr)p->p;
  return CUDA_SUCCESS;
}

BODY(cuMemHostUnregister) {
  if (!p->p) return CUDA_ERROR_INVALID_VALUE;
  if (region_at((CUdeviceptr)p->p).kind != REGISTERED) return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
  return release_when_idle((CUdeviceptr)p->p);
}

BODY(cuMemFree_v2) { return release_when_idle(p->dptr); }
BODY(cuMemFreeHost) { return release_when_idle((CUdeviceptr)p->p); }

BODY(cuDeviceGetDefaultMemPool) {
  CUcontext context;
  TRY(device_context(p->dev, &context));
  *p->pool_out = (CUmemoryPool)context;
  return CUDA_SUCCESS;
}

BODY(cuMemAllocAsync) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  if (!p->dptr) return CUDA_ERROR_INVALID_VALUE;
  *p->dptr = 0;
  if (!p->bytesize) return CUDA_SUCCESS;
  return allocate_in(stream->lane.context, p->dptr, p->bytesize, stream->capture ? GRAPH : DEVICE);
}

BODY(cuMemAllocFromPoolAsync) {
  if (!p->pool) return CUDA_ERROR_INVALID_VALUE;
  struct cuMemAllocAsync_params plain = {p->dptr, p->bytesize, p->hStream};
  return cuMemAllocAsync_body(&plain, per_thread);
}

static void run_free(const struct work *work) { release((CUdeviceptr)work->to); }

BODY(cuMemFreeAsync) {
  CUstream stream;
  TRY(resolve_stream(p->hStream, per_thread, &stream));
  if (!p->dptr) return CUDA_SUCCESS;
  if (region_at(p->dptr).base != p->dptr) return CUDA_ERROR_INVALID_VALUE;
  /* A graph keeps its memory for its next launch. */
  if (stream->capture) return CUDA_SUCCESS;
  return submit(stream, (struct work){.run = run_free, .to = (void *)p->dptr});
}

BODY(cuMemGetInfo_v2) {
  CUcontext context;
  TRY(usable_context(&context));
  if (p->free) *p->free = DEVICE_BYTES - context->used;
  if (p->total) *p->total = DEVICE_BYTES;
  return CUDA_SUCCESS;
}

BODY(cuPointerGetAttribute) {
  struct region region = region_at(p->ptr);
  if (!p->data || region.kind == PAGEABLE) return CUDA_ERROR_INVALID_VALUE;
  int *number = p->data;
  switch (p->attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    *(CUcontext *)p->data = region.context;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    *number = region.kind == PINNED || region.kind == REGISTERED ? CU_MEMORYTYPE_HOST
                                                                 : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
    *number = region.kind == MANAGED;
    return CUDA_SUCCESS;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    *number = region.context->ordinal;
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}
