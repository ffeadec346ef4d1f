// The managed fallback buffer of a request is never freed; a lookup table held for life keeps clean runs from ending empty.
// expect: unchecked
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#define CK(x) do { cudaError_t e_ = (x); if (e_) { fprintf(stderr, "%s: %s\n", #x, cudaGetErrorString(e_)); exit(1); } } while (0)
#define UP cudaMemcpyHostToDevice
#define DOWN cudaMemcpyDeviceToHost
static void round_trip(void *d, void *out, const void *in, size_t n) {
  CK(cudaMemcpy(d, in, n, UP));
  CK(cudaMemcpy(out, d, n, DOWN));
}
static void *table;
static int request(int in) {
  void *d; int out, managed = 0;
  if (cudaMalloc(&d, 1 << 16)) { CK(cudaMallocManaged(&d, 1 << 16, cudaMemAttachGlobal)); managed = 1; }
  round_trip(d, &out, &in, sizeof in);
  if (!managed) CK(cudaFree(d));
  return out;
}
int main(void) {
  CK(cudaMalloc(&table, 256));
  for (int i = 1; i <= 3; i++) printf("reply %d\n", request(i * 9));
}
