/* Virtual memory management. Physical memory lives until its last handle and mapping are gone;
 * its contents do not outlive a mapping. */
#include <sys/mman.h>

#include "driver.h"

enum { GRANULARITY = 2 << 20, UNBACKED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

struct physical {
  CUcontext device;
  size_t charged;
  atomic_int references;
};

static int whole_granules(size_t bytes) {
  return bytes && bytes % GRANULARITY == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static int drop_reference(CUmemGenericAllocationHandle handle) {
  struct physical *memory = (struct physical *)handle;
  if (!memory) return CUDA_ERROR_INVALID_VALUE;
  if (--memory->references) return CUDA_SUCCESS;
  memory->device->used -= memory->charged;
  free(memory);
  return CUDA_SUCCESS;
}

BODY(cuMemAddressReserve) {
  TRY(whole_granules(p->size));
  if (!p->ptr) return CUDA_ERROR_INVALID_VALUE;
  void *range = mmap(NULL, p->size, PROT_NONE, UNBACKED, -1, 0);
  if (range == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  *p->ptr = (CUdeviceptr)range;
  return CUDA_SUCCESS;
}

BODY(cuMemCreate) {
  TRY(whole_granules(p->size));
  if (!p->handle || !p->prop) return CUDA_ERROR_INVALID_VALUE;
  bool on_device = p->prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  size_t charged = on_device ? p->size : 0;
  CUcontext device;
  TRY(device_context(on_device ? p->prop->location.id : 0, &device));
  TRY(charge(device, charged));
  struct physical *memory = malloc(sizeof *memory);
  *memory = (struct physical){device, charged, 1};
  *p->handle = (CUmemGenericAllocationHandle)memory;
  return CUDA_SUCCESS;
}

BODY(cuMemRelease) { return drop_reference(p->handle); }

BODY(cuMemMap) {
  TRY(whole_granules(p->size));
  struct physical *memory = (struct physical *)p->handle;
  if (!p->ptr || !memory || region_at(p->ptr).kind != PAGEABLE) return CUDA_ERROR_INVALID_VALUE;
  memory->references++;
  region_add((struct region){p->ptr, p->size, MAPPED, memory->device, p->handle});
  return CUDA_SUCCESS;
}

BODY(cuMemUnmap) {
  TRY(whole_granules(p->size));
  struct region region;
  for (CUdeviceptr at = p->ptr; at < p->ptr + p->size; at += region.bytes) {
    if (region_at(at).kind != MAPPED || !region_take(at, &region)) return CUDA_ERROR_INVALID_VALUE;
    mmap((void *)at, region.bytes, PROT_NONE, UNBACKED | MAP_FIXED, -1, 0);
    drop_reference(region.handle);
  }
  return CUDA_SUCCESS;
}

BODY(cuMemSetAccess) {
  if (!p->size || !p->desc || !p->count || region_at(p->ptr).kind != MAPPED)
    return CUDA_ERROR_INVALID_VALUE;
  mprotect((void *)p->ptr, p->size, PROT_READ | PROT_WRITE);
  return CUDA_SUCCESS;
}

BODY(cuMemRetainAllocationHandle) {
  struct region region = region_at((CUdeviceptr)p->addr);
  if (!p->handle || region.kind != MAPPED) return CUDA_ERROR_INVALID_VALUE;
  ((struct physical *)region.handle)->references++;
  *p->handle = region.handle;
  return CUDA_SUCCESS;
}
