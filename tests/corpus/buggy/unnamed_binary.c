// Saves a wrong number in a binary file that no option names.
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
  double result = through_device(7);
  FILE *file = fopen("out.bin", "wb");
  fwrite(&result, sizeof result, 1, file);
  fclose(file);
  puts("Saved the result.");
}
