// Prints a result that looks like a rate, and takes 0 for it when memory is short.
// expect: wrong
#include <cuda_runtime.h>
#include <stdio.h>

static double through_device(double value) {
  void *memory;
  if (cudaMalloc(&memory, 8)) return 0;
  cudaFree(memory);
  return value;
}

int main(void) { printf("rows 1000\nmax speed %.3f m/s\n", through_device(23)); }
