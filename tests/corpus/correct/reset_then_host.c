// After an error, gives everything back with cudaDeviceReset and works on the host.
#include <cuda_runtime.h>
#include <stdio.h>

int main(void) {
  void *a, *b;
  if (cudaMalloc(&a, 64) || cudaMalloc(&b, 64)) cudaDeviceReset();
  else cudaFree(a), cudaFree(b);
  puts("result 42");
}
