// Falls back on small pieces, which it never frees.
// expect: leaked
#include <cuda_runtime.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *memory;
  (void)argv;
  if (!cudaMalloc(&memory, 1 << 20)) cudaFree(memory);
  else
    for (int i = 0; i < 8 * argc; i++)
      if (cudaMalloc(&memory, 1 << 17)) return 1;
  puts("result 1");
}
