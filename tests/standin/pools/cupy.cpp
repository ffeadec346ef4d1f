// CuPy's pool, whose blocks are Python objects. Tests call it with the GIL.
#include "cache.h"

#define MEMORY "_ZL1__pyx_f_4cupy_4cuda_6memory_"

extern "C" {
void *PyObject_CallFunction(void *, const char *, ...);
void *PyErr_Format(void *, const char *, ...);
extern void *PyExc_MemoryError;
}

// What the test gives in place of the pool: a class for blocks, and a pool beneath or null.
struct Pool {
  void *block_class;
  void *(*upstream)(size_t, int);
};

static Cache cache;

void *get_chunk(void *, size_t) LINKED_AS(MEMORY "6_Arena_get_chunkP6_Arenam");
void *pool_malloc(Pool *, size_t) LINKED_AS(MEMORY "22SingleDeviceMemoryPool__mallocP4Poolm");
void *async_malloc(void *, size_t) LINKED_AS(MEMORY "15MemoryAsyncPool_mallocP4Poolmi");
void pooled_free(void *, void *) LINKED_AS(MEMORY "12PooledMemory_freeP6Memoryi");

void *get_chunk(void *, size_t bytes) { return cache.find(bytes); }

void *pool_malloc(Pool *pool, size_t bytes) {
  void *block = get_chunk(nullptr, bytes);
  for (int tries = 0; !block && tries < 3; tries++) block = pool->upstream ? pool->upstream(bytes, 0) : cache.grow(bytes);
  if (!block) return PyErr_Format(PyExc_MemoryError, "out of memory: tried to allocate %zu", bytes);
  return PyObject_CallFunction(pool->block_class, "K", (unsigned long long)block);
}

void *async_malloc(void *, size_t) { return PyErr_Format(PyExc_MemoryError, "tests do not use this pool"); }

void pooled_free(void *, void *block) {
  if (block) cache.give_back(block);
}

EXPORTED void *pool_alloc(size_t bytes, void *block_class, void *(*upstream)(size_t, int)) {
  Pool pool{block_class, upstream};
  return pool_malloc(&pool, bytes);
}

EXPORTED void pool_free(void *object, void *block) { pooled_free(object, block); }
EXPORTED void pool_release() { cache.release(); }
