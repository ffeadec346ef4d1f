// RMM's own library: an arena, and a plain pool whose `allocate` is inlined into its caller.
#include "cache.h"
#include "rmm_error.h"

#define DETAIL "_ZN3rmm2mr6detail"

static Cache arena, pool;

void *arena_allocate(void *, CUstream, size_t) LINKED_AS(DETAIL "26arena_memory_resource_impl8allocateEmm");
void arena_deallocate(void *, CUstream, void *) LINKED_AS(DETAIL "26arena_memory_resource_impl10deallocateEPv");
void *view_allocate(void *, CUstream, size_t) LINKED_AS("_ZN3rmm2mr31cuda_async_view_memory_resource8allocateEmm");
size_t align_up(size_t, size_t) LINKED_AS("_ZN3rmm8align_upEmm");
size_t largest(void *) LINKED_AS("_ZNK3rmm2mr6detail25pool_memory_resource_impl27get_maximum_allocation_sizeEv");
void *expand(void *, size_t) LINKED_AS(DETAIL "25pool_memory_resource_impl11expand_poolEm");
void *from_block(void *, void *, void *const &) LINKED_AS(DETAIL "25pool_memory_resource_impl19allocate_from_blockEm");
void free_block(void *, void *, void *) LINKED_AS(DETAIL "25pool_memory_resource_impl10free_blockEPvm");
void *from_fixed(void *, void *const &) LINKED_AS(DETAIL "31fixed_size_memory_resource_impl19allocate_from_blockEm");
void free_fixed(void *, void *) LINKED_AS(DETAIL "31fixed_size_memory_resource_impl10free_blockEPvm");

void *arena_allocate(void *, CUstream, size_t bytes) {
  void *block = arena.take(bytes);
  return block ? block : throw rmm::out_of_memory("the arena is full");
}

void arena_deallocate(void *, CUstream, void *block) { arena.give_back(block); }
void *view_allocate(void *, CUstream, size_t) { throw std::logic_error("tests do not use this pool"); }
size_t align_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }
size_t largest(void *) { return SIZE_MAX; }
void *expand(void *, size_t bytes) { return pool.grow(bytes); }
void *from_block(void *, void *, void *const &block) { return block; }
void free_block(void *, void *, void *block) { pool.give_back(block); }
void *from_fixed(void *, void *const &block) { return block; }
void free_fixed(void *, void *block) { pool.give_back(block); }

static void *pool_allocate(size_t bytes) {
  size_t rounded = align_up(bytes, 256);
  if (rounded > largest(nullptr)) throw out_of_memory(rounded);
  void *block = pool.find(rounded);
  if (!block && !(block = expand(nullptr, rounded))) throw out_of_memory(rounded);
  return from_block(nullptr, nullptr, block);
}

// Kind 1 is the plain pool.
EXPORTED void *pool_alloc(size_t bytes, int kind) {
  return catching([=] { return kind ? pool_allocate(bytes) : arena_allocate(nullptr, nullptr, bytes); });
}

EXPORTED void pool_free(void *block, int kind) {
  kind ? free_block(nullptr, nullptr, block) : arena_deallocate(nullptr, nullptr, block);
}
