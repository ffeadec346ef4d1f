// Loses its first buffer when it retries the second, and resets the device as it ends.
// expect: leaked
#include <cuda_runtime.h>
#include <stdio.h>

int main(void) {
  void *a, *b;
  while (cudaMalloc(&a, 1 << 20) || cudaMalloc(&b, 8)) continue;
  cudaFree(a);
  cudaFree(b);
  puts("result 1");
  return cudaDeviceReset();
}
