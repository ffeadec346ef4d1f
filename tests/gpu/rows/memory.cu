// @alloc, @hostAlloc, @map and @free.
#include <cstdlib>
#include <cstring>

#include "rows.h"

// A call that fills `out`, of this type.
#define MAKES(group, name, type, bytes, ...) \
  CASE(group, name, type out{}; prove(bytes, DO(name(__VA_ARGS__)), IS(out)))
// A call that releases `it`, which `make` fills.
#define FREES(name, type, make, ...) \
  CASE("@free", name, type it; must(make); prove(0, DO(name(__VA_ARGS__))))

constexpr size_t PAGE = 2 << 20;
static size_t pitch;
static const cudaChannelFormatDesc floats = {32, 0, 0, 0, cudaChannelFormatKindFloat};
static const CUDA_ARRAY_DESCRIPTOR flat = {W, H, CU_AD_FORMAT_FLOAT, 1};
static const CUDA_ARRAY3D_DESCRIPTOR deep = {W, H, 2, CU_AD_FORMAT_FLOAT, 1, 0};
static const cudaExtent extent = {W, H, 2};

static CUmemoryPool pool() {
  CUmemoryPool pool;
  must(cuDeviceGetDefaultMemPool(&pool, 0));
  return pool;
}

static const CUmemAllocationProp *on_device(unsigned short usage = 0) {
  static CUmemAllocationProp properties;
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.allocFlags.usage = usage;
  return &properties;
}

MAKES("@alloc", cuMemAlloc, CUdeviceptr, N, &out, N);
MAKES("@alloc", cuMemAllocPitch, CUdeviceptr, N, &out, &pitch, W, H, 4);
MAKES("@alloc", cuMemAllocManaged, CUdeviceptr, N, &out, N, CU_MEM_ATTACH_GLOBAL);
MAKES("@alloc", cuMemAllocAsync, CUdeviceptr, N, &out, N, stream);
CASE("@alloc", cuMemAllocFromPoolAsync, CUdeviceptr out = 0; auto from = pool();
     prove(N, DO(cuMemAllocFromPoolAsync(&out, N, from, stream)), IS(out)));
MAKES("@alloc", cuMemCreate, CUmemGenericAllocationHandle, PAGE, &out, PAGE, on_device(), 0);
MAKES("@alloc", cuArrayCreate, CUarray, 4 * N, &out, &flat);
MAKES("@alloc", cuArray3DCreate, CUarray, 8 * N, &out, &deep);
MAKES("@alloc", cuMipmappedArrayCreate, CUmipmappedArray, 8 * N, &out, &deep, 2);
MAKES("@alloc", cudaMalloc, void *, N, &out, N);
MAKES("@alloc", cudaMallocPitch, void *, N, &out, &pitch, W, H);
MAKES("@alloc", cudaMallocManaged, void *, N, &out, N);
MAKES("@alloc", cudaMallocAsync, void *, N, &out, N, stream);
MAKES("@alloc", cudaMallocFromPoolAsync, void *, N, &out, N, pool(), stream);
MAKES("@alloc", cudaMallocArray, cudaArray_t, 4 * N, &out, &floats, W, H);
MAKES("@alloc", cudaMalloc3DArray, cudaArray_t, 8 * N, &out, &floats, extent);
MAKES("@alloc", cudaMallocMipmappedArray, cudaMipmappedArray_t, 8 * N, &out, &floats, extent, 2);
CASE("@alloc", cudaMalloc3D, cudaPitchedPtr out{};
     prove(2 * N, DO(cudaMalloc3D(&out, extent)), IS(out.ptr)));

MAKES("@hostAlloc", cuMemAllocHost, void *, N, &out, N);
MAKES("@hostAlloc", cuMemHostAlloc, void *, N, &out, N, 0);
MAKES("@hostAlloc", cudaMallocHost, void *, N, &out, N);
MAKES("@hostAlloc", cudaHostAlloc, void *, N, &out, N, 0);

// Memory cannot be registered twice, so the last call shows that the others did nothing.
static void *pages() { return aligned_alloc(4096, N); }
CASE("@hostAlloc", cuMemHostRegister_v2, void *it = pages(); prove(N, DO(cuMemHostRegister(it, N, 0))));
CASE("@hostAlloc", cudaHostRegister, void *it = pages(); prove(N, DO(cudaHostRegister(it, N, 0))));
CASE("@hostAlloc", cuMemHostRegister, void *it = pages();
     prove(N, DO(by_name("cuMemHostRegister", it, N, 0))));

