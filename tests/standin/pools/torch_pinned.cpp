// PyTorch's allocator of pinned memory.
#include "cache.h"

struct DataPtr {
  void *data;
  void (*deleter)(void *);
  void *context;
};

static Cache cache(true);

void *get_free_block(void *, size_t) LINKED_AS("_ZN2at24CachingHostAllocatorImplIN3c104cudaEE14get_free_blockEm");
DataPtr allocate(void *, size_t) LINKED_AS("_ZN2at4cuda12_GLOBAL__N_124CUDACachingHostAllocator8allocateEm");
void deleter(void *) LINKED_AS("_ZN2at4cuda12_GLOBAL__N_117raw_local_deleterEPv");

void *get_free_block(void *, size_t bytes) { return cache.find(bytes); }
void deleter(void *block) { cache.give_back(block); }

DataPtr allocate(void *self, size_t bytes) {
  void *block = get_free_block(self, bytes);
  if (!block && !(block = cache.grow(bytes))) throw out_of_memory(bytes);
  return {nullptr, deleter, block};
}

EXPORTED void *pool_alloc(size_t bytes, int) { return catching([=] { return allocate(nullptr, bytes).context; }); }
EXPORTED void pool_free(void *block, int) { deleter(block); }
