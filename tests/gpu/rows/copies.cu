// @copy and @memset.
#include "rows.h"

#define WRITES(group, name, bytes, ...) CASE(group, name, prove(bytes, DO(name(__VA_ARGS__)), written))
// A function and its Async form, whose last parameter is the stream.
#define BOTH(group, name, bytes, ...) \
  CASE(group, name, prove(bytes, DO(name(__VA_ARGS__)), written)); \
  CASE(group, name##Async, prove(bytes, DO(name##Async(__VA_ARGS__, stream)), written))
#define TO address(device_to)
#define FROM address(device_from)

constexpr cudaMemcpyKind ANY = cudaMemcpyDefault;
// Half of the rows, twice over.
static const cudaExtent extent = {W, H / 2, 2};

template <class Copy> static Copy *rows() {
  static Copy copy;
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = FROM;
  copy.dstDevice = TO;
  copy.srcPitch = copy.dstPitch = copy.WidthInBytes = W;
  copy.Height = H;
  return &copy;
}

template <class Copy> static Copy *planes() {
  Copy *copy = rows<Copy>();
  copy->srcHeight = copy->dstHeight = copy->Height = extent.height;
  copy->Depth = extent.depth;
  return copy;
}

static CUDA_MEMCPY3D_PEER *peer_planes() {
  auto *copy = planes<CUDA_MEMCPY3D_PEER>();
  copy->srcContext = copy->dstContext = context;
  return copy;
}

static cudaPitchedPtr pitched(char *buffer) { return {buffer, W, W, extent.height}; }

template <class Copy> static Copy *runtime_planes() {
  static Copy copy;
  copy.srcPtr = pitched(device_from);
  copy.dstPtr = pitched(device_to);
  copy.extent = extent;
  return &copy;
}

static cudaMemcpy3DParms *any_planes() {
  auto *copy = runtime_planes<cudaMemcpy3DParms>();
  copy->kind = ANY;
  return copy;
}

// Both APIs lay these out alike.
struct Batch {
  CUdeviceptr to[2] = {TO, TO + W}, from[2] = {FROM, FROM + W};
  size_t sizes[2] = {W, 2 * W}, first = 0, failed = 0;
  CUmemcpyAttributes attributes{};
  CUDA_MEMCPY3D_BATCH_OP operation{};

  Batch() {
    attributes.srcAccessOrder = operation.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    operation.src.type = operation.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    operation.src.op.ptr.ptr = FROM;
    operation.dst.op.ptr.ptr = TO;
    operation.extent = {extent.width, extent.height, extent.depth};
  }
};
#define BATCH(name, bytes, ...) CASE("@copy", name, Batch b; prove(bytes, DO(__VA_ARGS__), written))

BOTH("@copy", cuMemcpy, N, TO, FROM, N);
BOTH("@copy", cuMemcpyHtoD, N, TO, host_from, N);
BOTH("@copy", cuMemcpyDtoH, N, host_to, FROM, N);
BOTH("@copy", cuMemcpyDtoD, N, TO, FROM, N);
BOTH("@copy", cuMemcpyPeer, N, TO, context, FROM, context, N);
BOTH("@copy", cuMemcpyHtoA, W, handle(array_to), 0, host_from, W);
BOTH("@copy", cuMemcpyAtoH, W, host_to, handle(array_from), 0, W);
WRITES("@copy", cuMemcpyDtoA, W, handle(array_to), 0, FROM, W);
WRITES("@copy", cuMemcpyAtoD, W, TO, handle(array_from), 0, W);
WRITES("@copy", cuMemcpyAtoA, W, handle(array_to), 0, handle(array_from), 0, W);
BOTH("@copy", cuMemcpy2D, N, rows<CUDA_MEMCPY2D>());
WRITES("@copy", cuMemcpy2DUnaligned, N, rows<CUDA_MEMCPY2D>());
BOTH("@copy", cuMemcpy3D, N, planes<CUDA_MEMCPY3D>());
BOTH("@copy", cuMemcpy3DPeer, N, peer_planes());
BATCH(cuMemcpyBatchAsync_v2, 3 * W,
      cuMemcpyBatchAsync(b.to, b.from, b.sizes, 2, &b.attributes, &b.first, 1, stream));
CASE("@copy", cuMemcpyBatchAsync, Batch b;
     prove(3 * W, DO(by_name("cuMemcpyBatchAsync" PTSZ, b.to, b.from, b.sizes, 2ul, &b.attributes,
                             &b.first, 1ul, &b.failed, stream)), written));
BATCH(cuMemcpy3DBatchAsync_v2, N, cuMemcpy3DBatchAsync(1, &b.operation, 0, stream));
CASE("@copy", cuMemcpy3DBatchAsync, Batch b;
     prove(N, DO(by_name("cuMemcpy3DBatchAsync" PTSZ, 1ul, &b.operation, &b.failed, 0ull, stream)), written));
CASE("@copy", cuMemcpyWithAttributesAsync, Batch b; const char *name = "cuMemcpyWithAttributesAsync" PTSZ;
     symbol(name); prove(N, DO(by_name(name, TO, FROM, N, &b.attributes, stream)), written));
CASE("@copy", cuMemcpy3DWithAttributesAsync, Batch b; const char *name = "cuMemcpy3DWithAttributesAsync" PTSZ;
     symbol(name); prove(N, DO(by_name(name, &b.operation, 0ull, stream)), written));

// The runtime picks a driver call by direction.
BOTH("@copy", cudaMemcpy, N, device_to, host_from, N, cudaMemcpyHostToDevice);
BOTH("@copy", cudaMemcpy, N, host_to, device_from, N, cudaMemcpyDeviceToHost);
BOTH("@copy", cudaMemcpy, N, device_to, device_from, N, cudaMemcpyDeviceToDevice);
BOTH("@copy", cudaMemcpy, N, host_to, host_from, N, cudaMemcpyHostToHost);
BOTH("@copy", cudaMemcpy, N, device_to, host_from, N, ANY);
BOTH("@copy", cudaMemcpyPeer, N, device_to, 0, device_from, 0, N);
BOTH("@copy", cudaMemcpy2D, N, device_to, W, host_from, W, W, H, ANY);
BOTH("@copy", cudaMemcpy2DToArray, N, array_to, 0, 0, host_from, W, W, H, ANY);
BOTH("@copy", cudaMemcpy2DFromArray, N, host_to, W, array_from, 0, 0, W, H, ANY);
BOTH("@copy", cudaMemcpyToArray, N, array_to, 0, 0, host_from, N, ANY);
BOTH("@copy", cudaMemcpyFromArray, N, host_to, array_from, 0, 0, N, ANY);
BOTH("@copy", cudaMemcpy3D, N, any_planes());
BOTH("@copy", cudaMemcpy3DPeer, N, runtime_planes<cudaMemcpy3DPeerParms>());
WRITES("@copy", cudaMemcpy2DArrayToArray, N, array_to, 0, 0, array_from, 0, 0, W, H, ANY);
WRITES("@copy", cudaMemcpyArrayToArray, 0, array_to, 0, 0, array_from, 0, 0, N, ANY);
BATCH(cudaMemcpyBatchAsync, 3 * W,
      cudaMemcpyBatchAsync((void **)b.to, (const void **)b.from, b.sizes, 2,
                           (cudaMemcpyAttributes *)&b.attributes, &b.first, 1, stream));
BATCH(cudaMemcpy3DBatchAsync, N, cudaMemcpy3DBatchAsync(1, (cudaMemcpy3DBatchOp *)&b.operation, 0, stream));

__device__ char ones[4] = {1, 1, 1, 1}, zeros[2][4];

static bool symbol_written(size_t offset) {
  must(cudaDeviceSynchronize());
  must(cudaMemcpyFromSymbol(host_to, zeros, 4, offset));
  return written();
}

BOTH("@copy", cudaMemcpyFromSymbol, 4, host_to, ones, 4, 0, ANY);
CASE("@copy", cudaMemcpyToSymbol, prove(4, DO(cudaMemcpyToSymbol(zeros, host_from, 4)), IS(symbol_written(0))));
CASE("@copy", cudaMemcpyToSymbolAsync,
     prove(4, DO(cudaMemcpyToSymbolAsync(zeros, host_from, 4, 4, ANY, stream)), IS(symbol_written(4))));

BOTH("@memset", cuMemsetD8, N, TO, 1, N);
BOTH("@memset", cuMemsetD16, N, TO, 1, N / 2);
BOTH("@memset", cuMemsetD32, N, TO, 1, N / 4);
BOTH("@memset", cuMemsetD2D8, N, TO, W, 1, W, H);
BOTH("@memset", cuMemsetD2D16, N, TO, W, 1, W / 2, H);
BOTH("@memset", cuMemsetD2D32, N, TO, W, 1, W / 4, H);
BOTH("@memset", cudaMemset, N, device_to, 1, N);
BOTH("@memset", cudaMemset2D, N, device_to, W, 1, W, H);
BOTH("@memset", cudaMemset3D, N, pitched(device_to), 1, extent);
// With gaps between its planes, this takes a driver call for each.
BOTH("@memset", cudaMemset3D, 0, pitched(device_to), 1, cudaExtent{W / 2, 2, 2});
