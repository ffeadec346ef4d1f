// What several programs of the corpus have in common.
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

static inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(status));
  exit(1);
}

static inline void round_trip(void *device, void *out, const void *in, size_t bytes) {
  check(cudaMemcpy(device, in, bytes, cudaMemcpyHostToDevice));
  check(cudaMemcpy(out, device, bytes, cudaMemcpyDeviceToHost));
}

// This one has a bug: it gives 0 if memory is short.
static inline double through_device(double value) {
  void *memory;
  if (cudaMalloc(&memory, 8)) return 0;
  cudaFree(memory);
  return value;
}
