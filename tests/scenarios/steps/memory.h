/* Steps that allocate. Each thread keeps its blocks in a stack. */
#pragma once
#include "streams.h"

#define KINDS "plain pitched async pool managed host driver virtual"
enum { PLAIN_BLOCK, PITCHED, ASYNC, POOL, MANAGED, HOST, DRIVER, VIRTUAL };
enum { ROW_BYTES = 4096, MAX_BLOCKS = 256 };

struct block {
  int kind;
  size_t bytes;
  void *address;
  CUmemGenericAllocationHandle handle;
};

static __thread struct block blocks[MAX_BLOCKS];
static __thread int block_count;

static struct block *latest_block(void) {
  if (!block_count) bad_step("no block", "allocate one first");
  return &blocks[block_count - 1];
}

static long allocate(struct block *block) {
  size_t pitch;
  cudaMemPool_t pool;
  CUmemAllocationProp on_device;
  switch (block->kind) {
  case PLAIN_BLOCK:
    return cudaMalloc(&block->address, block->bytes);
  case PITCHED:
    return cudaMallocPitch(&block->address, &pitch, ROW_BYTES, block->bytes / ROW_BYTES);
  case ASYNC:
    return cudaMallocAsync(&block->address, block->bytes, stream);
  case POOL:
    TRY(cudaDeviceGetDefaultMemPool(&pool, 0));
    return cudaMallocFromPoolAsync(&block->address, block->bytes, pool, stream);
  case MANAGED:
    return cudaMallocManaged(&block->address, block->bytes, cudaMemAttachGlobal);
  case HOST:
    return cudaMallocHost(&block->address, block->bytes);
  case DRIVER:
    return cuMemAlloc((CUdeviceptr *)&block->address, block->bytes);
  default:
    memset(&on_device, 0, sizeof on_device);
    on_device.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    on_device.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    return cuMemCreate(&block->handle, block->bytes, &on_device, 0);
  }
}

static long release(const struct block *block) {
  switch (block->kind) {
  case ASYNC:
  case POOL:
    return cudaFreeAsync(block->address, stream);
  case HOST:
    return cudaFreeHost(block->address);
  case DRIVER:
    return cuMemFree((CUdeviceptr)block->address);
  case VIRTUAL:
    return cuMemRelease(block->handle);
  default:
    return cudaFree(block->address);
  }
}

/* alloc KIND BYTES. Answers -1 to a success that gave no memory. */
STEP(alloc) {
  if (block_count == MAX_BLOCKS) bad_step("too many blocks", rest);
  struct block block = {next_choice(&rest, KINDS), 0, NULL, 0};
  block.bytes = next_number(&rest);
  TRY(allocate(&block));
  if (!block.address && !block.handle) return -1;
  blocks[block_count++] = block;
  return 0;
}

STEP(free) {
  TRY(release(latest_block()));
  block_count--;
  return 0;
}

/* borrow KIND BYTES: allocates, and frees at once. */
STEP(borrow) {
  TRY(step_alloc(rest));
  return step_free(rest);
}

/* Answers 0 if the driver still knows the latest block. */
STEP(look_up) {
  unsigned type;
  CUdeviceptr address = (CUdeviceptr)latest_block()->address;
  return cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
}

static char pageable[ROW_BYTES];

STEP(register_host) { return cuMemHostRegister_v2(pageable, sizeof pageable, 0); }
STEP(unregister_host) { return cuMemHostUnregister(pageable); }

static __thread struct block mapping;

/* Maps the latest block, which is virtual. */
STEP(map) {
  mapping = *latest_block();
  CUdeviceptr address;
  TRY(cuMemAddressReserve(&address, mapping.bytes, 0, 0, 0));
  mapping.address = (void *)address;
  TRY(cuMemMap(address, mapping.bytes, 0, mapping.handle, 0));
  CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return cuMemSetAccess(address, mapping.bytes, &access, 1);
}

STEP(unmap) { return cuMemUnmap((CUdeviceptr)mapping.address, mapping.bytes); }

/* Takes another handle on the mapped memory, as a block of its own. */
STEP(retain) {
  TRY(cuMemRetainAllocationHandle(&mapping.handle, mapping.address));
  blocks[block_count++] = mapping;
  return 0;
}

/* Answers [free, total]. */
STEP(memory_info) {
  size_t free_bytes, total;
  TRY(cudaMemGetInfo(&free_bytes, &total));
  return ANSWER("[%zu,%zu]", free_bytes, total);
}

STEP(total_memory) {
  size_t total;
  TRY(cuDeviceTotalMem(&total, 0));
  return total;
}
