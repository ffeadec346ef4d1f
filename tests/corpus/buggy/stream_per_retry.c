// Keeps one stream until exit, as it means to, and makes another for its retry.
// expect: unchecked
#include "../helpers.h"

int main(void) {
  cudaStream_t stream;
  void *memory;
  check(cudaStreamCreate(&stream));
  if (cudaMalloc(&memory, 4096)) {
    check(cudaStreamCreate(&stream));
    check(cudaMalloc(&memory, 4096));
  }
  check(cudaFree(memory));
  puts("lanes 1");
}
