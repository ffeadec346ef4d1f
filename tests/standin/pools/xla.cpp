// XLA's allocator, whose caller raises the error. Its adaptor is told that the device is 3.
#include "cache.h"

static Cache cache;

void *adaptor(void *, void *, int, size_t) LINKED_AS("_ZN15stream_executor18TfAllocatorAdapter8AllocateEimbl");
void *on_host(void *, void *, size_t) LINKED_AS("_ZN3xla24BasicHostMemoryAllocator8AllocateEm");
void *allocate(void *, size_t, size_t) LINKED_AS("_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE");
void deallocate(void *, void *) LINKED_AS("_ZN3tsl12BFCAllocator13DeallocateRawEPv");

void *allocate(void *, size_t, size_t bytes) { return cache.take(bytes); }
void deallocate(void *, void *block) { cache.give_back(block); }

void *adaptor(void *, void *self, int, size_t bytes) {
  void *block = allocate(self, 256, bytes);
  return block ? block : throw out_of_memory(bytes);
}

void *on_host(void *, void *self, size_t bytes) {
  void *block = allocate(self, 64, bytes);
  return block ? block : throw out_of_memory(bytes);
}

// Kind 1 is pinned memory.
EXPORTED void *pool_alloc(size_t bytes, int kind) {
  return catching([=] { return kind ? on_host(nullptr, nullptr, bytes) : adaptor(nullptr, nullptr, 3, bytes); });
}

EXPORTED void pool_free(void *block, int) { deallocate(nullptr, block); }