struct Virtual {
  CUdeviceptr at;
  CUmemGenericAllocationHandle memory;
  CUmemAccessDesc access{on_device()->location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

  Virtual() {
    must(cuMemAddressReserve(&at, PAGE, 0, 0, 0));
    must(cuMemCreate(&memory, PAGE, on_device(), 0));
  }
  int map() { return cuMemMap(at, PAGE, 0, memory, 0); }
  bool accessible() {
    unsigned long long flags = 0;
    return cuMemGetAccess(&flags, &access.location, at) == 0 && flags != 0;
  }
};

static CUipcMemHandle foreign() {
  CUipcMemHandle handle;
  memcpy(handle.reserved, foreign_memory().reserved, sizeof handle);
  return handle;
}

static void map_array() {
  CUDA_ARRAY3D_DESCRIPTOR deferred = deep;
  deferred.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
  CUarrayMapInfo map{};
  must(cuArray3DCreate(&map.resource.array, &deferred));
  must(cuMemCreate(&map.memHandle.memHandle, PAGE, on_device(CU_MEM_CREATE_USAGE_TILE_POOL), 0));
  map.resourceType = CU_RESOURCE_TYPE_ARRAY;
  map.memOperationType = CU_MEM_OPERATION_TYPE_MAP;
  map.deviceBitMask = 1;
  prove(0, DO(cuMemMapArrayAsync(&map, 1, stream)));
}

MAKES("@map", cuMemAddressReserve, CUdeviceptr, PAGE, &out, PAGE, 0, 0, 0);
CASE("@map", cuMemMap, Virtual it; prove(PAGE, DO(it.map())));
CASE("@map", cuMemSetAccess, Virtual it; must(it.map());
     prove(PAGE, DO(cuMemSetAccess(it.at, PAGE, &it.access, 1)), IS(it.accessible())));
CASE("@map", cuMemMapArrayAsync, map_array());
CASE("@map", cuIpcOpenMemHandle_v2, CUdeviceptr out = 0;
     prove(0, DO(cuIpcOpenMemHandle(&out, foreign(), 1)), IS(out)); must(cuIpcCloseMemHandle(out)));
CASE("@map", cuIpcOpenMemHandle, CUdeviceptr out = 0;
     prove(0, DO(by_name("cuIpcOpenMemHandle", &out, foreign(), 1)), IS(out));
     must(cuIpcCloseMemHandle(out)));
CASE("@map", cudaIpcOpenMemHandle, void *out = nullptr;
     prove(0, DO(cudaIpcOpenMemHandle(&out, foreign_memory(), 1)), IS(out));
     must(cudaIpcCloseMemHandle(out)));

FREES(cuMemFree, CUdeviceptr, cuMemAlloc(&it, N), it);
FREES(cuMemFreeAsync, CUdeviceptr, cuMemAllocAsync(&it, N, stream), it, stream);
FREES(cuMemFreeHost, void *, cuMemAllocHost(&it, N), it);
FREES(cuMemHostUnregister, void *, cuMemHostRegister(it = pages(), N, 0), it);
FREES(cuIpcCloseMemHandle, CUdeviceptr, cuIpcOpenMemHandle(&it, foreign(), 1), it);
FREES(cuArrayDestroy, CUarray, cuArrayCreate(&it, &flat), it);
FREES(cuMipmappedArrayDestroy, CUmipmappedArray, cuMipmappedArrayCreate(&it, &deep, 2), it);
FREES(cudaFree, void *, cudaMalloc(&it, N), it);
FREES(cudaFreeAsync, void *, cudaMallocAsync(&it, N, stream), it, stream);
FREES(cudaFreeHost, void *, cudaMallocHost(&it, N), it);
FREES(cudaHostUnregister, void *, cudaHostRegister(it = pages(), N, 0), it);
FREES(cudaIpcCloseMemHandle, void *, cudaIpcOpenMemHandle(&it, foreign_memory(), 1), it);
FREES(cudaFreeArray, cudaArray_t, cudaMallocArray(&it, &floats, W, H), it);
FREES(cudaFreeMipmappedArray, cudaMipmappedArray_t, cudaMallocMipmappedArray(&it, &floats, extent, 2), it);
CASE("@free", cuMemRelease, Virtual it; prove(0, DO(cuMemRelease(it.memory))));
CASE("@free", cuMemAddressFree, Virtual it; prove(PAGE, DO(cuMemAddressFree(it.at, PAGE))));
CASE("@free", cuMemUnmap, Virtual it; must(it.map()); must(cuMemSetAccess(it.at, PAGE, &it.access, 1));
     prove(PAGE, DO(cuMemUnmap(it.at, PAGE)), IS(!it.accessible())));
