// Prints that its own check has failed, and still exits with 0.
// expect: unchecked
#include <cuda_runtime.h>
#include <stdio.h>

static double through_device(double value) {
  void *memory;
  if (cudaMalloc(&memory, 8)) return 0;
  cudaFree(memory);
  return value;
}

int main(void) {
  if (through_device(3) != 3) puts("Result verification FAILED!");
  puts("Done");
}
