// PyTorch's device allocator. Its `alloc_block` can find mapped memory, as with expandable segments.
#include "cache.h"

#define NATIVE "_ZN3c104cuda20CUDACachingAllocator6Native"
#define ASYNC "_ZN3c104cuda20CUDACachingAllocator15CudaMallocAsync12_GLOBAL__N_1"

struct Params {
  char others[56];
  size_t size;
  size_t segment_size;
  void *block;
};

static Cache cache;

bool get_free_block(void *, Params &) LINKED_AS(NATIVE "22DeviceCachingAllocator14get_free_blockERNS2_11AllocParamsE");
bool alloc_block(void *, Params &) LINKED_AS(NATIVE "22DeviceCachingAllocator11alloc_blockERSt15recursive_mutexE");
void native_malloc(void *, void **, signed char, size_t, CUstream)
    LINKED_AS(NATIVE "22NativeCachingAllocator6mallocEPPvamP11CUstream_st");
void local_raw_delete(void *) LINKED_AS(NATIVE "L16local_raw_deleteEPv");
void raw_delete(void *, void *) LINKED_AS(NATIVE "22NativeCachingAllocator10raw_deleteEPv");
void malloc_async(void **, signed char, size_t, CUstream) LINKED_AS(ASYNC "11mallocAsyncEPPvamP11CUstream_st");
void free_async(void *) LINKED_AS(ASYNC "9freeAsyncEPv");

bool get_free_block(void *, Params &params) { return (params.block = cache.find(params.size)); }

bool alloc_block(void *, Params &params) {
  return (params.block = cache.find(params.size)) || (params.block = cache.grow(params.segment_size));
}

void native_malloc(void *self, void **out, signed char, size_t bytes, CUstream) {
  size_t rounded = (bytes + 511) / 512 * 512;
  Params params{{}, rounded, rounded, nullptr};
  if (!get_free_block(self, params) && !alloc_block(self, params)) {
    cache.release();
    if (!alloc_block(self, params)) throw out_of_memory(params.size);
  }
  *out = params.block;
}

void local_raw_delete(void *block) { cache.give_back(block); }
void raw_delete(void *, void *block) { cache.give_back(block); }

void malloc_async(void **out, signed char, size_t bytes, CUstream stream) {
  if (cuMemAllocAsync((CUdeviceptr *)out, bytes, stream)) throw out_of_memory(bytes);
}

void free_async(void *block) {
  if (cuMemFreeAsync((CUdeviceptr)block, nullptr)) throw std::logic_error("no such block");
}

// Kind 1 is the backend cudaMallocAsync.
EXPORTED void *pool_alloc(size_t bytes, int kind) {
  return catching([=] {
    void *block = nullptr;
    kind ? malloc_async(&block, 0, bytes, nullptr) : native_malloc(nullptr, &block, 0, bytes, nullptr);
    return block;
  });
}

EXPORTED void pool_free(void *block, int kind) { kind ? free_async(block) : local_raw_delete(block); }
EXPORTED void pool_release() { cache.release(); }
