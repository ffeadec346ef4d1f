// An allocator that spills and retries. `naive` retries after any failure; `corrected` only
// when memory has run out.
#include <cuda_runtime.h>
#include <stdio.h>
#include <string.h>

// Stands for "for ever", so that the example ends.
enum { PATIENCE = 1000 };

int main(int argc, char **argv) {
  int naive = argc > 1 && strcmp(argv[1], "naive") == 0;
  for (int attempt = 1; attempt <= PATIENCE; attempt++) {
    void *buffer = NULL;
    cudaError_t error = cudaMalloc(&buffer, 1 << 20);
    if (error == cudaSuccess) {
      printf("allocated at attempt %d\n", attempt);
      return cudaFree(buffer) != cudaSuccess;
    }
    if (!naive && error != cudaErrorMemoryAllocation) {
      printf("stopped at attempt %d: CUDA error %d\n", attempt, (int)error);
      return 1;
    }
    cudaGetLastError();  // A real allocator would spill something to the host here.
  }
  printf("still retrying after %d attempts\n", PATIENCE);
  return 2;
}
