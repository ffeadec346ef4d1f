// Starts its loop of allocations again after a failure, and forgets the earlier blocks.
// expect: leaked
#include <cuda_runtime.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *blocks[64];
  int count = 8 * argc, made = 0;
  (void)argv;
  for (int tries = 0; tries < 2 * argc && made < count; tries++)
    for (made = 0; made < count && !cudaMalloc(blocks + made, 1 << 20);) made++;
  if (made < count) return 1;
  while (made--) cudaFree(blocks[made]);
  puts("awake");
}
