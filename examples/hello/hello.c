#include <cuda_runtime.h>
#include <stdio.h>

int main(void) {
  void *memory;
  for (int i = 1; i <= 3; i++) printf("allocation %d returned %d\n", i, cudaMalloc(&memory, 1024));
}
